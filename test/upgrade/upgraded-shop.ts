import { type AppOptions, type DatabaseName, TestDatabase } from '../support/index.js';
import { readDump, restore } from './dumps.js';
import { Sale, Sales } from './shop/sales.js';
import { type Edition, Shop } from './shop/shop.js';

/** For the enclosing `describe`: today's code on a database that a released commit wrote. */
export function useUpgradedShop(name: DatabaseName, edition: Edition, options: AppOptions = {}) {
  const dump = readDump(name, edition);
  const database = new TestDatabase(name);
  const shop = new Shop(edition);

  beforeAll(async () => {
    const typeorm = await restore(await database.create(), dump);
    await shop.open(database, { ...options, typeorm } as AppOptions);
  });
  afterAll(async () => {
    await shop.app?.close();
    await database.drop();
  });

  const tally = async () => [shop.app.nest.get(Sales).runs, await shop.app.count(Sale)];

  /** Gives the result of `work`, which must run so many handlers and add as many rows. */
  async function withSales<T>(count: number, work: () => Promise<T>): Promise<T> {
    const before = await tally();
    const result = await work();
    expect(await tally()).toEqual(before.map((total) => total + count));
    return result;
  }

  return { shop, seen: dump.seen, withSales };
}

export type UpgradedShop = ReturnType<typeof useUpgradedShop>;
