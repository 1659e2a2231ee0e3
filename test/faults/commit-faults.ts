// Faults that strike an attempt while its COMMIT has yet to take effect.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import { outcomeOf } from './history.js';
import type { Link } from './link.js';
import { isExternal } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { SLOW_KEYS, slowCommits } from './slow-commits.js';
import { allOf, Staged } from './staged.js';
import { COMMIT } from './wire-tap.js';

const ROUTES = ['default', 'ledger', 'external', 'external-once'];

/** In the network, or in the server. */
type Where = 'on its way' | 'slow';

/** Brings an attempt on each route to its COMMIT, and keeps that back until `release()`. */
export async function delayCommits(scene: Scene, where: Where, routes: string[]) {
  const { clients, database, victim } = scene;
  // MySQL runs nothing at a commit, so there it can be late only on the wire.
  const isSlow = where === 'slow' && database.name === 'postgres';
  const attempts = routes.map((route) => {
    const key = `${isSlow ? SLOW_KEYS : 'late-'}${clients.nextId()}key`;
    return new Staged(clients, victim, clients.instruction({ route, key }));
  });
  const links: Link[] = [];
  const barrier = isSlow ? await slowCommits(database) : undefined;

  async function release(): Promise<void> {
    // A slow commit ends first, since the server would drop it on hearing that its client is gone.
    await barrier?.open();
    for (const link of links) link.resume();
  }

  try {
    const trap = { statement: COMMIT, moment: isSlow ? 'during' : 'before' } as const;
    await allOf(attempts.map(async (staged) => links.push(await staged.delay(trap))));
    if (barrier) await until(async () => (await barrier.waiting()) === routes.length);
  } catch (error) {
    await release();
    throw error;
  }
  return { attempts, links, release };
}

type Delayed = Awaited<ReturnType<typeof delayCommits>>;

/** Others ask about each attempt, and try to get ahead of it, before its COMMIT lands. */
async function interfere(scene: Scene, { attempts, release }: Delayed): Promise<void> {
  const { clients, witness } = scene;
  // Time for the process to give up its leases, if it is going to.
  await sleep(100);
  const states = await Promise.all(
    attempts.map(({ instruction }) => clients.staff.inquire(witness, instruction)),
  );
  // A decision may wait for the commit, on the entry's row.
  const decisions = attempts
    .filter(({ instruction }) => isExternal(instruction))
    .map(({ instruction }) => clients.staff.dismiss(witness, instruction));
  await sleep(100);
  await release();
  await Promise.all(decisions);

  const judge = async (staged: Staged, index: number) => {
    const outcome = outcomeOf(await staged.delivery);
    const kept = await staged.wasKept();
    const what = `${staged.instruction.route}, answered ${outcome}`;
    const isDenied = states[index] === 'not_found' || states[index] === 'failed';
    assert(!(kept && isDenied), `${what}: it committed after its status was ${states[index]}.`);
    assert(kept || outcome !== '201', `${what}: its commit was lost.`);
  };
  scene.later(allOf(attempts.map(judge)));
}

function strikeInCommit(
  groups: [Where, string[]][],
  strike: (scene: Scene, delayed: Delayed[]) => unknown,
) {
  return async (scene: Scene) => {
    const { fleet, victim } = scene;
    const delayed: Delayed[] = [];
    await fleet.whole();
    try {
      for (const [where, routes] of groups) delayed.push(await delayCommits(scene, where, routes));
      await strike(scene, delayed);
      await allOf(delayed.map((each) => interfere(scene, each)));
    } finally {
      // Only now, since a starting process would take the machine from the steps above.
      if (!victim.isRunning) void victim.start();
      await allOf(delayed.map(({ release }) => release()));
    }
  };
}

const answers = (delayed: Delayed[]) =>
  allOf(delayed.flatMap(({ attempts }) => attempts.map(({ delivery }) => delivery)));

/** The app hears that its connections are gone, and the server does not. */
function dropAppSides(_: Scene, delayed: Delayed[]): Promise<void> {
  for (const { app } of delayed.flatMap(({ links }) => links)) app.destroy();
  return answers(delayed);
}

export const KILLS_IN_COMMIT: Faults = {
  'kill -9 while COMMITs are late': strikeInCommit(
    [
      ['on its way', ['default', 'ledger', 'external']],
      ['slow', ['default', 'external-once']],
    ],
    ({ victim }) => victim.stop(),
  ),
};

export const LOSSES_IN_COMMIT: Faults = {
  'timeout while COMMIT is on its way': strikeInCommit(
    [['on its way', ['hasty', 'external-hasty']]],
    (_, delayed) => answers(delayed),
  ),
  'connection lost while COMMIT is on its way': strikeInCommit(
    [['on its way', ROUTES]],
    dropAppSides,
  ),
  'connection lost while COMMIT is slow': strikeInCommit([['slow', ROUTES]], dropAppSides),
};
