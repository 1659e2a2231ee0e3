import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Gate } from '../support/gates.js';
import type { Clients } from './clients.js';
import type { Delivery } from './history.js';
import type { Instance } from './instance.js';
import type { Link } from './link.js';
import type { Behaviour, Checkpoint, Instruction } from './payments.js';
import type { Trap } from './wire-tap.js';

/** A staged attempt ended before its step, as one may on a busy machine. Stage it again. */
export class Missed extends Error {}

/** One delivery that is stopped on its way, in the handler or on the wire. */
export class Staged {
  readonly id: string;
  delivery!: Promise<Delivery>;
  private readonly gates = new Map<Checkpoint, Gate>();

  constructor(
    private readonly clients: Clients,
    readonly instance: Instance,
    readonly instruction: Instruction = clients.instruction(),
  ) {
    this.id = clients.nextId();
  }

  /** Sends it, and resolves when it has reached the first of the checkpoints. */
  async stopAt(...checkpoints: Checkpoint[]): Promise<this> {
    await this.instance.ready;
    for (const name of checkpoints) {
      this.gates.set(name, await this.instance.process.hold(`${name} ${this.id}`));
    }
    this.send();
    if (!(await this.reaches(checkpoints[0]))) throw await this.missed();
    return this;
  }

  /** Sends it, and resolves when its connection hangs, with the function that cuts that. */
  trap(trap: Trap, behaviour?: Behaviour): Promise<() => void> {
    return this.sendInto(trap, (own) => this.instance.tap.arm(own), behaviour);
  }

  /** Sends it, and resolves with its connection once that is paused. */
  delay(trap: Trap): Promise<Link> {
    return this.sendInto(trap, (own) => this.instance.tap.delay(own));
  }

  /** False if it was answered first. */
  reaches(name: Checkpoint): Promise<boolean> {
    const { reached } = this.gates.get(name)!;
    return Promise.race([reached.then(() => true), this.delivery.then(() => false)]);
  }

  pass(name: Checkpoint): void {
    this.gates.get(name)!.open();
  }

  finish(): Promise<Delivery> {
    for (const gate of this.gates.values()) gate.open();
    return this.delivery;
  }

  /** Retries until there is an answer, and tells whether it is this delivery's. */
  async wasKept(): Promise<boolean> {
    const { body = '' } = await this.clients.settle(this.instruction);
    return body.includes(`"${this.id}"`);
  }

  /** `kept` says whether it must have committed; without it, either is right. */
  async expectFate(kept: boolean | undefined, what = this.id): Promise<void> {
    const actual = await this.wasKept();
    assert.equal(actual, kept ?? actual, `${what}: it was ${actual ? 'kept' : 'lost'}.`);
  }

  private async sendInto<T>(
    trap: Trap,
    set: (trap: Trap) => Promise<T>,
    behaviour?: Behaviour,
  ): Promise<T> {
    await this.instance.ready;
    const own = { following: this.id, ...trap };
    const sprung = set(own);
    this.send(behaviour);
    const caught = await Promise.race([sprung, this.delivery.then(() => undefined)]);
    this.instance.tap.disarm(own.following);
    if (!caught) throw await this.missed();
    return caught;
  }

  private send(behaviour?: Behaviour): void {
    const { clients, instance, instruction, id } = this;
    this.delivery = clients.send(instance, instruction, { id, ...behaviour });
  }

  private async missed(): Promise<Missed> {
    return new Missed(`It ended early: ${(await this.finish()).body}`);
  }
}

/** Waits for all of them even if one fails, so that none runs on into the next fault. */
export async function allOf(steps: Promise<unknown>[]): Promise<void> {
  const results = await Promise.allSettled(steps);
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  if (errors.length > 0) throw errors.find((error) => !(error instanceof Missed)) ?? errors[0];
}

export async function untilStaged(
  stage: () => Promise<void>,
  onMiss?: (why: string) => void,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      return await stage();
    } catch (error) {
      if (!(error instanceof Missed) || tries === 20) throw error;
      onMiss?.(error.message);
      // After an outage, a pooler refuses at once for a second.
      await sleep(250);
    }
  }
}
