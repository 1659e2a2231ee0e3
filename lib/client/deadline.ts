const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 5000;
/** A timer set for longer fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Thrown to end a call before its result is known. */
export class GiveUp {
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

  /** Throws `GiveUp` if the call is aborted, or has no more than `time` milliseconds left. */
  assertTimeLeft(time = 0): void {
    if (this.signal?.aborted) throw new GiveUp('aborted');
    if (performance.now() + time >= this.end) throw new GiveUp('deadline');
  }

  /** The jitter comes on top of `Retry-After`, which tells every client the same time. */
  async pause(retryAfter = 0): Promise<void> {
    const backoff = Math.min(FIRST_PAUSE * 2 ** this.pauses++, LONGEST_PAUSE);
    const time = retryAfter + (backoff * (1 + Math.random())) / 2;
    this.assertTimeLeft(time);
    await this.within(time, () => new Promise(() => undefined));
    this.assertTimeLeft();
  }

  /** `undefined` if the limit, the deadline or the signal comes first, whether or not `work` stops. */
  within<T>(limit: number, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const cleanUp = (): void => {
        clearTimeout(timer);
        this.signal?.removeEventListener('abort', stop);
      };
      const stop = (): void => {
        cleanUp();
        resolve(undefined);
        controller.abort();
      };
      const timer = setTimeout(stop, Math.min(limit, this.end - performance.now(), LONGEST_TIMER));
      this.signal?.addEventListener('abort', stop);
      work(controller.signal).finally(cleanUp).then(resolve, reject);
    });
  }
}
