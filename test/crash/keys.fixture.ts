import { PaymentsFixture, fixtureOf, paymentsOptions } from '../contract/keys/payments-fixture.js';
import { checkpoint, serveFixture } from '../support/index.js';

await serveFixture(
  paymentsOptions({
    typeorm: { poolSize: 4 },
    configure: (nest) => (nest.get(PaymentsFixture).always = () => checkpoint('written')),
  }),
  {
    runs: (app) => fixtureOf(app).runs,
    queryNext: (app, statement) => fixtureOf(app).once(() => app.dataSource.query(statement)),
  },
);
