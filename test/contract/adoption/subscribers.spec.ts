import { Column, Entity, type EntityManager, PrimaryGeneratedColumn } from 'typeorm';
import { databases, describeEach, serverDatabases, typeormIsAtLeast } from '../../support/index.js';
import { Note, type Stage } from '../transaction/stage.js';
import { ROUTES, useRoutes } from './routes.js';

@Entity('audit')
class Audit {
  @PrimaryGeneratedColumn() id: number;
  @Column('text') line: string;
}

const insertsNote = ({ query }) => /^INSERT INTO .note./.test(query);

function useSubscriber(app: Stage): (subscriber: object) => void {
  afterEach(() => void app.dataSource.subscribers.pop());
  return (subscriber) => app.dataSource.subscribers.push(subscriber);
}

describeEach(serverDatabases, 'a subscriber that saves in afterQuery', (database) => {
  const app = useRoutes(database, { entities: [Audit] });
  const subscribe = useSubscriber(app);
  beforeEach(() => app.dataSource.manager.clear(Audit));
  // Without the decorator, TypeORM 0.3 does not wait for `afterQuery` on MySQL.
  const routes = database === 'postgres' || typeormIsAtLeast('1.0.0') ? ROUTES : ['/attempt'];

  describe.each<[string, (event) => EntityManager]>([
    ["the event's manager", (event) => event.manager],
    ['an injected manager', () => app.dataSource.manager],
  ])('through %s', (_, managerOf) => {
    beforeEach(() => {
      const audit = (event) => managerOf(event).save(Audit, { line: event.query });
      subscribe({ afterQuery: (event) => (insertsNote(event) ? audit(event) : undefined) });
    });

    describe.each(['save', 'insert'])('after %s()', (method) => {
      const write = async ({ notes }) => {
        for (const text of ['a', 'b']) await notes[method]({ text });
      };

      it.each(routes)('writes one line for each row on %s', async (route) => {
        expect((await app.play(write, route)).status).toBe(201);
        expect([await app.count(Note), await app.count(Audit)]).toEqual([2, 2]);
      });

      it('commits nothing of an attempt that fails', async () => {
        await app.playAndFail(write);
        expect([await app.count(Note), await app.count(Audit)]).toEqual([0, 0]);
      });
    });

    it.each(routes)('may write after a read on %s', async (route) => {
      app.dataSource.subscribers.at(-1).afterQuery = (event) =>
        /FROM .note./.test(event.query) && managerOf(event).save(Audit, { line: 'read' });

      expect((await app.play(({ notes }) => notes.find(), route)).json).toEqual([]);
      expect(await app.count(Audit)).toBe(1);
    });
  });
});

describeEach(databases, 'a subscriber', (database) => {
  const app = useRoutes(database);
  const subscribe = useSubscriber(app);

  describe.each(ROUTES)('on %s', (route) => {
    it('gets the data of each save() in its query events', async () => {
      const seen = [];
      const note = (name) => (event) => {
        if (insertsNote(event)) seen.push(`${name} ${event.queryRunner.data.user}`);
      };
      subscribe({ beforeQuery: note('before'), afterQuery: note('after') });

      await app.play(async ({ notes, manager }) => {
        await notes.save({ text: 'a' }, { data: { user: 'ann' } });
        await manager.transaction((m) => m.save(Note, { text: 'b' }, { data: { user: 'bob' } }));
        await notes.insert({ text: 'c' });
      }, route);

      const users = ['ann', 'bob', 'undefined'];
      expect(seen).toEqual(users.flatMap((user) => [`before ${user}`, `after ${user}`]));
    });

    it('hears once of each statement, and of whether it failed', async () => {
      const seen = [];
      subscribe({ afterQuery: (event) => void (insertsNote(event) && seen.push(event.success)) });

      await app.play(async ({ notes }) => {
        for (const text of ['a', 'b', 'b']) await notes.insert({ text }).catch(() => undefined);
      }, route);

      expect(seen).toEqual([true, true, false]);
    });
  });
});
