import assert from 'node:assert/strict';
import type { DatabaseAddress } from '../support/database.js';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { check, type Stored, type Violation } from './checker.js';
import type { Clients } from './clients.js';
import { auditEffects } from './effect-faults.js';
import type { Fleet } from './fleet.js';
import type { Instance } from './instance.js';
import { readBegun } from './journal.js';
import { type Checkpoint, MAX_RUNNING, POOL_SIZE } from './payments.js';

const CONNECTIONS = {
  postgres: `SELECT COUNT(*) - 1 AS total FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'`,
  mysql: 'SELECT COUNT(*) - 1 AS total FROM information_schema.processlist WHERE db = DATABASE()',
};

export async function readStored({ url }: DatabaseAddress): Promise<Stored> {
  const payments = await queryOnce(url, 'SELECT * FROM payment ORDER BY id');
  const dismissals = await queryOnce(
    url,
    `SELECT reason FROM idempotency_decision WHERE kind = 'dismissed' ORDER BY id`,
  );
  return {
    dismissed: dismissals.map(({ reason }) => reason),
    payments: payments.map((row) => ({ ...row, time: Number(row.time) })),
    wallets: await queryOnce(url, 'SELECT * FROM wallet ORDER BY id'),
  };
}

/** Ends the traffic, and gives every promise that the fleet has broken. */
export async function audit(
  fleet: Fleet,
  clients: Clients,
  database: DatabaseAddress,
  databaseCrashes: number[] = [],
): Promise<Violation[]> {
  await fleet.whole();
  await clients.stop();
  const crashes = fleet.instances.flatMap((instance) => instance.crashes);
  const leaks = await findLeaks(fleet, clients, database);
  await clients.resendAll();
  const { inquiries, dismissed } = clients.staff;
  const stored = await readStored(database);
  // A dismissal counts if it is stored though its answer was lost, and also the other way round.
  stored.dismissed.push(...dismissed);
  return [
    ...crashes.map((detail) => ({ rule: 'no process dies by itself', detail })),
    ...leaks.map((detail) => ({ rule: 'no connection or lease is leaked', detail })),
    ...check(clients.history, {
      ...stored,
      inquiries,
      charges: fleet.provider.charges,
      databaseCrashes,
      begun: readBegun(fleet.journal),
    }),
    ...(await auditEffects(fleet, clients.history, stored.payments, database)),
  ];
}

async function findLeaks(fleet: Fleet, clients: Clients, database: DatabaseAddress) {
  const serving = fleet.instances.filter((instance) => instance.serving);
  const checks = serving.flatMap((instance) => [
    () => fill(instance, clients, POOL_SIZE - 1, 'written'),
    () => fill(instance, clients, MAX_RUNNING, 'entered'),
    async () => {
      const held = await instance.process.call('held');
      assert(
        Object.values(held).every((count) => count === 0),
        `Held: ${JSON.stringify(held)}`,
      );
    },
  ]);
  checks.push(async () => {
    // A dead process's lease runs out, and is then swept. One that is spent stays for its window.
    const spentUntil = database.name === 'postgres' ? '"spentUntil"' : 'spentUntil';
    const unspent = `SELECT id FROM idempotency_lease WHERE ${spentUntil} IS NULL`;
    const { length } = await queryOnce(database.url, unspent);
    assert(length === 0, `${length} leases are left.`);
  });
  checks.push(async () => {
    const query = CONNECTIONS[database.name === 'postgres' ? 'postgres' : 'mysql'];
    const [{ total }] = await queryOnce(database.url, query);
    // Each process has its pool and one more connection.
    assert(total <= serving.length * (POOL_SIZE + 1), `${total} connections are open.`);
  });

  const leaks: string[] = [];
  for (const each of checks) await until(each, 30_000).catch((error) => leaks.push(error.message));
  return leaks;
}

/** A leaked turn shows in no pool, only in how many attempts still fit side by side. */
async function fill(
  instance: Instance,
  clients: Clients,
  attempts: number,
  checkpoint: Checkpoint,
): Promise<void> {
  const ids = Array.from({ length: attempts }, () => clients.nextId());
  const gates = await Promise.all(ids.map((id) => instance.process.hold(`${checkpoint} ${id}`)));
  const sent = ids.map((id) => clients.send(instance, clients.instruction(), { id }));
  const full = await Promise.race([
    Promise.all(gates.map(({ reached }) => reached)).then(() => true),
    Promise.race(sent).then(() => false),
  ]);
  for (const gate of gates) gate.open();
  await Promise.all(sent);
  assert(full, `Fewer than ${ids.length} attempts can have ${checkpoint} at once.`);
}
