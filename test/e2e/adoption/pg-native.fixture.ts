import pg from 'pg';
import { Note } from '../../contract/transaction/stage.js';
import { serveFixture } from '../../support/index.js';
import { OrdersController } from './orders.controller.js';

// The module's own reads must not go through it.
pg.types.setTypeParser(pg.types.builtins.JSON, () => 'spoilt by a parser');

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
