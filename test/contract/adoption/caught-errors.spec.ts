import { type EntityManager, QueryFailedError } from 'typeorm';
import { databases, describeEach } from '../../support/index.js';
import { Note } from '../transaction/stage.js';
import { ROUTES, useRoutes } from './routes.js';

const taken = () => ({ text: 'taken' });

const FAILURES: [string, (manager: EntityManager) => Promise<unknown>][] = [
  ['a duplicate insert()', (manager) => manager.insert(Note, taken())],
  ['a duplicate save()', (manager) => manager.save(Note, taken())],
  ['a save() with no transaction', (m) => m.save(Note, taken(), { transaction: false })],
  ['a raw duplicate', (manager) => manager.query(`INSERT INTO note (text) VALUES ('taken')`)],
  ['a syntax error', (manager) => manager.query('SELECT FROM WHERE')],
  ['a failed read', (m) => m.createQueryBuilder(Note, 'note').where('missing = 1').getMany()],
  ['a failed transaction()', (m) => m.transaction((inner) => inner.insert(Note, taken()))],
];

describeEach(databases, 'a service that catches an error', (database) => {
  const app = useRoutes(database);
  beforeEach(() => app.dataSource.manager.insert(Note, taken()));

  describe.each(ROUTES)('on %s', (route) => {
    it.each(FAILURES)('carries on after %s, at first and after a write', async (_, fail) => {
      const { json } = await app.play(async ({ manager }) => {
        const errors = [await fail(manager).catch((error) => error)];
        await manager.insert(Note, { text: 'between' });
        errors.push(await fail(manager).catch((error) => error));
        const { text } = await manager.findOneByOrFail(Note, taken());
        await manager.save(Note, { text: 'last' });
        return [text, ...errors.map((error) => error instanceof QueryFailedError)];
      }, route);

      expect(json).toEqual(['taken', true, true]);
      expect(await app.texts()).toEqual(['between', 'last', 'taken']);
    });

    it('keeps the parallel writes beside one that fails', async () => {
      const { json } = await app.play(async ({ notes }) => {
        const writes = ['a', 'taken', 'b'].map((text) => notes.insert({ text }));
        return (await Promise.allSettled(writes)).map(({ status }) => status);
      }, route);

      expect(json).toEqual(['fulfilled', 'rejected', 'fulfilled']);
      expect(await app.texts()).toEqual(['a', 'b', 'taken']);
    });

    it('keeps its write when its last statement fails', async () => {
      const { status } = await app.play(async ({ notes }) => {
        await notes.insert({ text: 'kept' });
        await notes.insert(taken()).catch(() => undefined);
      }, route);

      expect(status).toBe(201);
      expect(await app.texts()).toEqual(['kept', 'taken']);
    });
  });
});
