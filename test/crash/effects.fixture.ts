import { Progress, stepHandler } from '../contract/effects/fulfilment.js';
import { bothHandlers } from '../contract/effects/handlers.js';
import { inLineController } from '../contract/effects/in-line.controller.js';
import { fixtureInput, serveFixture } from '../support/fixture.js';

const { url, timeout } = fixtureInput();

await serveFixture({
  controllers: [inLineController({ url })],
  entities: [Progress],
  providers: [
    ...bothHandlers({ url }, { timeout }),
    stepHandler({ url }, { name: 'charge', next: 'ship', timeout }),
    stepHandler({ url }, { name: 'ship', timeout }),
  ],
  idempotency: { dispatch: { interval: 50 } },
  typeorm: { synchronize: false },
});
