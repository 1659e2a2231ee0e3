// Faults in which an attempt's locks are freed while its COMMIT has yet to take effect.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import { outcomeOf } from './history.js';
import type { Link } from './link.js';
import { isExternal, TIMEOUT } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { SLOW_KEYS, slowCommits } from './slow-commits.js';
import { allOf, Missed, Staged } from './staged.js';
import { COMMIT } from './wire-tap.js';

const ROUTES = ['default', 'ledger', 'external', 'external-once'];

interface Delay {
  /** In the network, or in the server. */
  where: 'on its way' | 'slow';
  /** Without it, the attempts' own timeout frees the locks. */
  strike?(scene: Scene): Promise<unknown>;
  /** Whether the process lives to hear the commit's result. */
  answers?: boolean;
}

/** More than once, since the server takes a moment to free the locks. */
async function staysInProgress(
  { clients, witness }: Scene,
  { instruction }: Staged,
): Promise<boolean> {
  const states = [];
  while (states.length < 3) states.push(await clients.staff.inquire(witness, instruction));
  return states.every((state) => state === 'in_progress');
}

/** Tries to get ahead of the commit. A decision may wait for it, on the entry's row. */
function interfere({ clients, witness }: Scene, { instruction }: Staged, mayCommit: boolean) {
  return Promise.all([
    isExternal(instruction) && clients.staff.dismiss(witness, instruction),
    // Otherwise the retry's record would stop a commit that the module itself must stop.
    mayCommit && clients.settle(instruction, { among: [witness] }),
  ]);
}

const delayCommits = (delay: Delay) => async (scene: Scene) => {
  const { fleet, clients, database, victim } = scene;
  await fleet.whole();
  // MySQL runs nothing at a commit, so there it can be late only on the wire.
  const isSlow = delay.where === 'slow' && database.name === 'postgres';
  const attempts = ROUTES.map((route) => {
    const key = `${isSlow ? SLOW_KEYS : 'late-'}${clients.nextId()}key`;
    return new Staged(clients, victim, clients.instruction({ route, key }));
  });
  const links: Link[] = [];
  const barrier = isSlow ? await slowCommits(database) : undefined;
  const started = performance.now();
  const isLate = () => performance.now() - started > TIMEOUT;

  try {
    const trap = { statement: COMMIT, moment: isSlow ? 'during' : 'before' } as const;
    await allOf(attempts.map(async (staged) => links.push(await staged.delay(trap))));
    if (barrier) await until(async () => isLate() || (await barrier.waiting()) === ROUTES.length);
    await (delay.strike?.(scene) ?? allOf(attempts.map(({ delivery }) => delivery)));

    const mayCommit = await Promise.all(attempts.map((staged) => staysInProgress(scene, staged)));
    const others = attempts.map((staged, index) => interfere(scene, staged, mayCommit[index]));
    // Time for them to meet the commit while it is still out.
    await sleep(100);
    const wasLate = delay.strike && isLate();
    await barrier?.open();
    // A slow commit ends first, since the server would drop it on hearing that its client is gone.
    if (!barrier) for (const link of links) link.resume();
    await Promise.all(others);
    for (const link of links) link.resume();
    // A late packet has had its effect once the app has its answer, or the server has closed.
    await allOf(attempts.map(({ delivery }) => delivery));
    if (!delay.answers) await until(() => links.every(({ server }) => server.destroyed));
    if (wasLate) throw new Missed('The attempts may have timed out.');

    for (const [index, staged] of attempts.entries()) {
      const { route } = staged.instruction;
      const kept = await staged.wasKept();
      assert(
        mayCommit[index] || !kept,
        `${route}: it committed after others were told that it had ended.`,
      );
      assert(kept || !isSlow, `${route}: its commit was lost.`);
      if (delay.answers) assert.equal(outcomeOf(await staged.delivery) === '201', kept, route);
    }
  } finally {
    // Only now, since a starting process would take the machine from the steps above.
    if (!victim.isRunning) void victim.start();
    await barrier?.open();
    for (const link of links) link.resume();
    await allOf(attempts.map(({ instruction }) => clients.settle(instruction)));
  }
};

const kill = ({ victim }: Scene) => victim.stop();

async function cutClaims({ victim }: Scene): Promise<void> {
  victim.tap.claimLink?.cut();
}

export const KILLS_IN_COMMIT: Faults = {
  'kill -9 while COMMIT is on its way': delayCommits({ where: 'on its way', strike: kill }),
  'kill -9 while COMMIT is slow': delayCommits({ where: 'slow', strike: kill }),
};

export const LOSSES_IN_COMMIT: Faults = {
  'timeout while COMMIT is on its way': delayCommits({ where: 'on its way' }),
  'claim connection cut while COMMIT is on its way': delayCommits({
    where: 'on its way',
    strike: cutClaims,
    answers: true,
  }),
  'claim connection cut while COMMIT is slow': delayCommits({
    where: 'slow',
    strike: cutClaims,
    answers: true,
  }),
};
