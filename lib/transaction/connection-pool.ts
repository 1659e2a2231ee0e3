import type { QueryRunner } from 'typeorm';
import type { Dialect } from '../database/dialect.js';
import { Semaphore } from '../database/semaphore.js';
import type { Session } from '../database/session.js';

/**
 * A queue for slots that will be gone within this many milliseconds is no overload. Holding handlers
 * back for it would start them all together, and their writes would form the next queue.
 */
const SHORT_WAIT = 250;

export interface ConnectionRequest {
  /** For a handler's transaction, which may stay open while the handler wants another connection. */
  readonly takesSlot?: boolean;
  readonly createRunner?: () => QueryRunner;
  readonly timeout?: number;
}

export interface Borrowed {
  readonly session: Session;
  /** Rolls back what is not committed, and gives the connection back. */
  release(): Promise<void>;
}

/**
 * The app's pool, as attempts use it. Their transactions get one slot fewer than it has connections:
 * a pool full of attempts that each want a second connection would never move again.
 */
export class ConnectionPool {
  /** Called when a slot has been given back. */
  onRelease?: () => void;
  private readonly size: number;
  private readonly slots: Semaphore;
  private releases = { count: 0, at: 0 };

  constructor(
    private readonly dialect: Dialect,
    private readonly timeout: number,
  ) {
    this.size = Math.max(1, dialect.poolSize - 1);
    this.slots = new Semaphore(this.size);
  }

  /** How many more transactions could have a slot at once, or in a moment. */
  get room(): number {
    return Math.min(this.size, this.slots.available + Math.floor(this.recentReleases));
  }

  /** `undefined` if no connection could be had in time. */
  borrow(request: ConnectionRequest = {}): Promise<Borrowed | undefined> {
    return new Promise((resolve, reject) => {
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        resolve(undefined);
      }, request.timeout ?? this.timeout);
      this.connect(request, () => isLate)
        .then((borrowed) => {
          clearTimeout(timer);
          return isLate ? borrowed?.release() : resolve(borrowed);
        })
        .catch((error: Error) => {
          clearTimeout(timer);
          reject(error);
        });
    });
  }

  /** A count that decays, so that it is about the number of slots that come back in a short wait. */
  private get recentReleases(): number {
    const { count, at } = this.releases;
    return count * Math.exp((at - performance.now()) / Math.min(SHORT_WAIT, this.timeout / 4));
  }

  private async connect(
    { takesSlot, createRunner }: ConnectionRequest,
    isLate: () => boolean,
  ): Promise<Borrowed | undefined> {
    // A promise, not a callback: the runner must be made in the caller's async context.
    if (takesSlot && !this.slots.tryAcquire()) await this.slots.acquire();
    let hasSlot = takesSlot;
    const freeSlot = (): void => {
      if (!hasSlot) return;
      hasSlot = false;
      this.slots.release();
      // A release that leaves the pool idle says nothing of how long the next attempts will take.
      const isIdle = this.slots.available === this.size;
      this.releases = { count: isIdle ? 0 : this.recentReleases + 1, at: performance.now() };
      this.onRelease?.();
    };
    if (isLate()) return void freeSlot();
    try {
      const session = await this.dialect.connect(createRunner);
      return { session, release: () => session.close().finally(freeSlot) };
    } catch (error) {
      freeSlot();
      throw error;
    }
  }
}
