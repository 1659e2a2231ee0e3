import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { KILLS_IN_COMMIT } from './commit-faults.js';
import { INTERRUPTED, outcomeOf } from './history.js';
import type { Checkpoint, Instruction } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { allOf, Staged } from './staged.js';
import { CLAIM, COMMIT } from './wire-tap.js';

interface Step {
  stop(staged: Staged): Promise<unknown>;
  /** Whether the attempt must have committed. Without it, either is right. */
  kept?: boolean;
}

const STEPS: Record<string, Step> = {
  'as the handler starts': { stop: (staged) => staged.stopAt('entered'), kept: false },
  'in mid-statement': {
    stop: (staged) => staged.trap({ statement: /sleep\(/i, moment: 'during' }, { stalls: 1 }),
    kept: false,
  },
  'after the writes': { stop: (staged) => staged.stopAt('returned'), kept: false },
  'before COMMIT': {
    stop: (staged) => staged.trap({ statement: COMMIT, moment: 'before' }),
    kept: false,
  },
  'during COMMIT': { stop: (staged) => staged.trap({ statement: COMMIT, moment: 'during' }) },
  'after COMMIT': {
    stop: (staged) => staged.trap({ statement: COMMIT, moment: 'after' }),
    kept: true,
  },
  // It is last, since it stops every claim. No delivery's id is on the wire yet, so it takes the first.
  'in the claim': {
    stop: (staged) => staged.trap({ statement: CLAIM, moment: 'after', following: '' }),
  },
};

/** One kill serves all the steps, since starting a process is what the run spends most on. */
function killAt(steps: string[]) {
  return async (scene: Scene) => {
    const { clients, victim } = scene;
    const attempts = steps.map(() => new Staged(clients, victim));
    try {
      for (const [index, step] of steps.entries()) await STEPS[step].stop(attempts[index]);
    } finally {
      await victim.restart();
    }
    const fates = steps.map((step, index) => attempts[index].expectFate(STEPS[step].kept, step));
    scene.later(allOf(fates));
  };
}

const WAS_INTERRUPTED = `500 ${INTERRUPTED}`;

/** Where an attempt dies, and what its retry then gets. */
const SPENDING: [Partial<Instruction>, Checkpoint, string][] = [
  [{ route: 'every-route' }, 'entered', '201'],
  [{ route: 'every-route' }, 'written', WAS_INTERRUPTED],
  [{ route: 'every-route', calls: true }, 'returned', WAS_INTERRUPTED],
  [{ route: 'default', calls: true }, 'written', WAS_INTERRUPTED],
];

async function killAroundSpending({ clients, victim, later }: Scene): Promise<void> {
  const attempts = SPENDING.map(
    ([fields]) => new Staged(clients, victim, clients.instruction(fields)),
  );
  await allOf(attempts.map((staged, index) => staged.stopAt(SPENDING[index][1]))).finally(() =>
    victim.restart(),
  );
  const retries = SPENDING.map(async ([fields, checkpoint, expected], index) => {
    const { instruction } = attempts[index];
    const outcome = outcomeOf(await clients.settle(instruction));
    // The retry may itself have met a later fault, and been answered or interrupted by that.
    const sends = clients.history.filter(
      (it) => it.instruction === instruction && it.status !== 409,
    );
    if (expected === '201' && sends.length > 2) return;
    assert.equal(outcome, expected, `${JSON.stringify(fields)}, ${checkpoint}: it got ${outcome}.`);
  });
  later(allOf(retries));
}

export const killAfterTheWrites = killAt(['after the writes']);

export const RANDOM_KILL = 'kill -9 at random';

export const KILLS: Faults = {
  [RANDOM_KILL]: async ({ victim, random }) => {
    await victim.ready;
    await sleep(random.below(300));
    await victim.restart();
  },
  'kill -9 at every step of an attempt': killAt(Object.keys(STEPS)),
  'kill -9 before and after a key is spent': killAroundSpending,
  ...KILLS_IN_COMMIT,
};
