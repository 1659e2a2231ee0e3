import type { ConnectionPool } from '../transaction/connection-pool.js';

/** How long those who were let in get to take their connections, before more are let in. */
const PACE = 5;
/** Without a timeout, a delivery looks this often whether the queue is a burst or an overload. */
const LOOK_EVERY = 750;
const MAX_LOOKS = 12;
/** A queue that others are still joining must be gone within this many looks. */
const BUSY_LOOKS = 3;
const QUIET_AFTER = 200;

export interface AdmissionLimits {
  readonly maxRunning: number;
  readonly maxWaiting: number;
  /** How long a delivery waits for its handler to start. Without it, that depends on the queue. */
  readonly timeout?: number;
}

/** One delivery's place among the running attempts. */
export interface Place {
  /** How long the delivery may still wait for its handler to start. */
  timeLeft(): number;
  /** Whether the handler may start now. */
  take(): boolean;
  /** Until it may, or the time is up. False at once if too many are waiting. */
  wait(): Promise<boolean>;
  leave(): void;
}

/**
 * Starts a handler only while there is room for it: under `maxRunning`, and with a connection that
 * it could write on. So overload is refused before any of the app's code has run.
 */
export class Admission {
  private readonly waiting = new Set<() => void>();
  private running = 0;
  private duplicates = 0;
  private admittedFromQueue = 0;
  private lastArrival = 0;
  private pacing?: NodeJS.Timeout;

  constructor(
    private readonly pool: ConnectionPool,
    private readonly limits: AdmissionLimits,
  ) {
    pool.onRelease = () => this.admit(1);
  }

  /** A nested attempt runs in its caller's place, and would otherwise wait for that very caller. */
  createPlace(isNested: boolean): Place {
    const deadline = performance.now() + (this.limits.timeout ?? LOOK_EVERY);
    let isTaken = false;
    const enter = (): void => {
      isTaken = true;
      this.running++;
    };
    return {
      timeLeft: () => Math.max(0, deadline - performance.now()),
      take: () => {
        if (!isNested && !isTaken && this.waiting.size === 0 && this.room > 0) enter();
        return isNested || isTaken;
      },
      wait: () => this.wait(deadline, enter),
      leave: () => {
        if (!isTaken) return;
        this.running--;
        if (this.running + 1 === this.limits.maxRunning) this.admit(1);
      },
    };
  }

  /** Lets a duplicate wait for its key's attempt, unless too many are waiting. */
  async allowDuplicate(wait: () => Promise<void>): Promise<void> {
    if (this.duplicates >= this.limits.maxWaiting) return;
    this.duplicates++;
    await wait().finally(() => this.duplicates--);
  }

  private wait(deadline: number, enter: () => void): Promise<boolean> {
    if (this.waiting.size >= this.limits.maxWaiting) return Promise.resolve(false);
    return new Promise((resolve) => {
      let looks = this.limits.timeout === undefined ? MAX_LOOKS : 0;
      let admittedBefore = this.admittedFromQueue;
      const look = (): void => {
        const progress = this.admittedFromQueue - admittedBefore;
        admittedBefore = this.admittedFromQueue;
        const isQuiet = performance.now() - this.lastArrival > QUIET_AFTER;
        // At the rate since the last look, it would get its turn in time.
        if (this.waiting.size <= progress * (isQuiet ? looks : Math.min(looks, BUSY_LOOKS))) {
          looks--;
          timer = setTimeout(look, LOOK_EVERY);
        } else {
          this.waiting.delete(admitted);
          resolve(true);
        }
      };
      let timer = setTimeout(look, Math.max(0, deadline - performance.now()));
      const admitted = (): void => {
        clearTimeout(timer);
        enter();
        resolve(true);
      };
      this.waiting.add(admitted);
      this.lastArrival = performance.now();
      // Room may have come up while its locks were being freed.
      this.admit(this.waiting.size === 1 ? 1 : 0);
    });
  }

  private get room(): number {
    return Math.min(this.limits.maxRunning - this.running, this.pool.room);
  }

  /** A few at a time, since a handler takes its connection only when it first writes. */
  private admit(most: number): void {
    let left = Math.min(most, this.room);
    for (const admitted of this.waiting) {
      if (left-- <= 0) break;
      this.waiting.delete(admitted);
      this.admittedFromQueue++;
      admitted();
    }
    if (this.waiting.size === 0 || this.room <= 0) return;
    this.pacing ??= setTimeout(() => {
      this.pacing = undefined;
      this.admit(Infinity);
    }, PACE);
  }
}
