import { Logger } from '@nestjs/common';
import { SilentDatabaseError } from '../storage/background-queries.js';
import type { Handler } from './handler.registry.js';

export interface WorkerSettings {
  readonly concurrency: number;
  readonly interval: number;
}

/** A loop that works for one handler: when it is woken, and otherwise at each interval. */
export abstract class Worker {
  protected readonly logger = new Logger('Idempotency');
  /** When `stop()` was first called, by `performance.now()`. */
  protected stoppedAt?: number;
  private mayHaveDue = true;
  private nextTurn = Infinity;
  private woken = false;
  private wakeUp?: () => void;
  private running?: Promise<void>;

  constructor(
    protected readonly handler: Handler,
    protected readonly settings: WorkerSettings,
  ) {}

  /** Whether it has work that shutdown must wait for. */
  protected abstract get isBusy(): boolean;

  start(): this {
    this.running = this.run();
    return this;
  }

  /** Says that something has just become due. */
  notify(): void {
    this.mayHaveDue = true;
    this.wake();
  }

  /** Leases no more, and waits until the work in flight has ended or timed out. */
  async stop(): Promise<void> {
    this.stoppedAt ??= performance.now();
    this.wake();
    await this.running;
  }

  protected abstract turn(): Promise<void>;

  /** Leases up to `limit`. An idle worker asks `hasDue` first, which needs no transaction. */
  protected async take<T>(
    limit: number,
    hasDue: () => Promise<boolean>,
    lease: () => Promise<T[]>,
  ): Promise<T[]> {
    if (this.stoppedAt !== undefined || limit <= 0) return [];
    if (!this.mayHaveDue && !(await hasDue())) return [];
    this.mayHaveDue = false;
    const leases = await lease();
    this.mayHaveDue ||= leases.length === limit;
    return leases;
  }

  protected wake(): void {
    this.woken = true;
    this.wakeUp?.();
  }

  /** Brings the next turn forward, if it would come later than that. */
  protected wakeIn(milliseconds: number): void {
    this.nextTurn = Math.min(this.nextTurn, performance.now() + milliseconds + 1);
  }

  protected warnOfDatabase(error: unknown): void {
    this.logger.warn(
      `Effects "${this.handler.name}" wait for the database: ${(error as Error).message}`,
    );
  }

  private get isDone(): boolean {
    return this.stoppedAt !== undefined && !this.isBusy;
  }

  private async run(): Promise<void> {
    while (!this.isDone) {
      this.woken = false;
      if (performance.now() >= this.nextTurn) this.nextTurn = Infinity;
      try {
        await this.turn();
      } catch (error) {
        this.warnOfDatabase(error);
        // The wait for a silent connection was pause enough, and the next one may be sound.
        this.woken = error instanceof SilentDatabaseError;
      }
      if (!this.isDone) await this.waitForWork();
    }
  }

  /** Always yields to the event loop: on SQLite a backlog would otherwise shut requests out. */
  private waitForWork(): Promise<void> {
    return new Promise((resolve) => {
      if (this.woken) return void setImmediate(resolve);
      const delay = Math.min(this.settings.interval, this.nextTurn - performance.now());
      const timer = setTimeout(resolve, Math.max(0, Math.ceil(delay)));
      this.wakeUp = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
