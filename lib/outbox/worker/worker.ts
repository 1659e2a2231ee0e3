import { Logger } from '@nestjs/common';
import { SilentDatabaseError } from '../../core/database/background-queries.js';
import { detached } from '../../core/dialects/detached.js';
import { publisher } from '../../core/idempotency.events.js';
import { Destinations } from '../machine/destinations.js';
import { planCall, planRecheck, timeAllowed, type Finding } from '../machine/effect-machine.js';
import type { EffectLeases, Lease } from '../storage/effect-leases.js';
import type { EffectResults, SavedTry } from '../storage/effect-results.js';
import type { EffectSender } from './effect-sender.js';
import type { Handler } from './handler.registry.js';
import { FixedQueue, SendQueue, type Queue } from './queues.js';
import { ResultSaver } from './result-saver.js';
import type { SettledCalls } from './settled-calls.js';

const publish = publisher('idempotency:effect');

/** Later lookups are not urgent, and a provider's search often has a low rate limit. */
const MAX_RECHECKS = 2;
/** Effects that commit in quick succession are leased together, at the price of this delay. */
const GATHER_FOR = 50;
const SAVE_AGAIN_AFTER = 1000;

export interface WorkerSettings {
  readonly concurrency: number;
  /** How many `settled` calls run at once. */
  readonly callConcurrency: number;
  readonly interval: number;
}

export interface WorkerServices {
  readonly leases: EffectLeases;
  readonly results: EffectResults;
  readonly sender: EffectSender;
  readonly calls: SettledCalls;
}

/**
 * Does all of one handler's work: it leases the effects that are due, takes each one's step, and
 * has the results saved. It looks for work when it is told of some, and otherwise at each interval.
 */
export class Worker {
  private readonly logger = new Logger('Idempotency');
  private readonly saver: ResultSaver;
  private readonly queues: { send: Queue; settled: Queue; recheck?: Queue };
  /** The queues that are known to have work, and those that are to be asked. */
  private readonly due = new Map<Queue, 'yes' | 'maybe'>();
  private readonly tries = new Set<Promise<void>>();
  /** The queues that were notified within `GATHER_FOR`, and whether they have been again since. */
  private readonly gathering = new Map<Queue, boolean>();
  private nextPollAt = 0;
  private isStopping = false;
  private isWoken = false;
  private endWait?: () => void;
  private running?: Promise<void>;

  constructor(
    private readonly handler: Handler,
    private readonly settings: WorkerSettings,
    private readonly services: WorkerServices,
  ) {
    const { name, provider } = handler;
    const { leases, results } = services;
    const { concurrency, callConcurrency, interval } = settings;
    this.saver = new ResultSaver(results, {
      handler,
      retryPause: Math.min(SAVE_AGAIN_AFTER, interval),
      onSaved: (saved) => this.onSaved(saved),
      onError: (error) => this.warnOfDatabase(error),
      checkDatabase: () => leases.hasDue(name, 'dueAt'),
    });
    const destinations = new Destinations(handler, concurrency, (effects) =>
      this.saver.resetTries(effects),
    );
    this.queues = {
      send: new SendQueue(handler, destinations, leases, interval),
      settled: new FixedQueue('settledCallDueAt', callConcurrency, name, leases, (...due) =>
        planCall(handler, ...due),
      ),
    };
    if (!provider.lookup) return;
    this.queues.recheck = new FixedQueue('lookupDueAt', MAX_RECHECKS, name, leases, (effect, at) =>
      planRecheck(handler, effect, at),
    );
  }

  start(): void {
    this.running = detached(() => this.run());
  }

  /** Says that a send or a `settled` call has just become due. */
  notify(kind: 'send' | 'settled'): void {
    const queue = this.queues[kind];
    const isGathering = this.gathering.has(queue);
    this.gathering.set(queue, isGathering);
    if (isGathering) return;
    this.markDue(queue);
    const endGathering = (): void => {
      const hasMore = this.gathering.get(queue);
      this.gathering.delete(queue);
      if (hasMore) this.notify(kind);
    };
    detached(() => setTimeout(endGathering, GATHER_FOR).unref());
  }

  /** Leases no more, and waits until its tries have ended or timed out, and are saved. */
  async stop(): Promise<void> {
    this.isStopping = true;
    this.saver.beginShutdown();
    this.wake();
    await this.running;
    await Promise.all(this.tries);
    await this.saver.done();
  }

