// A guard that works without the module either works with it or is refused.
import { ConflictException } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeEach, Gate, until } from '../../support/index.js';
import { barrier } from '../adoption/barrier.js';
import { playMany, ROUTES, useRoutes } from '../adoption/routes.js';
import { Note, Stage } from '../transaction/stage.js';
import { isRefusal, mysqlFamily } from './mysql-family.js';
import {
  Bonus,
  Booking,
  countBonuses,
  COVERED_CHECKS,
  Customer,
  lockCustomer,
  LOCKS,
  MYSQL_CHECKS,
  OTHER_CHECKS,
  raw,
  type Step,
  STORED_PROGRAMS,
} from './mysql-guards.js';

describeEach(mysqlFamily, 'a guard against a second row', (database) => {
  const app = useRoutes(database, { entities: [Customer, Bonus, Booking] });
  beforeAll(async () => {
    for (const program of STORED_PROGRAMS) await app.database.query(program);
    await app.dataSource.manager.insert(Customer, { id: 1 });
  });
  beforeEach(() => app.dataSource.query('DELETE FROM bonus'));
  const otherChecks = [...OTHER_CHECKS, ...(database === 'mysql' ? MYSQL_CHECKS : [])];

  /** Four requests at once, which all have a snapshot from before the first bonus. */
  async function claimBonus(route: string, lock: Step, hasBonus: Step, on = app) {
    const allHaveRead = barrier(4);
    const errors: Error[] = [];
    const statuses = await playMany(on, route, 4, async ({ manager }, n) => {
      await manager.transaction(async (inner) => {
        await inner.find(Note);
        await inner.insert(Note, { text: `visit ${n}` });
      });
      await allHaveRead();
      try {
        await manager.transaction(async (inner) => {
          await lock(inner);
          if (await hasBonus(inner)) throw new ConflictException();
          await inner.insert(Bonus, { customerId: 1 });
        });
      } catch (error) {
        errors.push(error);
        throw error;
      }
    });
    const refusals = errors.filter(isRefusal).length;
    return { statuses, bonuses: await app.count(Bonus), refusals };
  }

  const GIVEN_ONCE = { statuses: [201, 409, 409, 409], bonuses: 1, refusals: 0 };
  const REFUSED = { statuses: [500, 500, 500, 500], bonuses: 0, refusals: 4 };

  describe('without the decorator', () => {
    it.each(LOCKS)('holds where it locks with %s', async (_, lock) => {
      expect(await claimBonus('/plain', lock, countBonuses)).toEqual(GIVEN_ONCE);
    });

    it.each([...COVERED_CHECKS, ...otherChecks])('holds where it asks by %s', async (_, check) => {
      expect(await claimBonus('/plain', lockCustomer, check)).toEqual(GIVEN_ONCE);
    });
  });

  describe('after a transaction() that has read and written', () => {
    it.each(LOCKS)('holds where it locks with %s', async (_, lock) => {
      expect(await claimBonus('/attempt', lock, countBonuses)).toEqual(GIVEN_ONCE);
    });

    it.each(COVERED_CHECKS)('holds where it asks by %s', async (_, check) => {
      expect(await claimBonus('/attempt', lockCustomer, check)).toEqual(GIVEN_ONCE);
    });

    it('holds under the cure that a refusal names', async () => {
      const cured = await new Stage(
        { database: app.database },
        {
          entities: [Note, Customer, Bonus],
          typeorm: { synchronize: false },
          idempotency: { isolation: 'READ COMMITTED' },
        },
      ).start();
      const inView = async (manager) => (await manager.query('SELECT * FROM bonus_total')).length;
      const outcome = claimBonus('/attempt', lockCustomer, inView, cured);

      expect(await outcome.finally(() => cured.close())).toEqual(GIVEN_ONCE);
    });

    it('may set off a trigger that only writes', async () => {
      const audited: Step = async (manager) => {
        await manager.query('INSERT INTO visit VALUES (1)');
        return countBonuses(manager);
      };
      expect(await claimBonus('/attempt', lockCustomer, audited)).toEqual(GIVEN_ONCE);
    });

    it.each(otherChecks)('holds or is refused where it asks by %s', async (_, check) => {
      const outcome = await claimBonus('/attempt', lockCustomer, check);
      expect(outcome).toEqual(outcome.refusals > 0 ? REFUSED : GIVEN_ONCE);
    });
  });

  describe.each(ROUTES)('on %s', (route) => {
    /** The first request keeps the customer locked until the second is waiting for that lock. */
    async function claimInTurn(claim: (manager, hold: () => unknown, n: number) => unknown) {
      const locked = new Gate();
      const first = app.play(({ manager }) => claim(manager, () => locked.pass(), 0), route);
      await locked.reached;
      const second = app.play(({ manager }) => claim(manager, () => undefined, 1), route);
      const isWaiting = `db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%customer%'`;
      await until(async () => {
        const waiting = `SELECT 1 FROM information_schema.processlist WHERE ${isWaiting}`;
        return (await app.database.query(waiting)).length > 0;
      });
      locked.open();
      return [(await first).status, (await second).status, await app.count(Bonus)];
    }

    const giveOnce: Step = async (manager) => {
      if (await countBonuses(manager)) throw new ConflictException();
      await manager.insert(Bonus, { customerId: 1 });
    };

    it('holds where a transaction() reads and sets a flag, and a later read checks', async () => {
      await app.dataSource.manager.update(Customer, 1, { visits: 0 });
      const statusesAndBonuses = await claimInTurn(async (manager, hold) => {
        const setFlag = () =>
          manager.transaction(async (inner) => {
            await inner.find(Note);
            const { affected } = await inner.update(Customer, { id: 1, visits: 0 }, { visits: 1 });
            if (affected) await hold();
            return affected === 1;
          });
        await until(setFlag);
        await giveOnce(manager).finally(() => manager.update(Customer, 1, { visits: 0 }));
      });

      expect(statusesAndBonuses).toEqual([201, 409, 1]);
    });

    it.each(['SHOW COLUMNS FROM note', 'DESCRIBE note'])('holds after %s', async (text) => {
      const statusesAndBonuses = await claimInTurn(async (manager, hold, n) => {
        await manager.insert(Note, { text: `visit ${n}` });
        await raw(text)(manager);
        await manager.transaction(async (inner) => {
          await lockCustomer(inner);
          await hold();
          await giveOnce(inner);
        });
      });

      expect(statusesAndBonuses).toEqual([201, 409, 1]);
    });

    it('holds at the first call of a procedure that locks', async () => {
      const procedure = `first_${route.slice(1)}_lock_customer`;
      await app.database.query(`CREATE PROCEDURE ${procedure}() CALL lock_customer()`);
      const statusesAndBonuses = await claimInTurn((manager, hold, n) =>
        manager.transaction(async (inner) => {
          await (n === 0 ? lockCustomer(inner) : inner.query(`CALL ${procedure}()`));
          await hold();
          await giveOnce(inner);
        }),
      );

      expect(statusesAndBonuses).toEqual([201, 409, 1]);
    });
  });

  describe('that inserts a row as its lock, and deletes it', () => {
    const claimWithRow = (route: string) => {
      const allHaveRead = barrier(2);
      const firstIsDone = new Gate();
      const claim = (n: number) =>
        app.play(async ({ manager }) => {
          await manager.insert(Note, { text: `visit ${n}` });
          await manager.find(Note);
          await allHaveRead();
          if (n > 0) await firstIsDone.pass();
          await manager.insert(Customer, { id: 77 });
          if (!(await countBonuses(manager))) await manager.insert(Bonus, { customerId: 1 });
          await manager.delete(Customer, 77);
        }, route);
      return Promise.all([claim(0).finally(() => firstIsDone.open()), claim(1)]);
    };

    it.each([
      ['/plain', 201, 1],
      ['/attempt', 500, 0],
    ])('holds or is refused on %s', async (route, status, bonuses) => {
      expect(await claimWithRow(route)).toMatchObject([{ status }, { status }]);
      expect(await app.count(Bonus)).toBe(bonuses);
    });
  });

  describe.each(ROUTES)('that relies on gap locks, on %s', (route) => {
    it('lets one INSERT … WHERE NOT EXISTS through', async () => {
      const allHaveCome = barrier(4);
      const statuses = await playMany(app, route, 4, async ({ manager }) => {
        await allHaveCome();
        await manager.query(`INSERT INTO bonus (customerId) SELECT 1 FROM DUAL
          WHERE NOT EXISTS (SELECT 1 FROM bonus WHERE customerId = 1)`);
        // No gate would do: the others may be waiting for this request's locks.
        await sleep(100);
      });

      expect(statuses).toContain(201);
      expect(await app.count(Bonus)).toBe(1);
    });

    it('books one of two ranges that overlap, after an audit row', async () => {
      await app.dataSource.manager.clear(Booking);
      const bothHaveChecked = barrier(2);
      const statuses = await playMany(app, route, 2, async ({ manager }, n) => {
        const range = { firstDay: 10 + n, lastDay: 15 + n };
        await manager.insert(Note, { text: `audit ${n}` });
        await manager.transaction(async (inner) => {
          const overlapping = await inner
            .createQueryBuilder(Booking, 'booking')
            .where('firstDay <= :lastDay AND lastDay >= :firstDay', range)
            .setLock('pessimistic_write')
            .getMany();
          await bothHaveChecked();
          if (overlapping.length > 0) throw new ConflictException();
          await inner.insert(Booking, range);
        });
      });

      expect(statuses).toEqual([201, 500]);
      expect(await app.count(Booking)).toBe(1);
    });
  });
});
