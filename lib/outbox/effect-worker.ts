import { publisher } from '../idempotency.events.js';
import { SilentDatabaseError } from '../storage/background-queries.js';
import { timeAllowed, type Finding } from './effect-machine.js';
import type { EffectSender } from './effect-sender.js';
import type { EffectRepository, FinishedTry, Lease } from './effect.repository.js';
import type { Handler } from './handler.registry.js';
import { Outage } from './outage.js';
import { Worker, type WorkerSettings } from './worker.js';

const publish = publisher('idempotency:effect');

/** With this many results that it cannot save, a worker sends nothing more. */
const MAX_UNSAVED = 100;
const SAVE_AGAIN_AFTER = 1000;
/** How long shutdown waits for the database to take a result. */
const SAVE_GRACE = 5000;
/** How often the database refuses one result before that is logged as an error. */
const REPORT_AT = 3;

interface Result extends FinishedTry {
  /** By `performance.now()`. */
  readonly finishedAt: number;
  refusals: number;
}

/**
 * Sends one handler's effects, so that a failing provider fills no slots but its own. It uses one
 * connection at a time, and saves together whatever finished while it was at the database.
 */
export class EffectWorker extends Worker {
  private readonly outage: Outage;
  private readonly finished: Result[] = [];
  /** Results whose batch failed. Each is a provider's answer, so it is kept until it is saved. */
  private unsaved: Result[] = [];
  private saveAgainAt = 0;
  private inFlight = 0;

  constructor(
    handler: Handler,
    settings: WorkerSettings,
    private readonly effects: EffectRepository,
    private readonly sender: EffectSender,
    private readonly onCallOwed: () => void,
  ) {
    super(handler, settings);
    this.outage = new Outage(handler, settings.concurrency);
  }

  protected get isBusy(): boolean {
    return this.inFlight + this.finished.length + this.unsaved.length > 0;
  }

  protected async turn(): Promise<void> {
    this.abandonAtShutdown();
    try {
      await this.saveFinished();
      await this.saveUnsaved();
    } finally {
      if (this.unsaved.length > 0) this.wakeIn(SAVE_AGAIN_AFTER);
    }
    // An effect whose result is not saved is still leased, and would miss its refund.
    if (this.finished.length === 0)
      await this.outage.refund((effects) => this.effects.refund(this.handler, effects));
    await this.startTries();
  }

  private async saveFinished(): Promise<void> {
    const batch = this.finished.splice(0);
    if (batch.length === 0) return;
    try {
      await this.save(batch);
    } catch (error) {
      this.unsaved.push(...batch);
      throw error;
    }
  }

  /** One by one and in rotation, so that a result which can never be stored holds up no other. */
  private async saveUnsaved(): Promise<void> {
    if (performance.now() < this.saveAgainAt) return;
    for (let result; (result = this.unsaved.shift());) {
      try {
        await this.save([result]);
      } catch (error) {
        this.unsaved.push(result);
        this.saveAgainAt = performance.now() + Math.min(SAVE_AGAIN_AFTER, this.settings.interval);
        if (error instanceof SilentDatabaseError) throw error;
        return this.noteRefusal(result, error as Error);
      }
    }
  }

  private async noteRefusal(result: Result, { message }: Error): Promise<void> {
    // If the whole database is down this rejects too, and the result is not to blame.
    await this.effects.hasDue(this.handler.name, 'dueAt');
    if (++result.refusals !== REPORT_AT) return;
    this.logger.error(
      `The database refuses the result of effect "${this.handler.name}" with key ` +
        `${result.lease.before.id}, which stays unknown until it is saved: ${message}`,
    );
  }

  /** An effect whose result is lost stays `unknown`, and another worker takes it over. */
  private abandonAtShutdown(): void {
    const { stoppedAt = Infinity } = this;
    const deadline = performance.now() - SAVE_GRACE;
    this.unsaved = this.unsaved.filter(
      ({ finishedAt }) => Math.max(finishedAt, stoppedAt) > deadline,
    );
  }

  private async save(results: readonly FinishedTry[]): Promise<void> {
    for (const { event, dueIn, owesCall } of await this.effects.save(this.handler, results)) {
      if (owesCall) this.onCallOwed();
      else if (dueIn !== undefined) this.wakeIn(dueIn);
      if (event.needsPerson)
        this.logger.warn(`An effect "${event.name}" is ${event.state}, and waits for a person.`);
      publish(event);
    }
  }

  private async startTries(): Promise<void> {
    const { handler, effects, outage, unsaved } = this;
    if (unsaved.length >= MAX_UNSAVED) return;
    const free = this.settings.concurrency - this.inFlight - this.finished.length;
    const limit = Math.min(free, outage.allowedTries(this.inFlight));
    const except = unsaved.map(({ lease }) => lease.before.id);
    const leases = await this.take(
      limit,
      () => effects.hasDue(handler.name, 'dueAt'),
      () => effects.lease(handler, limit, except),
    );
    if (leases.length > 0) outage.noteTries();
    if (outage.isOn) this.wakeIn(outage.untilProbe());

    this.inFlight += leases.length;
    for (const lease of leases) {
      void this.runTry(lease).then((finding) => {
        const isExcused = outage.observe(lease, finding, --this.inFlight);
        this.finished.push({
          lease,
          finding,
          isExcused,
          finishedAt: performance.now(),
          refusals: 0,
        });
        this.wake();
      });
    }
  }

  private runTry(lease: Lease): Promise<Finding> {
    if (lease.step === 'wait-for-person') return Promise.resolve({ state: 'unknown' });
    const timeLeft = timeAllowed(lease, this.handler) - (performance.now() - lease.startedAt);
    return this.sender.send(lease.step, lease.before, this.handler, timeLeft);
  }
}
