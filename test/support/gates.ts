import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

/** A gate that one request opened for another would otherwise count as work that they share. */
export const outsideRequests = AsyncLocalStorage.snapshot();

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  let reject!: (reason: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}

/** Orders a race: the code under test stops in `pass()` until the test calls `open()`. */
export class Gate {
  private readonly arrival = deferred();
  private readonly opening = deferred();
  /** Resolves at the first call of `pass()`. */
  readonly reached = this.arrival.promise;
  readonly opened = this.opening.promise;
  arrivals = 0;

  pass(): Promise<void> {
    this.arrivals++;
    outsideRequests(this.arrival.resolve);
    return this.opened;
  }

  open(): void {
    outsideRequests(this.opening.resolve);
  }
}

/**
 * Polls until `check` neither throws nor returns `false` or `null`. `undefined` ends the wait, so
 * that an `expect` will do as a check.
 */
export async function until<T>(check: () => T | Promise<T>, timeout = 15_000): Promise<T> {
  const deadline = performance.now() + timeout;
  for (;;) {
    try {
      const result = await check();
      if (result !== false && result !== null) return result;
      throw new Error(`Still ${result} after ${timeout} ms: ${check}`);
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(20);
  }
}
