import { Logger } from '@nestjs/common';
import { publisher, type IdempotencyEvents } from '../idempotency.events.js';
import { mayBeRepeated, type EffectIds, type Finding, type Try } from './effect-machine.js';
import type { Handler } from './handler.registry.js';

type State = IdempotencyEvents['idempotency:outage']['state'];

const publish = publisher('idempotency:outage');

/** How many effects must fail, with no success since, before the provider counts as down. */
const MIN_WITNESSES = 3;
const PROBES = 3;
const PROBE_EVERY = 1000;

const MESSAGES: Record<State, string> = {
  began: 'All tries are failing. A few go on, and do not count towards maxTries.',
  ended: 'The provider answers again.',
  expired: 'All tries have failed for longer than maxOutage, so they count towards maxTries again.',
};

/** Tells a provider that is down from effects that fail by themselves, by one worker's results. */
export class Outage {
  private readonly logger = new Logger('Idempotency');
  private state: State = 'ended';
  /** When the latest try that got an answer began, on the database's clock. */
  private answeredAt = 0;
  /** The effects that have failed since, with their entries' ids. */
  private readonly failed = new Map<string, string>();
  /** Those of them that were not failing already while others succeeded. */
  private readonly witnesses = new Set<string>();
  /** An effect that had failed has got an answer since the latest outage began. */
  private hasRecovered = false;
  private owedRefund: EffectIds[] = [];
  private beganAt = 0;
  private triedAt = 0;

  constructor(
    private readonly handler: Handler,
    private readonly concurrency: number,
  ) {}

  get isOn(): boolean {
    return this.state === 'began';
  }

  /** Takes note of a try that has ended, and says whether it is not to count. */
  observe(tried: Try, finding: Finding, inFlight: number): boolean {
    const { before, step, at } = tried;
    if (step === 'deliver' && (finding.state === 'confirmed' || finding.state === 'failed')) {
      this.answeredAt = Math.max(this.answeredAt, at);
      this.hasRecovered ||= before.failingSince !== null;
      this.become('ended');
      return false;
    }
    const { maxOutage, maxTries } = this.handler;
    if (maxOutage === 0 || maxTries === 1) return false;

    const isRepeatable = mayBeRepeated(tried, finding, this.handler);
    if (this.state !== 'ended') return this.isOn && isRepeatable;
    if (isRepeatable) {
      this.failed.set(before.id, before.entryId);
      // Once the provider has proved to be the cause, tries that did not count say nothing against an effect.
      const since = this.hasRecovered && before.tries === 0 ? at : (before.failingSince ?? at);
      if (since > this.answeredAt) this.witnesses.add(before.id);
    }
    // A try that is still in flight may yet succeed, but it is not awaited while the backlog fails.
    const needed = Math.max(MIN_WITNESSES, inFlight > 0 ? this.concurrency + 1 : 0);
    if (this.witnesses.size < needed) return false;
    this.owedRefund.push(...[...this.failed].map(([id, entryId]) => ({ id, entryId })));
    this.beganAt = this.triedAt = performance.now();
    this.hasRecovered = false;
    this.become('began');
    return isRepeatable;
  }

  /** Has `giveBack` return the tries that were used up before the outage was recognized. */
  async refund(giveBack: (effects: EffectIds[]) => Promise<unknown>): Promise<void> {
    const owed = [...this.owedRefund];
    if (owed.length === 0) return;
    await giveBack(owed);
    this.owedRefund = this.owedRefund.slice(owed.length);
  }

  /** How many tries may start now. */
  allowedTries(inFlight: number): number {
    const now = performance.now();
    if (this.isOn && now - this.beganAt >= this.handler.maxOutage) this.become('expired');
    if (!this.isOn) return Infinity;
    const paused = now - this.triedAt;
    if (paused < PROBE_EVERY) return 0;
    if (inFlight === 0) return PROBES;
    // Probes that hang are spread over their timeout, so that a slot is always about to be free.
    return paused >= this.handler.timeout / this.concurrency ? 1 : 0;
  }

  noteTries(): void {
    this.triedAt = performance.now();
  }

  untilProbe(): number {
    return PROBE_EVERY - ((performance.now() - this.triedAt) % PROBE_EVERY);
  }

  private become(state: State): void {
    this.failed.clear();
    this.witnesses.clear();
    if (state === this.state) return;
    this.state = state;
    const { name, authority } = this.handler;
    this.logger[state === 'ended' ? 'log' : 'warn'](`Effects "${name}": ${MESSAGES[state]}`);
    publish({ name, authority, state });
  }
}
