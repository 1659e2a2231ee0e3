import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../support/gates.js';
import type { Fleet } from './fleet.js';
import { type Delivery, isFinal } from './history.js';
import type { Instance } from './instance.js';
import { type Behaviour, type Instruction, isExternal } from './payments.js';
import { Seeded } from './seeded.js';
import { Staff } from './staff.js';
import { drawInstruction } from './traffic.js';

/** A key without an answer for this long is stuck. */
const PATIENCE = 90_000;
/** Milliseconds from one key to the next. */
const TRICKLE = 100;
/** A client whose pause between 409s has grown to this is waiting for a lease to run out. */
const BLOCKED = 80;

export interface Sending extends Behaviour {
  id?: string;
  /** Milliseconds after which the client hangs up. */
  patience?: number;
}

/** Clients that retry until they have an answer, and the history of all that they saw. */
export class Clients {
  readonly history: Delivery[] = [];
  readonly staff = new Staff();
  /** How many keys of the traffic have been settled. */
  settled = 0;
  /** Past this many keys the traffic only trickles, and leaves the machine to the faults. */
  quota = Infinity;
  private drawn = 0;
  private ids = 0;
  private stopping = false;
  private abandoned = false;
  private running: Promise<void>[] = [];
  /** The keys that are being retried, with or without a client that waits for them. */
  private readonly open = new Set<Promise<void>>();

  constructor(
    private readonly fleet: Fleet,
    private readonly seed: string | number,
  ) {}

  /** No id is the start of another, so the wire can be searched for one. */
  nextId(): string {
    return `d${this.ids++}-`;
  }

  /** An instruction under a new key, for a staged fault. */
  instruction(fields?: Partial<Instruction>): Instruction {
    const id = this.ids++;
    return {
      key: `staged-${id}`,
      order: `staged-order-${id}`,
      route: 'default',
      amount: 1,
      ...fields,
    };
  }

  async send(to: Instance, instruction: Instruction, sending: Sending = {}): Promise<Delivery> {
    const { id = this.nextId(), patience = PATIENCE, ...behaviour } = sending;
    const sent = Date.now();
    const answer = await to.request('POST', `/payments/${instruction.route}`, {
      headers: {
        'content-type': 'application/json',
        'idempotency-key': instruction.key,
        'x-delivery': id,
        'x-behaviour': JSON.stringify(behaviour),
      },
      body: JSON.stringify(instruction),
      patience,
    });
    const code = answer && JSON.parse(answer.body).code;
    const delivery = { id, instruction, sent, ended: Date.now(), ...answer, code };
    this.history.push(delivery);
    return delivery;
  }

  /** Sends it to one serving process after another. Resolves with the last delivery. */
  async settle(
    instruction: Instruction,
    {
      random = new Seeded(this.seed, instruction.key),
      among = this.fleet.instances,
      onBlocked = () => {},
    } = {},
  ): Promise<Delivery> {
    const deadline = performance.now() + PATIENCE;
    for (let pause = 5; ; pause = Math.min(pause * 2, 400)) {
      const delivery = await this.send(pick(among, random), instruction);
      if (isFinal(delivery) || this.abandoned || performance.now() > deadline) return delivery;
      if (delivery.status !== 409) await this.inquire(instruction, random);
      else if (pause >= BLOCKED) onBlocked();
      await sleep(pause + random.below(pause));
    }
  }

  start(clients: number): void {
    this.running = Array.from({ length: clients }, async () => {
      while (!this.stopping) {
        // A blocked key is retried on the side, so that a kill does not stop the traffic for a lease.
        const blocked = deferred();
        const driving = this.drive(this.drawn++, blocked.resolve);
        this.open.add(driving);
        await Promise.race([driving.then(() => this.open.delete(driving)), blocked.promise]);
        if (this.settled > this.quota) await sleep(clients * TRICKLE);
      }
    });
  }

  /** Resolves when the traffic has settled that many keys in all. */
  async reach(keys: number): Promise<void> {
    let moved = performance.now();
    for (let last = this.settled; last < keys; last = this.settled) {
      await sleep(20);
      if (this.settled > last) moved = performance.now();
      if (performance.now() - moved > PATIENCE) {
        throw new Error(`Traffic stands still: ${JSON.stringify(this.history.at(-1))}`);
      }
    }
  }

  /** First settles every key that has been sent. */
  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.running);
    await Promise.all(this.open);
  }

  /** Gives up on every key, once there is nothing left to answer. */
  abandon(): void {
    this.stopping = this.abandoned = true;
  }

  /** Sends every key once more. A record that was lost shows as a second effect. */
  async resendAll(clients = 32): Promise<void> {
    const queue = new Set(this.history.map(({ instruction }) => instruction)).values();
    const client = async () => {
      for (const instruction of queue) {
        if (instruction.route !== 'brief') await this.settle(instruction);
      }
    };
    await Promise.all(Array.from({ length: clients }, client));
  }

  private async drive(index: number, onBlocked: () => void): Promise<void> {
    const random = new Seeded(this.seed, 'key', index);
    const instruction = drawInstruction(index, random);
    const first = (sending: Sending) =>
      this.send(pick(this.fleet.instances, random), instruction, sending);

    if (random.percent(isExternal(instruction) ? 15 : 3)) await first({ fails: true });
    if (random.percent(2)) await first({ patience: 1 + random.below(20) });
    const rivals = random.percent(10) ? [instruction, instruction, instruction] : [instruction];
    if (instruction.order && random.percent(20)) {
      rivals.push({ ...instruction, key: `${instruction.key}-again` });
    }
    await Promise.all([
      ...rivals.map((rival, place) =>
        this.settle(rival, { random: new Seeded(this.seed, index, place), onBlocked }),
      ),
      this.review(instruction, new Seeded(this.seed, 'staff', index)),
    ]);
    if (instruction.route !== 'brief') this.settled++;
  }

  /** Now and then someone asks about a key, or dismisses it, whatever its deliveries are doing. */
  private async review(instruction: Instruction, random: Seeded): Promise<void> {
    if (!random.percent(isExternal(instruction) ? 30 : 3)) return;
    await sleep(random.below(20));
    await this.inquire(instruction, random);
    if (isExternal(instruction))
      await this.staff.dismiss(pick(this.fleet.instances, random), instruction);
  }

  private async inquire(instruction: Instruction, random: Seeded): Promise<void> {
    if (instruction.route === 'brief') return;
    await this.staff.inquire(pick(this.fleet.instances, random), instruction);
  }
}

function pick(instances: Instance[], random: Seeded): Instance {
  const serving = instances.filter((instance) => instance.serving);
  return random.pick(serving.length > 0 ? serving : instances);
}
