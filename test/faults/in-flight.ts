import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import type { Clients } from './clients.js';
import type { Instance } from './instance.js';
import type { Checkpoint, Instruction } from './payments.js';
import { allOf, Staged } from './staged.js';

/** What others do about a stopped attempt, at a healthy process, once its lease has run out. */
const REACTIONS = {
  retry: (clients, at, instruction) => clients.settle(instruction, { among: [at] }),
  newKey: (clients, at, { route, order }) =>
    clients.settle(clients.instruction({ route, order }), { among: [at] }),
  // It writes no record, so no primary key stops the attempt from committing.
  dismiss: ({ staff }, at, instruction) =>
    until(async () => (await sleep(250, staff.dismiss(at, instruction))) === 'dismissed', 30_000),
} satisfies Record<string, (clients: Clients, at: Instance, it: Instruction) => Promise<unknown>>;

export type Stop = [route: string, Checkpoint, keyof typeof REACTIONS];

/** These have no transaction yet, and so no connection. */
export const BEFORE_WRITING: Stop[] = [
  ['default', 'entered', 'retry'],
  ['every-route', 'entered', 'retry'],
  ['ledger', 'entered', 'newKey'],
  ['external', 'charged', 'retry'],
  ['external-once', 'entered', 'retry'],
  ['external-once', 'charged', 'dismiss'],
];

export const EVERY_STOP: Stop[] = [
  ...BEFORE_WRITING,
  ['default', 'written', 'retry'],
  ['every-route', 'written', 'retry'],
  ['ledger', 'returned', 'newKey'],
  ['external', 'written', 'dismiss'],
];

/** Attempts on one process, each stopped in its handler. */
export class InFlight {
  readonly attempts: Staged[];

  constructor(
    private readonly clients: Clients,
    instance: Instance,
    private readonly stops: Stop[],
  ) {
    this.attempts = stops.map(
      ([route]) => new Staged(clients, instance, clients.instruction({ route })),
    );
  }

  /** Stops them, and lets them go whatever becomes of `use`. */
  async during(use: () => Promise<void>): Promise<void> {
    try {
      await this.each((staged, [, checkpoint]) => staged.stopAt(checkpoint));
      await use();
    } finally {
      await this.each((staged) => staged.finish());
    }
  }

  react(at: Instance): Promise<void> {
    return this.each(({ instruction }, [, , reaction]) =>
      REACTIONS[reaction](this.clients, at, instruction),
    );
  }

  each(step: (staged: Staged, stop: Stop) => Promise<unknown>): Promise<void> {
    return allOf(this.attempts.map((staged, index) => step(staged, this.stops[index])));
  }
}
