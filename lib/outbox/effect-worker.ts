import { Logger } from '@nestjs/common';
import { publisher } from '../idempotency.events.js';
import type { EffectSender } from './effect-sender.js';
import { timeAllowed, type Finding } from './effect-machine.js';
import type { Lease, EffectRepository, FinishedTry } from './effect.repository.js';
import type { Handler } from './handler.registry.js';

const publish = publisher('idempotency:effect');

/** How often a batch may fail, outside an outage, before its results are saved one by one. */
const MAX_FAILED_SAVES = 3;

export interface WorkerSettings {
  readonly concurrency: number;
  readonly interval: number;
}

/**
 * Dispatches one handler's effects, so that a failing provider fills no slots but its own. It uses
 * one connection at a time, and saves together whatever finished while it was at the database.
 */
export class EffectWorker {
  private readonly logger = new Logger('Idempotency');
  private readonly results: FinishedTry[] = [];
  /** How many effects are leased and not yet saved. */
  private leased = 0;
  private failedSaves = 0;
  private mayHaveDue = true;
  private nextRetry = Infinity;
  private stopping = false;
  private woken = false;
  private wakeUp?: () => void;
  private readonly running: Promise<void>;

  constructor(
    private readonly handler: Handler,
    private readonly settings: WorkerSettings,
    private readonly effects: EffectRepository,
    private readonly sender: EffectSender,
  ) {
    this.running = this.run();
  }

  /** Says that an effect has just become due. */
  notify(): void {
    this.mayHaveDue = true;
    this.wake();
  }

  /** Leases no more, and waits until the tries in flight are saved or have timed out. */
  stop(): Promise<void> {
    this.stopping = true;
    this.wake();
    return this.running;
  }

  private async run(): Promise<void> {
    while (!this.stopping || this.leased > 0) {
      this.woken = false;
      try {
        await this.save();
        await this.startTries();
      } catch (error) {
        this.logger.warn(
          `Effects "${this.handler.name}" wait for the database: ${(error as Error).message}`,
        );
        // An effect whose result is not saved stays `unknown`, and another worker will take it over.
        if (this.stopping) this.dropResults(this.results.length);
        this.woken = false;
      }
      if (!this.stopping || this.leased > 0) await this.waitForWork();
    }
  }

  private async save(): Promise<void> {
    if (this.results.length === 0) return;
    try {
      await this.saveFirst(this.results.length);
    } catch (error) {
      // In an outage this rejects too, so the failure is not counted and the results are kept.
      await this.effects.hasDue(this.handler);
      if (++this.failedSaves < MAX_FAILED_SAVES) throw error;
      await this.saveSingly();
    }
    this.failedSaves = 0;
  }

  /** A result that can never be stored, such as for its reference, must not stop the worker. */
  private async saveSingly(): Promise<void> {
    for (let left = this.results.length; left > 0; left--) {
      await this.saveFirst(1).catch(async (error: Error) => {
        await this.effects.hasDue(this.handler);
        this.dropResults(1);
        this.logger.error(
          `The database refuses the result of an effect "${this.handler.name}", which stays ` +
            `unknown: ${error.message}`,
        );
      });
    }
  }

  private dropResults(count: number): void {
    this.leased -= this.results.splice(0, count).length;
  }

  private async saveFirst(count: number): Promise<void> {
    const saved = await this.effects.save(this.handler, this.results.slice(0, count));
    this.dropResults(count);
    for (const { event, dueIn = Infinity } of saved) {
      this.nextRetry = Math.min(this.nextRetry, performance.now() + dueIn + 1);
      if (event.needsPerson)
        this.logger.warn(`An effect "${event.name}" is ${event.state}, and waits for a person.`);
      publish(event);
    }
  }

  private async startTries(): Promise<void> {
    if (performance.now() >= this.nextRetry) this.nextRetry = Infinity;
    const free = this.settings.concurrency - this.leased;
    if (this.stopping || free === 0) return;
    if (!this.mayHaveDue && !(await this.effects.hasDue(this.handler))) return;

    this.mayHaveDue = false;
    const leases = await this.effects.lease(this.handler, free);
    this.mayHaveDue ||= leases.length === free;
    this.leased += leases.length;
    for (const lease of leases) {
      void this.runTry(lease).then((finding) => {
        this.results.push({ lease, finding });
        this.wake();
      });
    }
  }

  private runTry(lease: Lease): Promise<Finding> {
    if (lease.step === 'wait-for-person') return Promise.resolve({ state: 'unknown' });
    const timeLeft = timeAllowed(lease, this.handler) - (performance.now() - lease.startedAt);
    return this.sender.send(lease.step, lease.before, this.handler, timeLeft);
  }

  private wake(): void {
    this.woken = true;
    this.wakeUp?.();
  }

  /** Always yields to the event loop: on SQLite a backlog would otherwise shut requests out. */
  private waitForWork(): Promise<void> {
    return new Promise((resolve) => {
      if (this.woken) return void setImmediate(resolve);
      const untilRetry = this.nextRetry - performance.now();
      const delay = untilRetry > 0 ? Math.min(this.settings.interval, untilRetry) : 0;
      this.nextRetry = untilRetry > 0 ? this.nextRetry : Infinity;
      const timer = setTimeout(resolve, delay);
      this.wakeUp = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
