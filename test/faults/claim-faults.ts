// Faults in which a process loses the connection that holds its keys' locks.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import type { Clients } from './clients.js';
import { outcomeOf } from './history.js';
import type { Instance } from './instance.js';
import type { Link } from './link.js';
import { type Checkpoint, TIMEOUT } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { allOf, Missed, Staged } from './staged.js';

/** What others do about a stopped attempt, at a healthy process, once its locks are gone. */
const REACTIONS = {
  retry: (clients, _, { instruction }) => clients.settle(instruction),
  newKey: (clients, _, { instruction: { route, order } }) =>
    clients.settle(clients.instruction({ route, order })),
  // These two write no record, so no primary key stops the attempt from committing.
  inquire: ({ staff }, at, { instruction }) =>
    until(async () => /^(not_found|unknown)$/.test(`${await staff.inquire(at, instruction)}`)),
  dismiss: ({ staff }, at, { instruction }) =>
    until(async () => (await staff.dismiss(at, instruction)) === 'dismissed'),
} satisfies Record<string, (clients: Clients, at: Instance, staged: Staged) => Promise<unknown>>;

/** An attempt has a pooled connection from `written` on, and none before. */
const IN_FLIGHT: [route: string, Checkpoint, keyof typeof REACTIONS][] = [
  ['default', 'written', 'retry'],
  ['default', 'entered', 'inquire'],
  ['ledger', 'entered', 'newKey'],
  ['ledger', 'returned', 'inquire'],
  ['external', 'charged', 'retry'],
  ['external', 'written', 'dismiss'],
  ['external-once', 'entered', 'retry'],
  ['external-once', 'charged', 'dismiss'],
];

interface Loss {
  strike(link: Link, scene: Scene): unknown;
  /** The locks are free at once, so the attempts must be let go before their own timeout ends them. */
  isPrompt?: boolean;
}

const LOSSES: Record<string, Loss> = {
  killed: { strike: terminate, isPrompt: true },
  // It wakes after the server has given up on it, and before the app has.
  frozen: {
    strike(link) {
      link.pause();
      setTimeout(() => link.resume(), TIMEOUT + 1500);
    },
  },
  'silent, and open at the server': { strike: (link) => link.pause() },
  'silent, and closed at the server': {
    strike(link) {
      link.pause();
      link.server.destroy();
    },
    isPrompt: true,
  },
};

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

function claimLinkOf({ tap }: Instance): Link {
  if (!tap.claimLink) throw new Missed('It has no claim connection.');
  return tap.claimLink;
}

/** Stops an attempt for each line of `IN_FLIGHT`, and lets them go whatever becomes of `use`. */
async function withAttempts(
  { clients, victim }: Scene,
  use: (attempts: Staged[]) => Promise<void>,
): Promise<void> {
  const attempts = IN_FLIGHT.map(
    ([route]) => new Staged(clients, victim, clients.instruction({ route })),
  );
  try {
    await allOf(attempts.map((staged, index) => staged.stopAt(IN_FLIGHT[index][1])));
    await use(attempts);
  } finally {
    await allOf(attempts.map((staged) => staged.finish()));
    await allOf(attempts.map(({ instruction }) => clients.settle(instruction)));
  }
}

function react({ clients, witness }: Scene, attempts: Staged[]): Promise<unknown> {
  return allOf(
    attempts.map((staged, index) => REACTIONS[IN_FLIGHT[index][2]](clients, witness, staged)),
  );
}

async function expectNoneCommits(attempts: Staged[]): Promise<void> {
  const deliveries = await Promise.all(attempts.map((staged) => staged.finish()));
  for (const [index, staged] of attempts.entries()) {
    const what = IN_FLIGHT[index].join(', ');
    const outcome = outcomeOf(deliveries[index]);
    assert.match(outcome, /^(5|201 replayed|409|42[23])/, `${what}: it got ${outcome}.`);
    assert(!(await staged.wasKept()), `${what}: it committed without its locks.`);
  }
}

/** Nothing has mended the old connection, so the process must have made another by itself. */
async function expectRecovery(clients: Clients, instance: Instance): Promise<void> {
  const instruction = clients.instruction();
  await until(async () => {
    const outcome = outcomeOf(await clients.send(instance, instruction, { patience: 15_000 }));
    assert.match(outcome, /^201/);
  });
}

function loseInFlight({ strike, isPrompt }: Loss, scene: Scene): Promise<void> {
  const { clients, victim } = scene;
  const started = performance.now();
  return withAttempts(scene, async (attempts) => {
    // Its commit races with the loss. Either may win, and the checker compares its answer.
    const racing = await new Staged(clients, victim).stopAt('entered');
    const link = claimLinkOf(victim);
    try {
      await Promise.all([strike(link, scene), racing.pass('entered')]);
      await react(scene, attempts);
      const isLate = performance.now() - started > TIMEOUT;
      await expectNoneCommits(attempts);
      await expectRecovery(clients, victim);
      if (isPrompt && isLate) throw new Missed('The attempts may have timed out.');
    } finally {
      link.cut();
      await racing.finish();
      await clients.settle(racing.instruction);
    }
  });
}

async function loseAlone({ strike }: Loss, scene: Scene, instance: Instance): Promise<void> {
  const { clients } = scene;
  await expectRecovery(clients, instance);
  await until(() => instance.requests === 0);
  const link = claimLinkOf(instance);
  try {
    await strike(link, scene);
    const first = await clients.send(instance, clients.instruction(), { patience: 15_000 });
    await clients.settle(first.instruction);
    assert.match(outcomeOf(first), /^(201$|5)/);
    await expectRecovery(clients, instance);
  } finally {
    link.cut();
  }
}

/** Strikes a busy process and an idle one together, since each takes seconds to notice. */
const lose = (loss: Loss) => async (scene: Scene) => {
  const { fleet, victim, witness } = scene;
  const idle = fleet.current.find((instance) => instance !== victim && instance !== witness)!;
  await fleet.without([victim, idle], () =>
    allOf([loseInFlight(loss, scene), loseAlone(loss, scene, idle)]),
  );
};

export const CLAIM_LOSSES: Faults = {
  ...Object.fromEntries(
    Object.entries(LOSSES).map(([how, loss]) => [`claim connection ${how}`, lose(loss)]),
  ),

  'claim connection frozen for a moment': async (scene) => {
    const { fleet, clients, victim, witness } = scene;
    await fleet.whole();
    await withAttempts(scene, async (attempts) => {
      const link = claimLinkOf(victim);
      link.pause();
      const duplicates = attempts.map(({ instruction }) => clients.send(witness, instruction));
      await Promise.all([...duplicates, sleep(300)]);
      link.resume();

      const outcomes = (await Promise.all(attempts.map((staged) => staged.finish()))).map(
        outcomeOf,
      );
      if (outcomes.includes('503 idempotency_timeout')) throw new Missed('It timed out.');
      assert.deepEqual(new Set(outcomes), new Set(['201']));
      const refusals = (await Promise.all(duplicates)).map(({ status }) => status);
      assert.deepEqual(new Set(refusals), new Set([409]));
    });
  },

  'SIGSTOP past the timeout': (scene) => {
    const { fleet, victim } = scene;
    return fleet.without([victim], () =>
      withAttempts(scene, async (attempts) => {
        victim.process.freeze();
        // While it is frozen, only the database can take its keys from it.
        await react(scene, attempts).finally(() => victim.process.thaw());
        await expectNoneCommits(attempts);
      }),
    );
  },
};
