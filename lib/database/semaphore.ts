/** Hands out a fixed number of turns, first come first served. */
export class Semaphore {
  private readonly queue = new Set<() => void>();

  constructor(private free = 1) {}

  /** How many turns nobody has, less those that are waited for. */
  get available(): number {
    return this.free - this.queue.size;
  }

  /** Calls `granted` with a turn. The returned function leaves the queue, if it is still in it. */
  enqueue(granted: () => void): () => void {
    if (this.tryAcquire()) granted();
    else this.queue.add(granted);

    return () => void this.queue.delete(granted);
  }

  tryAcquire(): boolean {
    if (this.free === 0) return false;
    this.free--;
    return true;
  }

  acquire(): Promise<void> {
    return new Promise((resolve) => void this.enqueue(resolve));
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
    setImmediate(next);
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
