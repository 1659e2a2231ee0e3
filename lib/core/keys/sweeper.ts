import { Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';

const BATCH = 500;
/** The pause after a full batch, in multiples of its duration, to leave time for requests. */
const PAUSE_FACTOR = 6;

/** How long one batch may take before its connection is taken for silent. */
export const SWEEP_TIMEOUT = 45_000;

export interface Sweepable {
  /** Deletes up to `limit` expired rows and says how many it found. Instances may overlap. */
  sweep(limit: number): Promise<number>;
}

/** Deletes expired rows. An expired record is ignored at once, but an entry counts until swept. */
export class Sweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger('Idempotency');
  private readonly stopping = new AbortController();
  private running?: Promise<void>;

  constructor(
    private readonly tables: readonly Sweepable[],
    private readonly interval: number | false,
  ) {}

  onApplicationBootstrap(): void {
    if (this.interval !== false) this.running ??= this.repeat(this.interval);
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  /** Deletes everything that has expired. */
  async sweep(): Promise<void> {
    for (const table of this.tables) {
      while (!this.stopping.signal.aborted) {
        const started = performance.now();
        if ((await table.sweep(BATCH)) < BATCH) break;
        await this.pause((performance.now() - started) * PAUSE_FACTOR, true);
      }
    }
  }

  private async repeat(interval: number): Promise<void> {
    while (await this.pause(interval, false)) {
      await this.sweep().catch((error: Error) => {
        this.logger.warn(`A sweep failed and will be tried again: ${error.message}`);
      });
    }
  }

  /** False if shutdown cut it short. */
  private pause(milliseconds: number, ref: boolean): Promise<boolean> {
    return sleep(milliseconds, true, { signal: this.stopping.signal, ref }).catch(() => false);
  }
}
