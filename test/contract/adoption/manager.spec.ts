import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { EntityManager } from 'typeorm';
import { databases, describeEach, Gate, isServer, serverDatabases } from '../../support/index.js';
import { messageOf, Note } from '../transaction/stage.js';
import { Counter, counterValue, playMany, useRoutes } from './routes.js';

const withManager = (work: (manager: EntityManager, injected) => unknown) => (injected) =>
  work(injected.idempotency.current().manager, injected);

const WRITES: [string, (manager: EntityManager) => Promise<unknown>][] = [
  ['save()', (manager) => manager.save(Note, [{ text: 'a' }, { text: 'b' }])],
  ['parallel saves', (m) => Promise.all(['a', 'b'].map((text) => m.save(Note, { text })))],
  ['a repository', (m) => m.getRepository(Note).insert([{ text: 'a' }, { text: 'b' }])],
  ['a raw query', (manager) => manager.query(`INSERT INTO note (text) VALUES ('a'), ('b')`)],
  ['transaction()', (m) => m.transaction((own) => own.save(Note, [{ text: 'a' }, { text: 'b' }]))],
];

describe.each([true, false])('with `ambient: %s`', (ambient) => {
  describeEach(databases, 'current().manager', (database) => {
    const app = useRoutes(database, { idempotency: { ambient, dispatch: false } });

    it.each(WRITES)('commits %s with the record, or not at all', async (_, write) => {
      const handler = withManager(async (manager) => {
        await write(manager);
        return [manager instanceof EntityManager, (await manager.find(Note)).length];
      });
      await app.playAndFail(handler);
      expect(await app.texts()).toEqual([]);

      const reply = await app.play(handler);
      expect(reply.json).toEqual([true, 2]);
      expect((await reply.retry()).replayed).toBe(true);
      expect(await app.texts()).toEqual(['a', 'b']);
    });

    it('undoes a failed transaction() or save() alone', async () => {
      const { json } = await app.play(
        withManager(async (manager) => {
          const failing = async (inner: EntityManager) => {
            await inner.save(Note, { text: 'undone' });
            throw new Error('Undone.');
          };
          await messageOf(manager.transaction(failing));
          await manager.save(Note, { text: 'a' });
          await messageOf(manager.transaction(failing));
          const saves = ['b', 'a', 'c'].map((text) => manager.save(Note, { text }));
          return (await Promise.allSettled(saves)).map(({ status }) => status);
        }),
      );

      expect(json).toEqual(['fulfilled', 'rejected', 'fulfilled']);
      expect(await app.texts()).toEqual(['a', 'b', 'c']);
    });

    it('refuses a write after the rollback', async () => {
      const gate = new Gate();
      let late: Promise<string>;
      await app.playAndFail(
        withManager((manager) => {
          late = messageOf(gate.pass().then(() => manager.save(Note, { text: 'late' })));
        }),
      );
      gate.open();

      expect(await late).toContain('stage.attempt');
      expect(await app.texts()).toEqual([]);
    });

    it('commits with enqueue() and the ledger', async () => {
      const gap = { from: new Date(1000), to: new Date(2000), by: 'ann', reason: 'A restore.' };
      let failure: Error | undefined = new Error('Failed on purpose.');
      const handler = withManager(async (manager) => {
        await app.nest.get(OperationLedger).declareGap(gap);
        await manager.save(Note, { text: 'a' });
        await app.nest.get(EffectOutbox).enqueue('mail', {});
        if (failure) throw failure;
      });
      const counts = () =>
        Promise.all([Note, 'IdempotencyGap', 'IdempotencyEffect'].map((each) => app.count(each)));

      const reply = await app.play(handler, '/ledger');
      expect([reply.status, await counts()]).toEqual([500, [0, 0, 0]]);
      failure = undefined;
      expect([(await reply.retry()).status, await counts()]).toEqual([201, [1, 1, 1]]);
    });

    if (!isServer(database)) return;

    it('holds a row lock until the attempt ends', async () => {
      const increment = withManager(async (manager) => {
        const lock = { mode: 'pessimistic_write' } as const;
        const { value } = await manager.findOne(Counter, { where: { id: 1 }, lock });
        await manager.update(Counter, 1, { value: value + 1 });
      });

      expect(await playMany(app, '/attempt', 10, increment)).toEqual(Array(10).fill(201));
      expect(await counterValue(app)).toBe(10);
    });
  });
});

