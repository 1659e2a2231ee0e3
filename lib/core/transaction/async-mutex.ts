import { currentContext } from './context.js';
import type { Overrides } from './typeorm/overrides.js';

/** How many writes the holder's attempt had made when it got the mutex. */
const WRITES_BEFORE = Symbol('writes before');
/** Settled by the last attempt that wrote while it held the mutex. */
const LAST_WRITER = Symbol('last writer');

interface Semaphore {
  [WRITES_BEFORE]?: number;
  [LAST_WRITER]?: Promise<void>;
  acquire(...args: unknown[]): Promise<unknown>;
  release(...args: unknown[]): unknown;
}

/** The prototype behind every mutex and semaphore of async-mutex, if the app has that package. */
export async function loadAsyncMutex(): Promise<Semaphore | undefined> {
  try {
    return (await import('async-mutex')).Semaphore.prototype;
  } catch {
    return undefined;
  }
}

/**
 * A request that finds a mutex free shares no promise with its last holder, whose writes may still be
 * uncommitted. This gives the two a promise in common, which links them like any other. A mutex that
 * guards no write, such as one around a token, links nobody: each failure would spread to the next.
 */
export function linkMutexHolders(prototype: Semaphore, overrides: Overrides): void {
  const { acquire, release } = prototype;
  overrides.set(prototype, 'release', function (this: Semaphore, ...args: unknown[]) {
    if (countWrites() > (this[WRITES_BEFORE] ?? 0)) {
      this[LAST_WRITER] = new Promise((resolve) => resolve());
    }
    return release.apply(this, args);
  });
  overrides.set(prototype, 'acquire', function (this: Semaphore, ...args: unknown[]) {
    void this[LAST_WRITER]?.then();
    const request = currentContext()?.request;
    if (request) request.hasTakenTurn = true;
    return acquire.apply(this, args).then((granted) => {
      this[WRITES_BEFORE] = countWrites();
      return granted;
    });
  });
}

function countWrites(): number {
  return currentContext()?.attempt?.writeCount ?? 0;
}
