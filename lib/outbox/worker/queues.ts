import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import type { DestinationId, Destinations } from '../machine/destinations.js';
import { nextStep, onLease, type Finding, type Plan } from '../machine/effect-machine.js';
import type { DueColumn, EffectLeases, Lease } from '../storage/effect-leases.js';
import type { Handler } from './handler.registry.js';

/** How many due effects are read at once where only some of them can be tried. */
const BATCH = 100;
const MAX_SKIPPED_DESTINATIONS = 500;

export interface Taken {
  readonly leases: readonly Lease[];
  /** `now`: more can be taken at once. `later`: more may be taken when a try has ended. */
  readonly more?: 'now' | 'later';
  /** Milliseconds until it should be asked again. */
  readonly askIn?: number;
}

/** One kind of a handler's work. Each has slots of its own, so sends that hang hold up no other. */
export interface Queue {
  readonly column: DueColumn;
  /** Leases as many due effects as it has slots for. */
  take(exceptIds: readonly string[]): Promise<Taken>;
  /** Frees a slot, and says whether the try failed in an outage. */
  end(lease: Lease, finding: Finding | undefined): boolean;
}

/** For `settled` calls and later lookups, which have a fixed number of slots. */
export class FixedQueue implements Queue {
  constructor(
    readonly column: DueColumn,
    private freeSlots: number,
    private readonly name: string,
    private readonly storage: EffectLeases,
    private readonly plan: (effect: IdempotencyEffect, at: number, token: string) => Plan,
  ) {}

  async take(exceptIds: readonly string[]): Promise<Taken> {
    const { name, column, plan, freeSlots: limit } = this;
    if (limit === 0) return { leases: [], more: 'later' };
    const { leases, found } = await this.storage.lease({ name, column, limit, exceptIds, plan });
    this.freeSlots -= leases.length;
    return { leases, more: found === limit ? 'now' : undefined };
  }

  end(): boolean {
    this.freeSlots++;
    return false;
  }
}

/**
 * For sends, which have slots for each destination. One query reads the due effects of all, so the
 * cost does not grow with their number. It leaves out the destinations that have no free slot, and
 * the effects of one that is down are put off.
 */
export class SendQueue implements Queue {
  readonly column = 'dueAt';
  private hasDestinations = false;
  private askedForDestinationsAt = -Infinity;
  private hasFoundBlocked = false;
  /** Those with more due than they could take. The next query looks behind their backlogs. */
  private readonly skipped = new Set<DestinationId>();

  constructor(
    private readonly handler: Handler,
    private readonly destinations: Destinations,
    private readonly storage: EffectLeases,
    private readonly interval: number,
  ) {}

  async take(exceptIds: readonly string[]): Promise<Taken> {
    const { handler, destinations, skipped, column } = this;
    const limit = await this.limit();
    if (limit <= 0) return { leases: [], more: 'later', askIn: this.untilProbe() };

    const except = new Set([...destinations.full, ...skipped]);
    if (destinations.capacityOf(null) <= 0) except.add(null);
    const capacities = new Map<DestinationId, number>();
    const overfull = new Set<DestinationId>();
    let planned = 0;
    const plan = (before: IdempotencyEffect, at: number, token: string): Plan | undefined => {
      const id = before.destination;
      planned++;
      this.hasDestinations ||= id !== null;
      const capacity = capacities.get(id) ?? destinations.capacityOf(id);
      capacities.set(id, capacity - 1);
      if (capacity > 0) {
        const step = nextStep(before, handler, at);
        return { step, changes: onLease({ before, step, at }, handler, token) };
      }
      const outage = id === null ? undefined : destinations.outageOf(id);
      if (outage) return { changes: { token: null, dueAt: at + outage.pause() } };
      overfull.add(id);
      return undefined;
    };
    const request = { name: handler.name, column, limit, exceptIds, plan } as const;
    const { leases, found } = await this.storage.lease({
      ...request,
      exceptDestinations: [...except],
    });
    for (const { before } of leases) destinations.begin(before.destination);
    this.hasFoundBlocked = planned < found;

    const hasSkipped = skipped.size > 0;
    const looksBehind = found === limit && overfull.size > 0 && this.hasDestinations;
    if (looksBehind && skipped.size < MAX_SKIPPED_DESTINATIONS) {
      for (const id of overfull) skipped.add(id);
    } else {
      skipped.clear();
    }
    const hasLeftSome = except.size + overfull.size > 0;
    const more = found === limit || hasSkipped ? 'now' : hasLeftSome ? 'later' : undefined;
    return { leases, more, askIn: this.untilProbe() };
  }

  end(lease: Lease, finding: Finding): boolean {
    return this.destinations.end(lease, finding);
  }

  /** Without destinations, it reads only what it can send. */
  private async limit(): Promise<number> {
    const { destinations } = this;
    const capacity = destinations.capacityOf(null);
    const mayAsk = performance.now() - this.askedForDestinationsAt >= this.interval;
    if (capacity <= 0 && !this.hasDestinations && mayAsk) {
      this.hasDestinations = await this.storage.hasDestinations(this.handler.name);
      this.askedForDestinationsAt = performance.now();
    }
    if (this.hasDestinations) return Math.min(BATCH, destinations.capacity);
    return this.hasFoundBlocked && capacity > 0 ? Math.max(BATCH, capacity) : capacity;
  }

  private untilProbe(): number | undefined {
    return this.destinations.outageOf(null)?.untilProbe();
  }
}
