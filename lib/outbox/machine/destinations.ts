import type { Handler } from '../worker/handler.registry.js';
import type { EffectIds, Finding, Try } from './effect-machine.js';
import { Outage } from './outage.js';

/** How many tries of one name a process runs at once, over all destinations. */
const MAX_RUNNING = 1024;
/** Beyond this, the idle destinations that were used least recently are forgotten. */
const MAX_REMEMBERED = 20_000;

/** `null` stands for the effects that have no destination. */
export type DestinationId = string | null;

/** What one worker knows of one destination. */
interface Destination {
  running: number;
  readonly outage: Outage;
}

/** Keeps the concurrency and the outages of one handler, for each destination. */
export class Destinations {
  private readonly known = new Map<DestinationId, Destination>();
  private readonly busy = new Set<DestinationId>();
  private running = 0;

  constructor(
    private readonly handler: Handler,
    private readonly concurrency: number,
    private readonly resetTries: (effects: EffectIds[]) => void,
  ) {}

  /** How many more tries may start, over all destinations. */
  get capacity(): number {
    return Math.max(MAX_RUNNING, this.concurrency) - this.running;
  }

  /** Those that run as many tries as they may. It looks at no idle destination. */
  get full(): DestinationId[] {
    return [...this.busy].filter((id) => this.freeSlots(id) <= 0);
  }

  /** How many more tries may start for one destination. */
  capacityOf(id: DestinationId): number {
    const destination = this.known.get(id);
    const allowed = destination?.outage.allowedTries(destination.running) ?? Infinity;
    return Math.min(this.freeSlots(id), allowed);
  }

  /** Its outage, while that lasts. */
  outageOf(id: DestinationId): Outage | undefined {
    const outage = this.known.get(id)?.outage;
    return outage?.isOn ? outage : undefined;
  }

  begin(id: DestinationId): void {
    const destination = this.known.get(id) ?? {
      running: 0,
      outage: new Outage(this.handler, this.concurrency, this.resetTries),
    };
    // A map keeps its order of insertion, so the least recently used come first.
    this.known.delete(id);
    this.known.set(id, destination);
    this.busy.add(id);
    destination.running++;
    destination.outage.noteTry();
    this.running++;
    this.forgetOldest();
  }

  /** Says whether the try failed in an outage, and so does not count. */
  end(tried: Try, finding: Finding): boolean {
    const id = tried.before.destination;
    const destination = this.known.get(id) as Destination;
    this.running--;
    if (--destination.running === 0) this.busy.delete(id);
    return destination.outage.observe(tried, finding, destination.running);
  }

  /** The second half of all slots is for destinations that have none, so those that hang leave room. */
  private freeSlots(id: DestinationId): number {
    const limit = id !== null && this.running >= MAX_RUNNING / 2 ? 1 : this.concurrency;
    return limit - (this.known.get(id)?.running ?? 0);
  }

  private forgetOldest(): void {
    if (this.known.size <= MAX_REMEMBERED) return;
    for (const id of this.known.keys()) {
      if (!this.busy.has(id)) this.known.delete(id);
      if (this.known.size <= MAX_REMEMBERED / 2) return;
    }
  }
}