  private async run(): Promise<void> {
    while (!this.isStopping) {
      this.isWoken = false;
      try {
        await this.takeWork();
      } catch (error) {
        this.warnOfDatabase(error);
        // The wait for a silent connection was pause enough, and the next one may be sound.
        this.isWoken = error instanceof SilentDatabaseError;
        if (this.isWoken) this.nextPollAt = 0;
      }
      if (!this.isStopping) await this.waitForWork();
    }
  }

  private async takeWork(): Promise<void> {
    const queues = Object.values(this.queues);
    if (performance.now() >= this.nextPollAt) {
      this.nextPollAt = performance.now() + this.settings.interval;
      for (const queue of queues) if (!this.due.has(queue)) this.due.set(queue, 'maybe');
    }
    for (const queue of queues) {
      if (this.due.has(queue) && !this.saver.isFull) await this.takeFrom(queue);
    }
  }

  private async takeFrom(queue: Queue): Promise<void> {
    const isKnown = this.due.get(queue) === 'yes';
    this.due.delete(queue);
    if (!isKnown && !(await this.services.leases.hasDue(this.handler.name, queue.column))) return;
    if (this.isStopping) return;

    const { leases, more, askIn } = await queue.take(this.saver.failedIds);
    if (more) this.due.set(queue, 'yes');
    if (more === 'now') this.wake();
    if (askIn !== undefined) this.pollIn(askIn);
    for (const lease of leases) {
      const running: Promise<void> = this.takeStep(lease).then((finding) => {
        const isInOutage = queue.end(lease, finding);
        if (finding) this.saver.add({ lease, finding, isInOutage });
        this.tries.delete(running);
        this.wake();
      });
      this.tries.add(running);
    }
  }

  /** It never rejects. `undefined` means that there is nothing to save. */
  private async takeStep(lease: Lease): Promise<Finding | undefined> {
    const { handler } = this;
    const { sender, calls } = this.services;
    const { before, step, startedAt } = lease;
    if (step === 'wait-for-person' || step === 'stop-calling') return { state: 'unknown' };
    if (step === 'settled') return calls.make(handler, lease);

    const timeLeft = timeAllowed(lease, handler) - (performance.now() - startedAt);
    if (step !== 'recheck') return sender.send(step, before, handler, timeLeft);
    const finding = await sender.send('lookup', before, handler, timeLeft);
    return finding.state === 'unknown' ? undefined : finding;
  }

  private onSaved(saved: readonly SavedTry[]): void {
    for (const { event, dueIn, owesCall, releasesNext } of saved) {
      if (releasesNext) this.markDue(this.queues.send);
      if (owesCall && dueIn === 0) this.markDue(this.queues.settled);
      else if (dueIn !== undefined) this.pollIn(dueIn);
      if (!event) continue;
      if (event.needsPerson) {
        const subject = owesCall
          ? `settled() of an effect "${event.name}" keeps failing`
          : `An effect "${event.name}" is ${event.state}`;
        this.logger.warn(`${subject}, and waits for a person.`);
      }
      publish(event);
    }
    this.wake();
  }

  private warnOfDatabase(error: unknown): void {
    this.logger.warn(
      `Effects "${this.handler.name}" wait for the database: ${(error as Error).message}`,
    );
  }

  /** Brings the next poll forward, if it would come later than that. */
  private pollIn(milliseconds: number): void {
    this.nextPollAt = Math.min(this.nextPollAt, performance.now() + milliseconds + 1);
  }

  private markDue(queue: Queue): void {
    this.due.set(queue, 'yes');
    this.wake();
  }

  private wake(): void {
    this.isWoken = true;
    if (this.endWait) detached(this.endWait);
  }

  /** Always yields to the event loop: on SQLite a backlog would otherwise shut requests out. */
  private waitForWork(): Promise<void> {
    return new Promise((resolve) => {
      if (this.isWoken) return void setImmediate(resolve);
      const timer = setTimeout(
        resolve,
        Math.ceil(Math.max(0, this.nextPollAt - performance.now())),
      );
      this.endWait = () => {
        this.endWait = undefined;
        clearTimeout(timer);
        setImmediate(resolve);
      };
    });
  }
}
