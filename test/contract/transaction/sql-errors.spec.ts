import { databases, describeEach, Gate, isServer, serverDatabases } from '../../support/index.js';
import { type Handler, messageOf, Note, useStage } from './stage.js';

const ROLLED_BACK = { status: 500, code: 'idempotency_rolled_back' };

describeEach(databases, 'a SQL error that the handler swallows', (database) => {
  const app = useStage({ database });
  const isMysql = database === 'mysql' || database === 'mariadb';

  it.each([
    ['as its first statement', []],
    ['after a write', ['before']],
  ])('undoes only a save() that fails %s', async (_, before) => {
    await app.dataSource.manager.save(Note, { text: 'taken' });
    const reply = await app.play(async ({ notes }) => {
      for (const text of before) await notes.save({ text });
      const message = await messageOf(
        notes.save([{ text: 'half' }, { text: 'taken' }], { chunk: 1 }),
      );
      await notes.save({ text: 'later' });
      return { message };
    });

    expect(reply.json.message).toMatch(/unique|duplicate/i);
    expect(await app.texts()).toEqual([...before, 'later', 'taken']);
  });

  const swallow = async (manager) => {
    await manager.insert(Note, { text: 'written' });
    await messageOf(manager.insert(Note, { text: 'written' }));
  };

  it.each<[string, string | null, Handler]>([
    ['with a key', 'swallowed', ({ manager }) => swallow(manager)],
    ['without a key', null, ({ manager }) => swallow(manager)],
    ['in a transaction', 'inner', ({ manager }) => manager.transaction(swallow)],
  ])('never yields a success without its writes, %s', async (_, key, handler) => {
    const { status } = await app.play(handler, '/attempt', key);

    // Only PostgreSQL gives up a transaction for one failed statement, as it does on any route.
    expect([status, await app.texts()]).toEqual(
      database === 'postgres' && key === 'inner' ? [500, []] : [201, ['written']],
    );
  });

  const ending = [
    'COMMIT',
    '  commit;',
    '/* why */ -- not\n ROLLBACK',
    'BEGIN',
    'START TRANSACTION',
    `SELECT 'a;b'; COMMIT`,
    ...(isMysql
      ? ['TRUNCATE note', 'CREATE TABLE other (id int)', 'LOCK TABLES note WRITE', '# why\nCOMMIT']
      : ['END', `SELECT '\\'; COMMIT; SELECT ''`]),
    ...(isMysql ? ['/*!50000 COMMIT */', 'SET autocommit = 0', `SELECT '\\''; COMMIT`] : []),
    '--\nCOMMIT',
    ...(isMysql ? ['SET unique_checks = 0, @@session.autocommit = 0'] : []),
  ];

  it.each(ending)('cannot come from %j, which is never sent', async (statement) => {
    let message;
    await app.playAndFail(async ({ notes }) => {
      await notes.save({ text: 'written' });
      message = await messageOf(notes.query(statement));
    });

    expect(message).toContain('would end the transaction of "stage.attempt"');
    expect(await app.texts()).toEqual([]);
  });

  it('is not raised for statements that only look like the end', async () => {
    const trigger = 'CREATE TEMP TRIGGER idle AFTER UPDATE ON note BEGIN SELECT 1; END';
    const own = {
      postgres: ['DO $body$ BEGIN PERFORM 1; END $body$', `SELECT E'\\'; COMMIT'`],
      mariadb: ['BEGIN NOT ATOMIC DO 1; END', `SELECT '\\'; COMMIT'`],
      mysql: ['CREATE TEMPORARY TABLE scratch (id int)', `SELECT '\\'; COMMIT'`],
    }[database] ?? [trigger];
    const reply = await app.play(async ({ notes }) => {
      await notes.query(`INSERT INTO note (text) VALUES ('it''s; COMMIT') -- ; COMMIT`);
      for (const statement of ['SAVEPOINT mine', 'ROLLBACK TO SAVEPOINT mine', ...own]) {
        await notes.query(statement);
      }
    });

    expect(reply.status).toBe(201);
    expect(await app.texts()).toEqual(["it's; COMMIT"]);
  });

  if (!isServer(database)) {
    it('fails the attempt after ON CONFLICT ROLLBACK', async () => {
      const reply = await app.play(async ({ notes }) => {
        await notes.save({ text: 'lost' });
        await messageOf(notes.query(`INSERT OR ROLLBACK INTO note (text) VALUES ('lost')`));
        await messageOf(notes.save({ text: 'later' }));
      });

      expect(reply.json).toMatchObject(ROLLED_BACK);
      expect(await app.texts()).toEqual([]);
    });
  }
});

describeEach(serverDatabases, 'a deadlock that the handler swallows', (database) => {
  const app = useStage({ database });

  it.each(['a statement', 'an inner transaction'])('loses no write in %s', async (where) => {
    const rows = await app.dataSource.manager.save(Note, [{ text: 'x' }, { text: 'y' }]);
    const gates = [new Gate(), new Gate()];
    const errors: string[] = [];
    const rival = (n: number) =>
      app.play(async ({ notes, manager }) => {
        if (database === 'postgres') await notes.query(`SET LOCAL deadlock_timeout = '50ms'`);
        await notes.save({ text: `before ${n}` });
        const lock = (row) => notes.query(`SELECT id FROM note WHERE id = ${row.id} FOR UPDATE`);
        const lockBoth = async () => {
          await lock(rows[n]);
          await gates[n].pass();
          await lock(rows[1 - n]);
        };
        errors[n] = await messageOf(
          where === 'a statement' ? lockBoth() : manager.transaction(lockBoth),
        );
        await messageOf(notes.save({ text: `later ${n}` }));
      });
    const playing = [rival(0), rival(1)];
    await Promise.all(gates.map((gate) => gate.reached));
    for (const gate of gates) gate.open();
    const replies = await Promise.all(playing);

    const victim = errors.findIndex((message) => /deadlock/i.test(message));
    expect(errors[1 - victim]).toBe('no error');
    // PostgreSQL undoes only the savepoint; MySQL, the whole transaction.
    const survives = database === 'postgres' && where === 'an inner transaction';
    expect(replies[victim]).toMatchObject(survives ? { status: 201 } : { json: ROLLED_BACK });
    const kept = (survives ? [0, 1] : [1 - victim]).flatMap((n) => [`before ${n}`, `later ${n}`]);
    expect(await app.texts()).toEqual([...kept, 'x', 'y'].sort());
    expect((await replies[victim].retry()).replayed).toBe(survives);
  });
});
