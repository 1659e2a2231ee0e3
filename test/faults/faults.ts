import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLAIM_LOSSES } from './claim-faults.js';
import { KILLS_IN_COMMIT, LOSSES_IN_COMMIT } from './commit-faults.js';
import { EFFECT_KILLS } from './effect-faults.js';
import { type Delivery, outcomeOf } from './history.js';
import { BRIEF_WINDOW, type Checkpoint, type Instruction, LEVELS, WALLETS } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { Missed, Staged } from './staged.js';
import { CLAIM, COMMIT, type Trap } from './wire-tap.js';

/** `kept` says whether the stopped attempt must have committed; without it, either is right. */
async function expectFate(staged: Staged, kept?: boolean): Promise<void> {
  const actual = await staged.wasKept();
  assert.equal(actual, kept ?? actual, `The retry of ${staged.id} found the wrong outcome.`);
}

function unlessTimedOut(delivery: Delivery): Delivery {
  if (delivery.code === 'idempotency_timeout') throw new Missed('It timed out.');
  return delivery;
}

const killInHandler = (checkpoint: Checkpoint) => async (scene: Scene) => {
  const staged = await new Staged(scene.clients, scene.victim).stopAt(checkpoint);
  await scene.victim.restart();
  await expectFate(staged, false);
};

const killOnWire = (trap: Trap, kept?: boolean, stalls?: number) => async (scene: Scene) => {
  const staged = new Staged(scene.clients, scene.victim);
  await staged.trap(trap, { stalls });
  await scene.victim.restart();
  await expectFate(staged, kept);
};

export const KILLS: Faults = {
  'kill -9 at random': async ({ fleet, random }) => {
    const victim = random.pick(fleet.instances);
    await victim.ready;
    await sleep(random.below(300));
    await victim.restart();
  },
  // No delivery's id is on the wire yet, so this takes whichever claim comes first.
  'kill -9 in the claim': killOnWire({ statement: CLAIM, moment: 'after', following: '' }),
  'kill -9 as the handler starts': killInHandler('entered'),
  'kill -9 in mid-statement': killOnWire({ statement: /sleep\(/i, moment: 'during' }, false, 0.3),
  'kill -9 after the writes': killInHandler('returned'),
  'kill -9 before COMMIT': killOnWire({ statement: COMMIT, moment: 'before' }, false),
  'kill -9 during COMMIT': killOnWire({ statement: COMMIT, moment: 'during' }),
  'kill -9 after COMMIT': killOnWire({ statement: COMMIT, moment: 'after' }, true),
  ...KILLS_IN_COMMIT,
};

const cutAtCommit = (moment: Trap['moment'], kept?: boolean) => async (scene: Scene) => {
  const staged = new Staged(scene.clients, scene.victim);
  (await staged.trap({ statement: COMMIT, moment }))();
  assert.equal(outcomeOf(await staged.delivery), '500 idempotency_outcome_unknown');
  await expectFate(staged, kept);
};

export const CUTS: Faults = {
  'connection cut before COMMIT': cutAtCommit('before', false),
  'connection cut during COMMIT': cutAtCommit('during'),
  'connection cut after COMMIT': cutAtCommit('after', true),
  'every connection of a process cut': async ({ victim }) => {
    await victim.ready;
    victim.tap.cutAll();
  },
};

const OUTAGES: Faults = {
  'rolling restart': async ({ fleet, clients }) => {
    for (const instance of fleet.instances) {
      await fleet.whole();
      const staged = await new Staged(clients, instance).stopAt('written');
      const shutdown = await instance.process.hold('shutting down');
      const exited = instance.stop('SIGTERM');
      await Promise.race([shutdown.reached, exited]);
      shutdown.open();
      // Time enough for a shutdown that waits for nothing to close the pool.
      await sleep(100);
      const delivery = await staged.finish();
      await exited;
      void instance.start();
      assert.equal(outcomeOf(unlessTimedOut(delivery)), '201');
    }
  },

  'database killed and restarted': async ({ server, fleet, clients, victim }) => {
    await fleet.whole();
    const staged = await new Staged(clients, victim).stopAt('written');
    await server.kill();
    const delivery = await staged.finish();
    await server.start();
    assert.match(outcomeOf(delivery), /^5/);
    await expectFate(staged, false);
  },
};

const CLOCKS: Faults = {
  'a key passed between the clocks furthest apart': async ({ fleet, clients }) => {
    await fleet.whole();
    const [slow, , fast] = fleet.current;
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
  { clients, victim, other, random }: Scene,
  route: string,
  transfers: Transfer[],
  steps: Checkpoint[],
  losers: number,
): Promise<void> {
  await Promise.all([victim.ready, other.ready]);
  const swallows = random.percent(50);
  const pair = [victim, other].map((instance, index) => {
    const instruction = clients.instruction({ route, transfer: transfers[index], swallows });
    return new Staged(clients, instance, instruction);
  });
  await Promise.all(pair.map((staged) => staged.stopAt(...steps)));
  for (const step of steps) {
    await Promise.all(pair.map((staged) => staged.reaches(step)));
    for (const staged of pair) staged.pass(step);
  }

  const deliveries = await Promise.all(pair.map((staged) => staged.finish()));
  const failed = deliveries.map(unlessTimedOut).filter(({ status }) => status !== 201);
  for (const [index, staged] of pair.entries()) {
    await expectFate(staged, deliveries[index].status === 201);
  }
  // At SERIALIZABLE the traffic around them can fail the other one too.
  if (failed.length > losers) throw new Missed(`Too many failed: ${failed.map(outcomeOf)}`);
  assert.equal(failed.length, losers);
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

export const CONFLICTS: Faults = Object.assign({}, ...LEVELS.map(conflictsAt));

export const FAULTS: Faults = {
  ...EFFECT_KILLS,
  ...KILLS,
  ...CUTS,
  ...CLAIM_LOSSES,
  ...LOSSES_IN_COMMIT,
  ...OUTAGES,
  ...CLOCKS,
  ...CONFLICTS,
};
