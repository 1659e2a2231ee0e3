import { ShipmentsFixture, shipmentsOptions } from '../contract/ledger/shipments-fixture.js';
import { checkpoint, serveFixture } from '../support/index.js';

await serveFixture(shipmentsOptions({ typeorm: { synchronize: false } }), {
  pauseNext: (app) => void (app.nest.get(ShipmentsFixture).next = () => checkpoint('written')),
});
