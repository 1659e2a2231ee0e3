import type { EntityManager } from 'typeorm';
import { describeEach } from '../../support/index.js';
import { counterValue, useRoutes } from '../adoption/routes.js';
import { mysqlFamily } from './mysql-family.js';

const PROCEDURES = {
  commits: 'START TRANSACTION; DO 0; COMMIT',
  rolls_back: 'START TRANSACTION; DO 0; ROLLBACK',
  only_rolls_back: 'ROLLBACK',
  returns_rows: 'START TRANSACTION; SELECT 1; COMMIT; SELECT 2',
  leaves_one_open: 'START TRANSACTION',
  truncates: 'TRUNCATE TABLE note',
  commits_and_fails: `COMMIT; SIGNAL SQLSTATE '45000'`,
  adds_one: 'UPDATE counter SET value = value + 1 WHERE id = 1',
};

const call = (name: string) => (manager: EntityManager) => manager.query(`CALL ${name}()`);

const ENDINGS: [string, (manager: EntityManager) => Promise<unknown>][] = [
  ['a procedure that commits', call('commits')],
  ['a procedure that rolls its own transaction back', call('rolls_back')],
  ['a procedure that only rolls back', call('only_rolls_back')],
  ['a procedure that commits and returns rows', call('returns_rows')],
  ['a procedure that leaves a transaction open', call('leaves_one_open')],
  ['a procedure that truncates a table', call('truncates')],
  ['a procedure that commits and fails', call('commits_and_fails')],
  ['a call behind a comment', (manager) => manager.query('/* nightly */ call commits')],
  [
    'a prepared COMMIT',
    async (manager) => {
      await manager.query(`PREPARE ending FROM 'COMMIT'`);
      await manager.query('EXECUTE ending');
    },
  ],
];

const add = (manager: EntityManager, id: number) =>
  manager.query('UPDATE counter SET value = value + 1 WHERE id = ?', [id]);

describeEach(mysqlFamily, 'a statement that may end the transaction by itself', (database) => {
  const app = useRoutes(database);
  beforeAll(async () => {
    for (const [name, body] of Object.entries(PROCEDURES)) {
      await app.database.query(`CREATE PROCEDURE ${name}() BEGIN ${body}; END`);
    }
  });

  describe.each(ENDINGS)('as %s does', (_, end) => {
    it('leaves no later write for a retry to repeat', async () => {
      const reply = await app.play(async ({ manager }) => {
        await end(manager).catch(() => undefined);
        await add(manager, 1);
        throw new Error('Failed on purpose.');
      });
      await reply.retry();

      expect(reply.status).toBe(500);
      expect(await counterValue(app)).toBeLessThanOrEqual(1);
    });

    it('gives no success without the writes around it', async () => {
      const reply = await app.play(async ({ manager }) => {
        await add(manager, 1);
        await end(manager).catch(() => undefined);
        await add(manager, 2);
      });

      const values = [await counterValue(app, 1), await counterValue(app, 2)];
      expect([reply.status, ...values]).toEqual(
        reply.status === 201 ? [201, 1, 1] : [500, expect.any(Number), 0],
      );
    });
  });

  it('commits and rolls back with the attempt if it ends nothing', async () => {
    await app.playAndFail(({ manager }) => call('adds_one')(manager));
    expect(await counterValue(app)).toBe(0);

    const reply = await app.play(({ manager }) => call('adds_one')(manager));
    expect((await reply.retry()).replayed).toBe(true);
    expect(await counterValue(app)).toBe(1);
  });
});
