import { readStored } from '../faults/audit.js';
import { Clients } from '../faults/clients.js';
import { Fleet } from '../faults/fleet.js';
import { outcomeOf } from '../faults/history.js';
import { LEVELS, SERVER_CONNECTIONS } from '../faults/payments.js';
import { Staged } from '../faults/staged.js';
import { createDatabase, type DatabaseAddress } from '../support/database.js';
import { expectNothingHeld } from '../support/held.js';
import { PgBouncer } from '../support/pgbouncer.js';
import { type DatabaseServer, startServer } from '../support/servers/database-servers.js';
import { describeWith } from '../support/suite.js';

describeWith(['pgbouncer', 'postgres'], 'PgBouncer in transaction mode', () => {
  const fleet = new Fleet();
  const clients = new Clients(fleet, 'pgbouncer');
  let server: DatabaseServer;
  let bouncer: PgBouncer;
  let direct: DatabaseAddress;

  beforeAll(async () => {
    server = await startServer('postgres', { args: ['--deadlock_timeout=50ms'] });
    direct = await createDatabase('postgres', server.url);
    bouncer = new PgBouncer();
    await fleet.start([await bouncer.serve(direct, SERVER_CONNECTIONS)]);
  }, 240_000);

  afterAll(async () => {
    clients.abandon();
    await fleet.stop();
    await bouncer?.stop();
    await server?.stop();
  });

  it.each(LEVELS)('holds the key for a whole attempt at %s, and then replays', async (route) => {
    const [first, second] = fleet.instances;
    const instruction = clients.instruction({ route });
    const running = await new Staged(clients, first, instruction).stopAt('written');
    const duplicate = await clients.send(second, instruction);
    const original = await running.finish();

    expect([duplicate.status, original.status]).toEqual([409, 201]);
    const retry = await clients.send(second, instruction);
    expect(retry).toMatchObject({ body: original.body, replayed: true });
    await expectNothingHeld(direct);
  });

  /** Each of them would sleep for far longer than any test waits. */
  async function expectStallsToTimeOut(count: number): Promise<void> {
    const stalled = await Promise.all(
      Array.from({ length: count }, (_, index) => {
        const instruction = clients.instruction({ route: LEVELS[index % LEVELS.length] });
        return clients.send(fleet.instances[index % 3], instruction, { stalls: 600 });
      }),
    );
    expect(stalled.map(outcomeOf)).toEqual(stalled.map(() => '503 idempotency_timeout'));
    await expectNothingHeld(direct);

    const retries = await Promise.all(stalled.map((each) => clients.settle(each.instruction)));
    expect(retries.map(outcomeOf)).toEqual(stalled.map(() => '201'));
    const written = (await readStored(direct)).payments.map(({ delivery }) => delivery);
    expect(stalled.filter(({ id }) => written.includes(id))).toEqual([]);
  }

  it('stops a statement that outlasts the timeout, at each level', () =>
    expectStallsToTimeOut(LEVELS.length));

  it('stops them too when they leave no server connection to send a cancel through', () =>
    expectStallsToTimeOut(SERVER_CONNECTIONS));

  it('leaves no prepared statement, session lock or setting on any server connection', async () => {
    const { default: pg } = await import('pg');
    const visitors = Array.from({ length: SERVER_CONNECTIONS }, () => new pg.Client(bouncer.url));
    try {
      // An open transaction each, so that together they have every server connection.
      for (const visitor of visitors) await visitor.connect().then(() => visitor.query('BEGIN'));
      const found = await Promise.all(
        visitors.map(async (visitor) => {
          const { rows } = await visitor.query(`SELECT
            ARRAY(SELECT name FROM pg_prepared_statements) AS prepared,
            ARRAY(SELECT name FROM pg_settings WHERE setting <> reset_val AND source = 'session') AS settings,
            ARRAY(SELECT objid FROM pg_locks WHERE locktype = 'advisory') AS locks`);
          return rows[0];
        }),
      );
      expect(found).toEqual(visitors.map(() => ({ prepared: [], settings: [], locks: [] })));
    } finally {
      await Promise.all(visitors.map((visitor) => visitor.end()));
    }
  });
});
