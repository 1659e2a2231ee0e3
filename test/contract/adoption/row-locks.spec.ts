import { ConflictException } from '@nestjs/common';
import { type EntityManager, Like } from 'typeorm';
import { describeEach, serverDatabases } from '../../support/index.js';
import { Note } from '../transaction/stage.js';
import { barrier } from './barrier.js';
import { Counter, counterValue, playMany, ROUTES, useRoutes } from './routes.js';

const FIRST_STEPS: [string, (manager: EntityManager, n: number) => unknown][] = [
  ['a find()', (manager) => manager.find(Note)],
  ['a raw read', (manager) => manager.query('SELECT * FROM note')],
  [
    'a save() and a find()',
    (m, n) => m.save(Note, { text: `visit ${n}` }).then(() => m.find(Note)),
  ],
  [
    'an insert() and a find()',
    (m, n) => m.insert(Note, { text: `visit ${n}` }).then(() => m.find(Note)),
  ],
  ['a transaction() that reads', (manager) => manager.transaction((inner) => inner.find(Note))],
];

const lockCounter = (manager: EntityManager) =>
  manager.findOne(Counter, { where: { id: 1 }, lock: { mode: 'pessimistic_write' } });

describeEach(serverDatabases, 'a service that locks rows', (database) => {
  const app = useRoutes(database);

  describe.each(ROUTES)('on %s', (route) => {
    it.each(FIRST_STEPS)('sells one seat once, after %s', async (_, firstStep) => {
      const allHaveRead = barrier(5);
      const statuses = await playMany(app, route, 5, async ({ manager }, n) => {
        await firstStep(manager, n);
        await allHaveRead();
        await manager.transaction(async (inner) => {
          await lockCounter(inner);
          if (await inner.countBy(Counter, { id: 2, value: 1 })) throw new ConflictException();
          await inner.increment(Counter, { id: 2 }, 'value', 1);
        });
      });

      expect(statuses).toEqual([201, 409, 409, 409, 409]);
      expect(await counterValue(app, 2)).toBe(1);
    });

    // On MySQL's family that read takes locks. It meets the rows of those who wait for the counter.
    it("sells it once where the check reads a table with its rivals' new rows", async () => {
      const allHaveRead = barrier(5);
      const errors: Error[] = [];
      const book = (n: number) => async (inner: EntityManager) => {
        await lockCounter(inner);
        if (await inner.countBy(Note, { text: Like('booking%') })) throw new ConflictException();
        await inner.save(Note, { text: `booking ${n}` });
      };
      const visitAndBook =
        (n: number) =>
        async ({ manager }) => {
          await manager.save(Note, { text: `visit ${n}` });
          await manager.find(Note);
          await allHaveRead();
          await manager.transaction(book(n)).catch((error) => {
            if (!(error instanceof ConflictException)) errors.push(error);
            throw error;
          });
        };
      const replies = await Promise.all(
        [0, 1, 2, 3, 4].map((n) => app.play(visitAndBook(n), route)),
      );
      const statuses = [];
      for (const { status, retry } of replies) {
        statuses.push(status === 500 ? (await retry()).status : status);
      }

      const mayDeadlock = database !== 'postgres' && route === '/attempt';
      expect(errors.filter(({ message }) => !(mayDeadlock && /deadlock/i.test(message)))).toEqual(
        [],
      );
      expect(statuses.sort()).toEqual([201, 409, 409, 409, 409]);
      expect(await app.count(Note, { text: Like('booking%') })).toBe(1);
    });

    // At REPEATABLE READ, a transaction that has written and read keeps its snapshot.
    const fresh = FIRST_STEPS.filter(
      ([name]) => database === 'postgres' || !name.includes(' and '),
    );

    it.each(fresh)('reads what others have committed since %s', async (_, firstStep) => {
      const { json } = await app.play(async ({ manager }) => {
        await firstStep(manager, 0);
        await app.database.query('UPDATE counter SET value = 7');
        return manager.findOneBy(Counter, { id: 1 });
      }, route);

      expect(json.value).toBe(7);
    });

    it("has the server's isolation level in a transaction()", async () => {
      const { json } = await app.play(async ({ manager }) => {
        await manager.find(Counter);
        return manager.transaction(async (inner) => {
          await inner.find(Counter);
          await app.database.query('UPDATE counter SET value = 7');
          return inner.findOneBy(Counter, { id: 1 });
        });
      }, route);

      expect(json.value).toBe(database === 'postgres' ? 7 : 0);
    });

    it.each(FIRST_STEPS.slice(0, 2))('retries a deadlock, after %s', async (_, firstStep) => {
      const bothHaveOneRow = barrier(2);
      const errors: string[] = [];
      const statuses = await playMany(app, route, 2, async ({ manager }, n) => {
        const transfer = () =>
          manager.transaction(async (inner) => {
            await inner.increment(Counter, { id: 1 + n }, 'value', 1);
            await bothHaveOneRow();
            await inner.increment(Counter, { id: 2 - n }, 'value', 1);
          });
        await firstStep(manager, n);
        await transfer().catch(async (error) => {
          errors.push(error.message);
          // Waits for the winner, so that there is no second deadlock.
          await app.database.query(`SELECT * FROM counter WHERE id = ${2 - n} FOR UPDATE`);
          await transfer();
        });
      });

      expect(statuses).toEqual([201, 201]);
      expect(errors).toEqual([expect.stringMatching(/deadlock/i)]);
      expect([await counterValue(app, 1), await counterValue(app, 2)]).toEqual([2, 2]);
    });
  });
});
