import { Note } from '../../contract/transaction/stage.js';
import { serveFixture } from '../../support/index.js';
import { OrdersController } from './orders.controller.js';

await serveFixture(
  { entities: [Note], controllers: [OrdersController], idempotency: { connectionTimeout: '30s' } },
  {
    async isNative({ dataSource }) {
      const runner = dataSource.createQueryRunner();
      const client = await runner.connect();
      await runner.release();
      return 'native' in client;
    },
  },
);
