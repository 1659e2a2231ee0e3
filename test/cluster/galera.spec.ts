import { audit, readStored } from '../faults/audit.js';
import { Clients } from '../faults/clients.js';
import { Fleet } from '../faults/fleet.js';
import { outcomeOf } from '../faults/history.js';
import { type Checkpoint, type Instruction, WALLETS } from '../faults/payments.js';
import { Staged } from '../faults/staged.js';
import { createDatabase, type DatabaseAddress } from '../support/database.js';
import { until } from '../support/gates.js';
import { expireLeases } from '../support/leases.js';
import { describeWith } from '../support/suite.js';
import { GaleraCluster, status } from './galera-cluster.js';
import { describeLedgerOn } from './galera-ledger.js';

const transfer = { reads: WALLETS - 1, from: WALLETS - 1, to: WALLETS - 2 };

describeWith(['mariadbd'], 'a Galera cluster with writes on every node', () => {
  const cluster = new GaleraCluster();
  const fleet = new Fleet();
  const clients = new Clients(fleet, 'galera');
  let databases: DatabaseAddress[];

  beforeAll(async () => {
    await cluster.start();
    const { id } = await createDatabase('mariadb', cluster.nodes[0].url);
    databases = cluster.nodes.map(({ url }) => ({
      name: 'mariadb',
      url: new URL(`/${id}`, url).href,
    }));
    await fleet.start(databases, { timeout: 30_000 });
  }, 240_000);

  afterAll(async () => {
    clients.abandon();
    await fleet.stop();
    await cluster.stop();
  });

  async function rowsOn(node: number, { key }: Instruction) {
    const { payments } = await readStored(databases[node]);
    return payments.filter(({ instruction }) => instruction === key);
  }

  it.each<[string, Checkpoint, Partial<Instruction>]>([
    ['before its first write', 'entered', {}],
    ['at its record', 'returned', {}],
    ['at the record of a refusal', 'written', { declined: true }],
    ['after its handler, over a row that both touch', 'returned', { transfer }],
  ])(
    'replays the winner to an attempt whose lease expired, and that loses %s',
    async (_, checkpoint, fields) => {
      const [first, second] = fleet.instances;
      const instruction = clients.instruction(fields);
      const loser = await new Staged(clients, first, instruction).stopAt(checkpoint);

      await expireLeases(databases[0]);
      const winner = await clients.send(second, instruction);
      expect(outcomeOf(winner)).toBe(fields.declined ? '402' : '201');
      const applied = Number(await status(databases[1], 'wsrep_last_committed'));
      await until(
        async () => Number(await status(databases[0], 'wsrep_last_committed')) >= applied,
      );

      const lost = await loser.finish();
      expect(lost).toMatchObject({ status: winner.status, body: winner.body, replayed: true });
      const deliveries = (await rowsOn(0, instruction)).map(({ delivery }) => delivery);
      expect(deliveries).toEqual(fields.declined ? [] : [winner.id]);
    },
  );

  it('leaves the error to the handler when it loses a row to another key', async () => {
    const [first, second] = fleet.instances;
    const loser = new Staged(clients, first, clients.instruction({ transfer }));
    await loser.stopAt('debited');
    const winner = clients.instruction({ transfer });
    await clients.send(second, winner);
    await until(async () => (await rowsOn(0, winner)).length === 1);

    expect(outcomeOf(await loser.finish())).toBe('500');
    expect(await loser.wasKept()).toBe(false);
    expect(await rowsOn(0, loser.instruction)).toHaveLength(1);
  });

  it('answers 409 to a duplicate at any node', async () => {
    const running = await new Staged(clients, fleet.instances[0]).stopAt('written');
    const duplicates = await Promise.all(
      fleet.instances.map((instance) => clients.send(instance, running.instruction)),
    );

    expect(outcomeOf(await running.finish())).toBe('201');
    expect(duplicates.map(({ status }) => status)).toEqual([409, 409, 409]);
    expect(await rowsOn(0, running.instruction)).toHaveLength(1);
  });

  it('makes a retry on a node that lags wait for the record, not run the handler', async () => {
    const [first, second] = fleet.instances;
    const { default: mysql } = await import('mysql2/promise');
    const blocker = await mysql.createConnection(databases[1].url);
    const instruction = clients.instruction();
    const id = clients.nextId();
    const gate = await second.process.hold(`entered ${id}`);
    try {
      // The node applies nothing while this lock is held.
      await blocker.query('FLUSH TABLES WITH READ LOCK');
      const original = await clients.send(first, instruction);
      const retry = clients.send(second, instruction, { id });
      const waiting = `SELECT 1 FROM information_schema.processlist
        WHERE (info LIKE '%idempotency_lease%' OR info LIKE 'START%') AND id <> CONNECTION_ID()`;
      await until(async () => gate.arrivals > 0 || (await blocker.query(waiting))[0].length > 0);
      await blocker.query('UNLOCK TABLES');
      gate.open();

      expect(await retry).toMatchObject({ body: original.body, replayed: true });
      expect(gate.arrivals).toBe(0);
    } finally {
      await blocker.end();
    }
  });

  it('gives each loser a 409 or a replay when all three nodes race', async () => {
    for (let race = 0; race < 30; race++) {
      const instruction = clients.instruction(race % 2 ? { transfer } : {});
      const rivals = fleet.instances.map((instance) => clients.send(instance, instruction));
      const [winner, ...losers] = (await Promise.all(rivals)).map(outcomeOf).sort();

      expect(winner).toBe('201');
      for (const loser of losers) expect(loser).toMatch(/^(201 replayed|409 )/);
    }
  });

  describe('and a ledger', () => describeLedgerOn(cluster));

  it('keeps every promise under load, with the same rows on every node', async () => {
    clients.start(8);
    await clients.reach(300);

    expect(await audit(fleet, clients, databases[0])).toEqual([]);
    for (const database of databases.slice(1)) {
      await until(async () =>
        expect(await readStored(database)).toEqual(await readStored(databases[0])),
      );
    }
  }, 240_000);
});
