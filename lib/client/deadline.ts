const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 5000;
/** A timer set for longer fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Thrown to end a delivery before anything has settled it. */
export class GivingUp {
  constructor(readonly reason: 'deadline' | 'aborted' | 'unauthorized' | 'no_window') {}
}

/** The time that one call has, and the pauses between its requests. */
export class Deadline {
  private readonly end: number;
  private pauses = 0;

  constructor(
    deadline: number,
    private readonly signal?: AbortSignal,
  ) {
    this.end = performance.now() + deadline;
  }

  /** Gives up, unless the call may go on for that much longer. */
  require(time = 0): void {
    if (this.signal?.aborted) throw new GivingUp('aborted');
    if (performance.now() + time >= this.end) throw new GivingUp('deadline');
  }

  /** The jitter comes on top of `Retry-After`, which tells every client the same time. */
  async pause(retryAfter = 0): Promise<void> {
    const backoff = Math.min(FIRST_PAUSE * 2 ** this.pauses++, LONGEST_PAUSE);
    const time = retryAfter + (backoff * (1 + Math.random())) / 2;
    this.require(time);
    await this.within(time, () => new Promise(() => undefined));
    this.require();
  }

  /** `undefined` if the limit, the deadline or the signal comes first, whether or not `work` stops. */
  within<T>(limit: number, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const leave = (): void => {
        clearTimeout(timer);
        this.signal?.removeEventListener('abort', stop);
      };
      const stop = (): void => {
        leave();
        resolve(undefined);
        controller.abort();
      };
      const timer = setTimeout(stop, Math.min(limit, this.end - performance.now(), LONGEST_TIMER));
      this.signal?.addEventListener('abort', stop);
      work(controller.signal).finally(leave).then(resolve, reject);
    });
  }
}
