import type { EntityManager } from 'typeorm';
import { describeEach, serverDatabases } from '../../support/index.js';
import { Counter, counterValue, ROUTES, useRoutes } from './routes.js';

const mysqlFamily = serverDatabases.filter((database) => database !== 'postgres');

const withdraw = (manager: EntityManager, condition: string) =>
  manager
    .createQueryBuilder()
    .update(Counter)
    .set({ value: () => 'value - 10' })
    .where(`id = 1 AND ${condition}`)
    .execute();

describeEach(mysqlFamily, 'an UPDATE that is not safe to repeat', (database) => {
  const app = useRoutes(database, { typeorm: { multipleStatements: true } });

  describe.each(ROUTES)('on %s', (route) => {
    it.each<[string, (manager: EntityManager) => Promise<unknown>]>([
      ['quotes a locking clause', (m) => withdraw(m, `'open' <> 'waiting for update'`)],
      ['has a locking subquery', (m) => withdraw(m, 'NOT EXISTS (SELECT 1 FROM note FOR UPDATE)')],
      [
        'is followed by the release of a named lock',
        async (m) => {
          const runner = m.connection.createQueryRunner();
          await runner.query('SELECT GET_LOCK(DATABASE(), 5)');
          await runner.query(
            'UPDATE counter SET value = value - ? WHERE id = 1; SELECT RELEASE_LOCK(DATABASE())',
            [10],
          );
          await runner.release();
        },
      ],
    ])('runs once where it %s', async (_, service) => {
      const reply = await app.play(async ({ manager }) => void (await service(manager)), route);

      expect(reply.status).toBe(201);
      expect(await counterValue(app)).toBe(-10);
    });
  });
});
