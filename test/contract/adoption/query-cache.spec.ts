import type { EntityManager } from 'typeorm';
import { describeEach, Gate, serverDatabases } from '../../support/index.js';
import { Counter, counterValue, ROUTES, useRoutes } from './routes.js';

/** Like Redis, it knows nothing of the database's transactions. */
function memoryCache() {
  const entries = new Map();
  return {
    async connect() {},
    async disconnect() {},
    async synchronize() {},
    isExpired: () => false,
    getFromCache: async ({ identifier }) => entries.get(identifier),
    storeInCache: async (entry) => void entries.set(entry.identifier, entry),
    remove: async (identifiers) => identifiers.forEach((each) => entries.delete(each)),
    clear: async () => entries.clear(),
  };
}

async function cached(manager: EntityManager): Promise<number> {
  const cache = { id: 'counter', milliseconds: 600_000 };
  return (await manager.find(Counter, { where: { id: 1 }, cache }))[0].value;
}

describeEach(serverDatabases, 'a query cache outside the database', (database) => {
  const app = useRoutes(database, { typeorm: { cache: { provider: memoryCache } } });
  beforeEach(() => app.dataSource.queryResultCache.clear());

  describe.each(ROUTES)('on %s', (route) => {
    it('agrees with the database after a request that wrote, read and failed', async () => {
      let read;
      await app.play(async ({ manager }) => {
        await manager.update(Counter, 1, { value: 1 });
        read = await cached(manager);
        throw new Error('Failed on purpose.');
      }, route);

      expect(read).toBe(1);
      expect(await cached(app.dataSource.manager)).toBe(await counterValue(app));
    });

    it('is filled by a read, and answers the next', async () => {
      const read = async ({ manager }) => [await cached(manager)];
      await app.play(read, route);
      await app.database.query('UPDATE counter SET value = 1');

      expect((await app.play(read, route)).json).toEqual([0]);
    });

    it.each([
      ['remove()', (cache) => cache.remove(['counter'])],
      ['clear()', (cache) => cache.clear()],
    ])('keeps no old row that another request read just after %s', async (_, evict) => {
      const gate = new Gate();
      const reply = app.play(async ({ manager, dataSource }) => {
        await manager.update(Counter, 1, { value: 1 });
        await evict(dataSource.queryResultCache);
        await gate.pass();
        return [await cached(manager)];
      }, route);
      await gate.reached;
      await cached(app.dataSource.manager);
      gate.open();

      const { json } = await reply;
      expect({ own: json[0], later: await cached(app.dataSource.manager) }).toEqual({
        own: 1,
        later: 1,
      });
    });
  });
});
