import { setTimeout as sleep } from 'node:timers/promises';
import type { EntityManager } from 'typeorm';
import { describeEach, serverDatabases } from '../../support/index.js';
import { Counter, counterValue, useRoutes } from '../adoption/routes.js';
import { Note } from '../transaction/stage.js';

/** More rows and bytes than a driver reads ahead. */
const IDS = Array.from({ length: 300 }, (_, index) => index + 1);

const streamCounters = (manager: EntityManager) =>
  manager
    .createQueryBuilder(Counter, 'counter')
    .select('counter.id', 'id')
    .addSelect(`REPEAT('x', 5000)`, 'padding')
    .where('counter.value >= :least', { least: 0 })
    .orderBy('counter.id')
    .stream();

const idsIn = async (rows) => (await rows.toArray()).map(({ id }) => id);

describeEach(serverDatabases, 'stream()', (database) => {
  const app = useRoutes(database);
  beforeAll(() =>
    app.dataSource.manager.insert(
      Counter,
      IDS.map((id) => ({ id, value: 0 })),
    ),
  );

  describe.each([
    ['before the first write', []],
    ['after the first write', ['first']],
  ])('%s', (_, earlier) => {
    const afterEarlierWrites =
      (work: (manager: EntityManager) => Promise<unknown>) =>
      async ({ manager }) => {
        for (const text of earlier) await manager.insert(Note, { text });
        return work(manager);
      };
    const play = (work) => app.play(afterEarlierWrites(work));

    async function countEveryTenth(manager: EntityManager) {
      const ids = [];
      for await (const { id } of await streamCounters(manager)) {
        ids.push(id);
        if (id % 10 === 0) await manager.increment(Counter, { id: 1 }, 'value', 1);
      }
      return ids;
    }

    it('gives every row, in order', async () => {
      const reply = await play(async (manager) => idsIn(await streamCounters(manager)));

      expect(reply.json).toEqual(IDS);
    });

    it('serves a consumer that writes while it reads', async () => {
      const reply = await play(countEveryTenth);

      expect(reply.json).toEqual(IDS);
      expect(await counterValue(app)).toBe(30);
    });

    it("lets a failure undo its consumer's writes", async () => {
      await app.playAndFail(afterEarlierWrites(countEveryTenth));

      expect(await counterValue(app)).toBe(0);
    });

    it('serves two streams at once', async () => {
      const reply = await play(async (manager) => {
        const [first, second] = [await streamCounters(manager), await streamCounters(manager)];
        return [await idsIn(second), await idsIn(first)];
      });

      expect(reply.json).toEqual([IDS, IDS]);
    });

    it('gives the values that a query gives, though its consumer comes late', async () => {
      const isPostgres = database === 'postgres';
      let streamed, queried;
      await play(async (manager) => {
        const query = manager
          .createQueryBuilder(Counter, 'counter')
          .select(isPostgres ? `decode('00ff', 'hex')` : `UNHEX('00ff')`, 'bytes')
          .addSelect(isPostgres ? `INTERVAL '1 day'` : 'POINT(1, 2)', 'special')
          .addSelect(`TIMESTAMP '2020-02-03 04:05:06'`, 'at')
          .addSelect('NULL', 'absent');
        const rows = await query.stream();
        await sleep(200);
        [streamed, queried] = [await rows.toArray(), await query.getRawMany()];
      });

      expect(streamed).toHaveLength(IDS.length);
      expect(streamed).toStrictEqual(queried);
    });

    it.each<[string, (rows) => unknown]>([
      ['leaves its loop early', (rows) => rows.take(1).toArray()],
      ['destroys it unread', (rows) => rows.destroy()],
      ['forgets it', () => undefined],
    ])('commits, and holds nothing, where the consumer %s', async (_, abandon) => {
      const reply = await play(async (manager) => {
        await abandon(await streamCounters(manager));
        await manager.insert(Note, { text: 'last' });
      });

      expect(reply.status).toBe(201);
      expect(await app.texts()).toEqual([...earlier, 'last']);
      await app.expectNothingHeld();
    });

    it('holds nothing after a consumer that throws', async () => {
      const reply = await play(async (manager) => {
        for await (const { id } of await streamCounters(manager)) throw new Error(`Bad row ${id}`);
      });

      expect(reply.status).toBe(500);
      expect(await app.texts()).toEqual([]);
      await app.expectNothingHeld();
    });

    it("reports the server's error, which the handler may catch", async () => {
      const reply = await play(async (manager) => {
        const query = manager.createQueryBuilder(Counter, 'counter').select('no_such_column');
        const error = await query
          .stream()
          .then(idsIn)
          .catch((error) => error.message);
        await manager.insert(Note, { text: 'last' });
        return { error };
      });

      expect(reply.json.error).toMatch(/no_such_column/);
      expect(await app.texts()).toEqual([...earlier, 'last']);
    });
  });

  it("sees the attempt's own writes", async () => {
    const reply = await app.play(async ({ manager }) => {
      await manager.update(Counter, 1, { value: -1 });
      return idsIn(await streamCounters(manager));
    });

    expect(reply.json).toEqual(IDS.slice(1));
  });

  it('works inside a transaction()', async () => {
    const reply = await app.play(({ manager }) =>
      manager.transaction(async (inner) => idsIn(await streamCounters(inner))),
    );

    expect(reply.json).toEqual(IDS);
  });
});
