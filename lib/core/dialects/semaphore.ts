import { detached } from './detached.js';
import { setImmediate } from './real-timers.js';

/** Hands out a fixed number of turns, first come first served. */
export class Semaphore {
  private readonly queue = new Set<() => void>();

  constructor(private free = 1) {}

  get waiting(): number {
    return this.queue.size;
  }

  /** Calls `granted` with a turn. The returned function leaves the queue, and says if it was in it. */
  enqueue(granted: () => void): () => boolean {
    if (this.tryAcquire()) granted();
    else this.queue.add(granted);

    return () => this.queue.delete(granted);
  }

  tryAcquire(): boolean {
    if (this.free === 0) return false;
    this.free--;
    return true;
  }

  /** False if no turn came within `timeout`. */
  acquire(timeout = Infinity): Promise<boolean> {
    if (this.tryAcquire()) return Promise.resolve(true);
    return new Promise((resolve) => {
      const giveUp = (): void => void (leaveQueue() && resolve(false));
      const timer = timeout === Infinity ? undefined : setTimeout(giveUp, timeout);
      const leaveQueue = this.enqueue(() => {
        clearTimeout(timer);
        resolve(true);
      });
    });
  }

  release(): void {
    const [next] = this.queue;
    if (!next) {
      this.free++;
      return;
    }
    this.queue.delete(next);
    // Lets the last holder's continuations run first: on sql.js, TypeORM reads an insert's id from
    // the connection only after the statement has returned.
    detached(() => setImmediate(next));
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (!this.tryAcquire()) await this.acquire();
    try {
      return await work();
    } finally {
      this.release();
    }
  }
}
