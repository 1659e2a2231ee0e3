import { idempotencyMigrations } from 'nestjs-typeorm-idempotency';
import { Table } from 'typeorm';
import { createDatabase } from '../../support/database.js';
import type { DatabaseName } from '../../support/targets.js';
import { saveDump } from '../dumps.js';
import { type Edition, Shop } from '../shop/shop.js';
import { insertsOf, SchemaLog } from './dump.js';
import { fill, finish } from './fill.js';

class CreateSales1700000000000 {
  up(runner) {
    const columns = [{ name: 'id', type: 'varchar', length: '36', isPrimary: true }];
    return runner.createTable(new Table({ name: 'sale', columns }));
  }
}

export async function writeDatabase(name: DatabaseName, edition: Edition): Promise<void> {
  const database = await createDatabase(name);
  const shop = new Shop(edition);
  const logger = new SchemaLog();
  try {
    const migrations = [CreateSales1700000000000, ...idempotencyMigrations];
    await shop.open(database, { typeorm: { migrations, logger } });
    const told = await fill(shop);
    await shop.app.close();

    await shop.open(database, { idempotency: { dispatch: false } });
    const seen = { ...told, ...(await finish(shop)) };
    const statements = [...logger.statements, ...(await insertsOf(shop.app.dataSource))];
    saveDump(name, edition, { statements, seen });
  } finally {
    await shop.app?.close();
    await database.drop();
  }
}