describeEach(serverDatabases, 'an injected repository', (database) => {
  const writeBothAndFail = withManager(async (manager, { notes }) => {
    await manager.save(Note, { text: 'manager' });
    await notes.save({ text: 'repository' });
    await manager.transaction(() => notes.save({ text: 'repository in callback' }));
    throw new Error('Failed on purpose.');
  });
  const unjoined = ['repository', 'repository in callback'];

  describe.each([
    [true, { '/attempt': [], '/not-ambient': unjoined }],
    [false, { '/attempt': unjoined, '/ambient': [] }],
  ])('in a module with `ambient: %s`', (ambient, kept) => {
    const app = useRoutes(database, { idempotency: { ambient } });

    it.each(Object.entries(kept))('on %s keeps %j after a failure', async (route, texts) => {
      expect((await app.play(writeBothAndFail, route)).status).toBe(500);
      expect(await app.texts()).toEqual(texts);
    });

    it('follows the option of run()', async () => {
      const job = { account: 'alice', operation: 'job', key: 'k', ambient: !ambient };
      const { text } = await app.play(
        (injected) => messageOf(injected.idempotency.run(job, () => writeBothAndFail(injected))),
        '/plain',
      );

      expect(text).toBe('Failed on purpose.');
      expect(await app.texts()).toEqual(ambient ? unjoined : []);
    });

    it('finds a connection while more attempts want one than the pool has', async () => {
      const statuses = await playMany(app, '/not-ambient', 20, async (injected, n) => {
        await injected.idempotency.current().manager.save(Note, { text: `manager ${n}` });
        await injected.notes.save({ text: `repository ${n}` });
      });

      expect(statuses).toEqual(Array(20).fill(201));
      expect(await app.count(Note)).toBe(40);
    });
  });
});

describeEach(databases, '`ambient: false` with one connection', (database) => {
  const app = useRoutes(database, { typeorm: { poolSize: 1 }, idempotency: { timeout: '10s' } });

  it.each<[string, (injected) => Promise<unknown>]>([
    ['a read', ({ notes }) => notes.find()],
    ['a save()', ({ notes }) => notes.save({ text: 'repository' })],
    ['a raw query', ({ dataSource }) => dataSource.query('SELECT 1')],
    ['a transaction()', ({ dataSource }) => dataSource.transaction((own) => own.find(Note))],
  ])('says that %s needs a second one once the manager has written', async (_, step) => {
    const handler = withManager(async (manager, injected) => {
      await manager.save(Note, { text: 'manager' });
      return messageOf(step(injected));
    });

    expect((await app.play(handler, '/not-ambient')).text).toContain('second connection');
    expect(await app.texts()).toEqual(['manager']);
  });

  it('says that the manager needs a second one inside a transaction() of the service', async () => {
    const handler = withManager((manager, { dataSource }) =>
      messageOf(dataSource.transaction(() => manager.save(Note, { text: 'manager' }))),
    );

    expect((await app.play(handler, '/not-ambient')).text).toContain('second connection');
    expect(await app.texts()).toEqual([]);
  });

  it('lets a repository commit by itself before the manager writes', async () => {
    const handler = withManager(async (manager, { notes }) => {
      await notes.save({ text: 'repository' });
      await manager.save(Note, { text: 'manager' });
      throw new Error('Failed on purpose.');
    });

    expect((await app.play(handler, '/not-ambient')).status).toBe(500);
    expect(await app.texts()).toEqual(['repository']);
  });
});
