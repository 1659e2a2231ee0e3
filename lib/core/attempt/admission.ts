import { Semaphore } from '../dialects/semaphore.js';

export interface AdmissionLimits {
  readonly maxRunning: number;
  readonly maxWaiting: number;
  /** How long a delivery waits for its handler to start. */
  readonly wait: number;
}

/** Bounds the attempts that run at once, so that overload is refused before a handler starts. */
export class Admission {
  private readonly permits: Semaphore;
  private duplicates = 0;

  constructor(private readonly limits: AdmissionLimits) {
    this.permits = new Semaphore(limits.maxRunning);
  }

  /** True once the handler may start. The caller then calls `leave`. */
  enter(waitsForRoom: boolean): boolean | Promise<boolean> {
    if (this.permits.tryAcquire()) return true;
    if (waitsForRoom) return this.permits.acquire();
    return this.permits.waiting < this.limits.maxWaiting && this.permits.acquire(this.limits.wait);
  }

  leave(): void {
    this.permits.release();
  }

  /** Lets a duplicate wait for its key's attempt, unless too many are waiting. */
  async allowDuplicate(wait: () => Promise<void>): Promise<void> {
    if (this.duplicates >= this.limits.maxWaiting) return;
    this.duplicates++;
    await wait().finally(() => this.duplicates--);
  }
}
