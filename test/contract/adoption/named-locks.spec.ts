import { NotFoundException } from '@nestjs/common';
import type { DataSource, EntityManager } from 'typeorm';
import { describeEach, serverDatabases } from '../../support/index.js';
import { Note } from '../transaction/stage.js';
import { Counter, counterValue, playMany, ROUTES, useRoutes } from './routes.js';

// MySQL's lock names are shared by the whole server.
const MYSQL = {
  lock: 'SELECT GET_LOCK(DATABASE(), 30)',
  tryLock: 'SELECT GET_LOCK(DATABASE(), 0) AS done',
  unlock: 'SELECT RELEASE_LOCK(DATABASE()) AS done',
  unlockAll: 'SELECT RELEASE_ALL_LOCKS()',
};
const POSTGRES = {
  lock: 'SELECT pg_advisory_lock(42)',
  tryLock: 'SELECT pg_try_advisory_lock(42) AS done',
  unlock: 'SELECT pg_advisory_unlock(42) AS done',
  unlockAll: 'SELECT pg_advisory_unlock_all()',
};

async function increment(manager: EntityManager) {
  const { value } = await manager.findOneByOrFail(Counter, { id: 1 });
  await manager.update(Counter, 1, { value: value + 1 });
}

describeEach(serverDatabases, 'a service that takes a named lock', (database) => {
  const app = useRoutes(database);
  const sql = database === 'postgres' ? POSTGRES : MYSQL;
  const isDone = ([{ done }]) => Boolean(Number(done));
  const isFree = async () => isDone(await app.database.query(sql.tryLock));

  async function locked(dataSource: DataSource, work, unlock = sql.unlock) {
    const runner = dataSource.createQueryRunner();
    try {
      await runner.query(sql.lock);
      return await work(runner.manager).finally(() => runner.query(unlock));
    } finally {
      await runner.release();
    }
  }

  describe.each(ROUTES)('on %s', (route) => {
    it.each<[string, number, (injected) => unknown]>([
      ['on its runner', 20, ({ dataSource }) => locked(dataSource, increment)],
      [
        'in a transaction() on its runner',
        20,
        ({ dataSource }) => locked(dataSource, (own) => own.transaction(increment)),
      ],
      [
        'through an injected manager',
        8,
        ({ dataSource, manager }) => locked(dataSource, () => increment(manager)),
      ],
    ])('loses no update that it makes %s', async (_, count, service) => {
      expect(await playMany(app, route, count, service)).toEqual(Array(count).fill(201));
      expect(await counterValue(app)).toBe(count);
    });

    it.each<[string, number, (own: EntityManager) => Promise<unknown>]>([
      ['a failed statement', 500, (own) => own.insert(Counter, { id: 1, value: 0 })],
      ['a refusal', 404, () => Promise.reject(new NotFoundException())],
      ['a failed transaction()', 500, (own) => own.transaction((m) => m.query('SELECT nothing'))],
    ])('frees the lock after %s', async (_, status, work) => {
      const reply = await app.play(({ dataSource }) => locked(dataSource, work), route);

      expect(reply.status).toBe(status);
      await app.expectNothingHeld();
    });

    it('keeps the lock through a failure that it catches', async () => {
      const work = async (own: EntityManager) => {
        await own.transaction((m) => m.insert(Counter, { id: 1, value: 0 })).catch(() => undefined);
        await increment(own);
        return { free: await isFree() };
      };

      const { json } = await app.play(({ dataSource }) => locked(dataSource, work), route);
      expect(json).toEqual({ free: false });
      expect(await counterValue(app)).toBe(1);
    });

    it('hears that each lock and unlock succeeded, and that one unlock too many did not', async () => {
      const { json } = await app.play(async ({ dataSource }) => {
        const runner = dataSource.createQueryRunner();
        const answers = [];
        for (const step of ['tryLock', 'unlock', 'tryLock', 'unlock', 'unlock']) {
          answers.push(isDone(await runner.query(sql[step])));
        }
        await runner.release();
        return answers;
      }, route);

      // An attempt on MySQL keeps the name by taking it again, so there is always one to release.
      const tooMany = database !== 'postgres' && route !== '/plain';
      expect(json).toEqual([true, true, true, true, tooMany]);
    });
  });

  it('holds the lock until the attempt commits', async () => {
    const { json } = await app.play(async ({ dataSource }) => {
      await locked(dataSource, increment);
      return { free: await isFree() };
    });

    expect(json).toEqual({ free: false });
  });

  it('releases all of its locks only with the commit, or is refused', async () => {
    const service = ({ dataSource }) => locked(dataSource, increment, sql.unlockAll);
    const statuses = await playMany(app, '/attempt', 5, service);

    const isRefused = database !== 'postgres';
    expect(statuses).toEqual(Array(5).fill(isRefused ? 500 : 201));
    expect(await counterValue(app)).toBe(isRefused ? 0 : 5);
  });

  it('frees a lock that the attempt never released', async () => {
    await app.playAndFail(async ({ manager }) => {
      await manager.query(sql.lock);
      await manager.save(Note, { text: 'undone' });
    });

    await app.expectNothingHeld();
  });
});
