import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { LOSSES_IN_COMMIT } from './commit-faults.js';
import { EFFECT_KILLS } from './effect-faults.js';
import { outcomeOf } from './history.js';
import { KILLS } from './kill-faults.js';
import { LAPSES } from './lapse-faults.js';
import { LEASE_FAULTS, POOLER_FAULTS } from './lease-faults.js';
import { BRIEF_WINDOW, type Checkpoint, type Instruction, LEVELS, WALLETS } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { allOf, Missed, Staged } from './staged.js';
import { COMMIT, type Trap } from './wire-tap.js';

const cutAtCommit = (moment: Trap['moment'], kept?: boolean) => async (scene: Scene) => {
  const staged = new Staged(scene.clients, scene.victim);
  (await staged.trap({ statement: COMMIT, moment }))();
  assert.equal(outcomeOf(await staged.delivery), '500 idempotency_outcome_unknown');
  scene.later(staged.expectFate(kept));
};

const CUTS: Faults = {
  'connection cut before COMMIT': cutAtCommit('before', false),
  'connection cut during COMMIT': cutAtCommit('during'),
  'connection cut after COMMIT': cutAtCommit('after', true),
};

const OUTAGES: Faults = {
  'orderly deploy': async ({ fleet, clients, database, victim }) => {
    await fleet.whole();
    const staged = await new Staged(clients, victim).stopAt('written');
    await clients.settle(clients.instruction({ route: 'mails', mails: 100 }), { among: [victim] });
    const shutdown = await victim.process.hold('shutting down');
    const exited = victim.stop('SIGTERM');
    await Promise.race([shutdown.reached, exited, sleep(500)]);
    shutdown.open();
    // Time enough for a shutdown that waits for nothing to close the pool.
    await sleep(100);
    const delivery = await staged.finish();
    await exited;
    void victim.start();
    assert.equal(outcomeOf(delivery), '201');

    // The next fault may be a kill, which does strand a mail that is under way.
    const unsent = `SELECT id FROM idempotency_effect WHERE name = 'mail' AND state <> 'confirmed'`;
    const countUnsent = async () => (await sleep(200, queryOnce(database.url, unsent))).length;
    await until(async () => assert.equal(await countUnsent(), 0, 'Mails are stranded.'), 30_000);
  },

  'database killed and restarted': async ({ server, fleet, clients, victim, crashes, later }) => {
    await fleet.whole();
    const staged = await new Staged(clients, victim).stopAt('written');
    await server.kill();
    crashes.push(Date.now());
    const delivery = await staged.finish();
    await server.start();
    assert.match(outcomeOf(delivery), /^5/);
    later(staged.expectFate(false));
  },
};

const CLOCKS: Faults = {
  'a key passed between the clocks furthest apart': async ({ fleet, clients }) => {
    await fleet.whole();
    const [slow, , fast] = fleet.instances;
    const original = await clients.send(slow, clients.instruction());
    const retry = await clients.send(fast, original.instruction);
    if (original.status !== 201 || !(retry.status! < 500)) throw new Missed('One of them failed.');
    assert.equal(outcomeOf(retry), '201 replayed');

    const { instruction } = await clients.send(fast, clients.instruction({ route: 'brief' }));
    await sleep(BRIEF_WINDOW + 1);
    assert.notEqual(outcomeOf(await clients.send(slow, instruction)), '201 replayed');
    await clients.settle(instruction);
  },
};

type Transfer = Instruction['transfer'];
const [A, B, C, D] = [1, 2, 3, 4].map((place) => WALLETS - place);

/** Runs two transfers in step, on two processes. `losers` of them must fail, and pass on a retry. */
async function collide(
  { clients, victim, witness, random }: Scene,
  route: string,
  transfers: Transfer[],
  steps: Checkpoint[],
  losers: number,
): Promise<void> {
  await Promise.all([victim.ready, witness.ready]);
  const swallows = random.percent(50);
  const pair = [victim, witness].map((instance, index) => {
    const instruction = clients.instruction({ route, transfer: transfers[index], swallows });
    return new Staged(clients, instance, instruction);
  });
  await Promise.all(pair.map((staged) => staged.stopAt(...steps)));
  for (const step of steps) {
    await Promise.all(pair.map((staged) => staged.reaches(step)));
    for (const staged of pair) staged.pass(step);
  }

  const deliveries = await Promise.all(pair.map((staged) => staged.finish()));
  const failed = deliveries.filter(({ status }) => status !== 201);
  // Now, or the loser's retry would lock these wallets in the middle of the next collision.
  await allOf(pair.map((staged, index) => staged.expectFate(deliveries[index].status === 201)));
  // At SERIALIZABLE the traffic around them can fail the other one too.
  if (route === 'serializable' && failed.length === 2) return;
  assert.equal(failed.length, losers, `These failed: ${failed.map(outcomeOf)}`);
}

const conflictsAt = (level: string): Faults => ({
  [`deadlock at ${level}`]: (scene) => {
    const transfers = [
      { reads: C, from: A, to: B },
      { reads: C, from: B, to: A },
    ];
    return collide(scene, level, transfers, ['debited'], 1);
  },
  [`concurrent update at ${level}`]: (scene) => {
    const transfer = { reads: A, from: A, to: B };
    const snapshots = level === 'repeatable-read' && scene.server.name === 'postgres';
    const losers = snapshots || level === 'serializable' ? 1 : 0;
    return collide(scene, level, [transfer, transfer], ['read'], losers);
  },
  // On PostgreSQL this one fails only once the handler has returned.
  [`write skew at ${level}`]: (scene) => {
    const transfers = [
      { reads: C, from: A, to: B },
      { reads: A, from: C, to: D },
    ];
    return collide(scene, level, transfers, ['read', 'written'], level === 'serializable' ? 1 : 0);
  },
});

const CONFLICTS: Faults = Object.assign({}, ...LEVELS.map(conflictsAt));

export const FAULTS: Faults = {
  ...EFFECT_KILLS,
  ...KILLS,
  ...CUTS,
  ...LEASE_FAULTS,
  ...POOLER_FAULTS,
  ...LAPSES,
  ...LOSSES_IN_COMMIT,
  ...OUTAGES,
  ...CLOCKS,
  ...CONFLICTS,
};
