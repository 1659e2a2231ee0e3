import { describeEach, Gate, serverDatabases, until } from '../../support/index.js';
import { DataSource } from 'typeorm';
import { useRoutes } from '../adoption/routes.js';

describeEach(serverDatabases, 'a table that a migration has locked', (database) => {
  const app = useRoutes(database);
  const isPostgres = database === 'postgres';

  /** The returned function unlocks it. */
  async function lock(table: string) {
    const source = await new DataSource({ ...app.database.options, poolSize: 1 }).initialize();
    if (isPostgres) await source.query('BEGIN');
    await source.query(isPostgres ? `LOCK TABLE ${table}` : `LOCK TABLES ${table} WRITE`);
    return () => source.destroy();
  }

  const someoneWaits = async () =>
    (await (isPostgres
      ? app.database.count(
          'pg_stat_activity',
          `datname = current_database() AND wait_event_type = 'Lock'`,
        )
      : app.database
          .query(
            `SELECT id FROM information_schema.processlist
          WHERE db = DATABASE() AND state LIKE 'Waiting for table%'`,
          )
          .then(({ length }) => length))) > 0;

  it("holds up a ledger's read, and no other request's claim", async () => {
    const unlock = await lock('idempotency_entry');
    const waiting = app.play(({ notes }) => notes.save({ text: 'ledger' }), '/ledger');
    await until(someoneWaits);
    const plain = await app.play(({ notes }) => notes.save({ text: 'plain' }));
    const replay = await plain.retry();
    await unlock();

    expect([plain.status, replay.replayed, (await waiting).status]).toEqual([201, true, 201]);
    expect(await app.texts()).toEqual(['ledger', 'plain']);
  });

  it('fails a new claim, and costs no running attempt its key', async () => {
    const gate = new Gate();
    const running = app.play(({ notes }) => gate.pass().then(() => notes.save({ text: 'old' })));
    await gate.reached;
    const unlock = await lock('idempotency_record');
    const refused = await app.play(({ notes }) => notes.save({ text: 'new' }));
    await unlock();
    gate.open();

    expect([refused.status, (await running).status]).toEqual([503, 201]);
    expect((await refused.retry()).status).toBe(201);
    expect(await app.texts()).toEqual(['new', 'old']);
  });
});
