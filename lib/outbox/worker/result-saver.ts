import { Logger } from '@nestjs/common';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { SilentDatabaseError } from '../../core/database/background-queries.js';
import type { EffectIds } from '../machine/effect-machine.js';
import type { EffectResults, FinishedTry, SavedTry } from '../storage/effect-results.js';
import type { Handler } from './handler.registry.js';

const BATCH = 200;
/** With this many results that are not saved, a worker sends nothing more. */
const MAX_UNSAVED = 200;
/** A save costs much the same for one result as for many, so saves begin at least this far apart. */
const SAVE_EVERY = 20;
/** How long shutdown waits for the database to take a result. */
const SAVE_GRACE = 5000;
/** How often the database refuses one result before that is logged as an error. */
const REPORT_AT = 3;

interface Result extends FinishedTry {
  /** By `performance.now()`. */
  readonly finishedAt: number;
  refusals: number;
}

export interface SaverOwner {
  readonly handler: Handler;
  /** The pause before a result that could not be saved is tried again. */
  readonly retryPause: number;
  onSaved(saved: readonly SavedTry[]): void;
  onError(error: unknown): void;
  /** Rejects if the whole database is down. */
  checkDatabase(): Promise<unknown>;
}

/**
 * Saves a worker's results on one connection: together, whatever finished while it was at the
 * database. Each is a provider's answer, so it is kept for as long as it cannot be saved.
 */
export class ResultSaver {
  private readonly logger = new Logger('Idempotency');
  private readonly unsaved = new Set<Result>();
  private readonly fresh: Result[] = [];
  /** Those whose batch has failed. */
  private readonly failed: Result[] = [];
  private readonly toReset: EffectIds[] = [];
  private retryAt = 0;
  private savedAt = -Infinity;
  private stoppedAt = Infinity;
  private saving?: Promise<void>;

  constructor(
    private readonly results: EffectResults,
    private readonly owner: SaverOwner,
  ) {}

  get isFull(): boolean {
    return this.unsaved.size >= MAX_UNSAVED;
  }

  /** The effects whose leases may run out before their results are saved. */
  get failedIds(): string[] {
    return this.failed.map(({ lease }) => lease.before.id);
  }

  add(finished: FinishedTry): void {
    const result = { ...finished, finishedAt: performance.now(), refusals: 0 };
    this.unsaved.add(result);
    this.fresh.push(result);
    this.saving ??= this.run();
  }

  /** It follows the results that come with it, since an effect that is still leased is not reset. */
  resetTries(effects: readonly EffectIds[]): void {
    for (const effect of effects) this.toReset.push(effect);
    this.saving ??= this.run();
  }

  /** From now on it gives up on a result that the database does not take in time. */
  beginShutdown(): void {
    this.stoppedAt = Math.min(this.stoppedAt, performance.now());
  }

  async done(): Promise<void> {
    await this.saving;
  }

  private async run(): Promise<void> {
    do {
      const pause = this.untilNextSave();
      await (pause > 0 ? sleep(pause) : setImmediate());
      try {
        await this.saveFresh();
        if (performance.now() < this.retryAt) continue;
        await this.saveFailed();
        await this.reset();
      } catch (error) {
        this.owner.onError(error);
        // The wait for a silent connection was pause enough, and the next one may be sound.
        if (!(error instanceof SilentDatabaseError)) this.pause();
      } finally {
        this.giveUpAtShutdown();
      }
    } while (this.unsaved.size + this.toReset.length > 0);
    this.saving = undefined;
  }

  private untilNextSave(): number {
    const now = performance.now();
    if (this.fresh.length === 0 && now < this.retryAt) return Math.min(50, this.owner.retryPause);
    // The next effect of a sequence waits for this save.
    if (this.fresh.some(({ lease }) => lease.before.sequence !== null)) return 0;
    return this.savedAt + SAVE_EVERY - now;
  }

  private async saveFresh(): Promise<void> {
    const batch = this.fresh.splice(0, BATCH);
    if (batch.length === 0) return;
    this.savedAt = performance.now();
    try {
      await this.save(batch);
    } catch (error) {
      this.failed.push(...batch);
      throw error;
    }
  }

  /** One by one and in rotation, so that a result which can never be stored holds up no other. */
  private async saveFailed(): Promise<void> {
    for (let result; (result = this.failed[0]); this.failed.shift()) {
      try {
        await this.save([result]);
      } catch (error) {
        this.failed.push(this.failed.shift() as Result);
        if (error instanceof SilentDatabaseError) throw error;
        this.pause();
        return this.noteRefusal(result, error as Error);
      }
    }
  }

  private async save(batch: readonly Result[]): Promise<void> {
    const saved = await this.results.save(this.owner.handler, batch);
    for (const result of batch) this.unsaved.delete(result);
    this.owner.onSaved(saved);
  }

  private async reset(): Promise<void> {
    const batch = this.toReset.slice(0, BATCH);
    if (batch.length === 0) return;
    await this.saveFresh();
    await this.results.resetTries(this.owner.handler, batch);
    this.toReset.splice(0, batch.length);
  }

  private async noteRefusal(result: Result, { message }: Error): Promise<void> {
    await this.owner.checkDatabase();
    if (++result.refusals !== REPORT_AT) return;
    const { name, id } = result.lease.before;
    this.logger.error(
      `The database refuses the result of effect "${name}" with key ${id}, which stays unknown ` +
        `until it is saved: ${message}`,
    );
  }

  private pause(): void {
    this.retryAt = performance.now() + this.owner.retryPause;
  }

  /** An effect whose result is lost stays `unknown`, and another worker takes it over. */
  private giveUpAtShutdown(): void {
    const deadline = performance.now() - SAVE_GRACE;
    if (this.stoppedAt > deadline) return;
    this.toReset.length = 0;
    for (const result of this.failed.splice(0)) {
      if (result.finishedAt > deadline) this.failed.push(result);
      else this.unsaved.delete(result);
    }
  }
}
