// Faults that a process must ride out: it loses a connection, but can renew its leases in time.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { outcomeOf } from './history.js';
import { BEFORE_WRITING, EVERY_STOP, InFlight, type Stop } from './in-flight.js';
import type { Link } from './link.js';
import type { Faults, Scene } from './scene.js';
import { Missed } from './staged.js';

/** Its attempts must keep their keys through `strike`, and then succeed. */
const rideOut = (stops: Stop[], strike: (scene: Scene) => unknown) => async (scene: Scene) => {
  const { fleet, clients, victim, witness } = scene;
  const inFlight = new InFlight(clients, victim, stops);
  await fleet.whole();
  await inFlight.during(async () => {
    await strike(scene);
    await expectRecovery(scene);
    await inFlight.each(async (staged, stop) => {
      const duplicate = outcomeOf(await clients.send(witness, staged.instruction));
      assert.equal(duplicate, '409 idempotency_key_in_progress', `${stop}: ${duplicate}`);
      const original = outcomeOf(await staged.finish());
      assert.equal(original, '201', `${stop}: ${original}`);
    });
  });
};

/** Nothing has mended the old connection, so the process must have made another by itself. */
export async function expectRecovery({ clients, victim }: Scene): Promise<void> {
  await until(async () => {
    const delivery = await clients.send(victim, clients.instruction(), { patience: 15_000 });
    assert.equal(outcomeOf(delivery), '201');
  }, 30_000);
}

function leaseLinkOf({ victim }: Scene): Link {
  if (!victim.tap.leaseLink) throw new Missed('It has no connection for its leases.');
  return victim.tap.leaseLink;
}

/** The server ends the session and says so. Behind a pooler it knows the connection by no port. */
async function terminate(link: Link, { server }: Scene): Promise<void> {
  const sessions =
    server.name === 'postgres'
      ? 'SELECT pid AS id FROM pg_stat_activity WHERE client_port = $1'
      : `SELECT id AS id FROM information_schema.processlist WHERE host LIKE CONCAT('%:', ?)`;
  const [session] = await queryOnce(server.url, sessions, [link.server.localPort]);
  if (!session) return link.cut();
  const kill = server.name === 'postgres' ? 'SELECT pg_terminate_backend($1)' : 'KILL ?';
  await queryOnce(server.url, kill, [Number(session.id)]);
}

export const LEASE_FAULTS: Faults = {
  'lease connection cut': rideOut(EVERY_STOP, (scene) => leaseLinkOf(scene).cut()),

  'lease connection ended by the server': rideOut(EVERY_STOP, (scene) =>
    terminate(leaseLinkOf(scene), scene),
  ),

  'lease connection silent for good': rideOut(EVERY_STOP, async (scene) => {
    const link = leaseLinkOf(scene);
    link.pause();
    await scene.fleet
      .without([scene.victim], () => expectRecovery(scene))
      .finally(() => link.cut());
  }),

  'every connection cut before the first write': rideOut(BEFORE_WRITING, ({ victim }) =>
    victim.tap.cutAll(),
  ),

  'SIGSTOP for a moment': rideOut(EVERY_STOP, async ({ victim }) => {
    victim.process.freeze();
    await sleep(500);
    victim.process.thaw();
  }),
};

export const POOLER_FAULTS: Faults = {
  // PAUSE returns once no client is in a transaction, so a pinned connection would block it.
  'PgBouncer paused': rideOut(BEFORE_WRITING, async ({ bouncer }) => {
    const admin = new URL('/pgbouncer', bouncer!.url).href;
    const pausing = queryOnce(admin, 'PAUSE').catch((error) => error);
    const paused = await Promise.race([pausing, sleep(8000, 'late', { ref: false })]);
    await sleep(300);
    await queryOnce(admin, 'RESUME');
    assert.deepEqual(paused, [], 'PAUSE did not return.');
  }),
};
