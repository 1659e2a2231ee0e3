import { Logger } from '@nestjs/common';
import { publisher, type IdempotencyEvents } from '../../core/idempotency.events.js';
import type { Handler } from '../worker/handler.registry.js';
import { mayBeRepeated, type EffectIds, type Finding, type Try } from './effect-machine.js';
import { withJitter } from './pauses.js';

type State = IdempotencyEvents['idempotency:outage']['state'];

const logger = new Logger('Idempotency');
const publish = publisher('idempotency:outage');

/** How many effects must fail, with no success since, before the provider counts as down. */
const MIN_FAILURES = 3;
const PROBES = 3;
const PROBE_EVERY = 1000;

const MESSAGES: Record<State, string> = {
  began: 'All tries are failing. A few go on, and do not count towards maxTries.',
  ended: 'The provider answers again.',
  expired: 'All tries have failed for longer than maxOutage, so they count towards maxTries again.',
};

/** Tells a destination that is down from effects that fail by themselves, by one worker's results. */
export class Outage {
  private state: State = 'ended';
  /** When the latest try that got an answer began, on the database's clock. */
  private answeredAt = 0;
  /** The effects that have failed since, with their entries' ids. */
  private readonly failed = new Map<string, string>();
  /** Those of them that were not failing already while others succeeded. */
  private readonly newlyFailed = new Set<string>();
  /** An effect that had failed has got an answer since the latest outage began. */
  private hasRecovered = false;
  private beganAt = 0;
  private triedAt = 0;
  /** The effect that was tried last. A log line gives its key, since a destination may be a secret. */
  private latest?: { key: string; hasDestination: boolean };

  /** `resetTries` is given the effects that used up tries before the outage was recognized. */
  constructor(
    private readonly handler: Handler,
    private readonly concurrency: number,
    private readonly resetTries: (effects: EffectIds[]) => void,
  ) {}

  get isOn(): boolean {
    return this.state === 'began';
  }

  /** Takes note of a try that has ended, and says whether it is not to count. */
  observe(tried: Try, finding: Finding, running: number): boolean {
    const { before, step, at } = tried;
    this.latest = { key: before.id, hasDestination: before.destination !== null };
    if (step === 'deliver' && (finding.state === 'confirmed' || finding.state === 'failed')) {
      this.answeredAt = Math.max(this.answeredAt, at);
      this.hasRecovered ||= before.failingSince !== null;
      this.become('ended');
      return false;
    }
    const { maxOutage, maxTries } = this.handler;
    if (maxOutage === 0 || maxTries === 1) return false;
    // The provider has named the time of the next try, which an outage must not bring forward.
    if (finding.retryAfter !== undefined) {
      this.failed.delete(before.id);
      return false;
    }

    // An effect that was being looked up as the outage began could not be reset then.
    if (this.isOn && step === 'lookup') this.resetTries([before]);
    const isRepeatable = mayBeRepeated(tried, finding, this.handler);
    if (this.state !== 'ended') return this.isOn && isRepeatable;
    if (isRepeatable) {
      this.failed.set(before.id, before.entryId);
      // Once the provider has proved to be the cause, tries that did not count say nothing against an effect.
      const since = this.hasRecovered && before.tries === 0 ? at : (before.failingSince ?? at);
      if (since > this.answeredAt) this.newlyFailed.add(before.id);
    }
    // A try that is still running may yet succeed, but it is not awaited while the backlog fails.
    const needed = Math.max(MIN_FAILURES, running > 0 ? this.concurrency + 1 : 0);
    if (this.newlyFailed.size < needed) return false;
    this.resetTries([...this.failed].map(([id, entryId]) => ({ id, entryId })));
    this.beganAt = this.triedAt = performance.now();
    this.hasRecovered = false;
    this.become('began');
    return isRepeatable;
  }

  /** How many tries may start now. */
  allowedTries(running: number): number {
    const now = performance.now();
    if (this.isOn && now - this.beganAt >= this.handler.maxOutage) this.become('expired');
    if (!this.isOn) return Infinity;
    const paused = now - this.triedAt;
    if (paused < PROBE_EVERY) return 0;
    if (running === 0) return PROBES;
    // Probes that hang are spread over their timeout, so that a slot is always about to be free.
    return paused >= this.handler.timeout / this.concurrency ? 1 : 0;
  }

  noteTry(): void {
    this.triedAt = performance.now();
  }

  untilProbe(): number {
    return PROBE_EVERY - ((performance.now() - this.triedAt) % PROBE_EVERY);
  }

  /** How long to put off an effect that may not be tried now. It grows with the outage. */
  pause(): number {
    const tenth = (performance.now() - this.beganAt) / 10;
    return withJitter(Math.max(2 * PROBE_EVERY, Math.min(tenth, this.handler.backoff.max)));
  }

  private become(state: State): void {
    this.failed.clear();
    this.newlyFailed.clear();
    if (state === this.state) return;
    this.state = state;
    const { name, authority } = this.handler;
    const { key, hasDestination } = this.latest ?? {};
    const subject = `Effects "${name}"${hasDestination ? ` for the destination of ${key}` : ''}`;
    logger[state === 'ended' ? 'log' : 'warn'](`${subject}: ${MESSAGES[state]}`);
    publish({ name, authority, state });
  }
}
