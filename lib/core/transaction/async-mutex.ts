import { currentContext, type Context } from './context.js';
import { takeOverFrom } from './shared-work.js';
import type { Overrides } from './typeorm/overrides.js';

/** How many writes the holder's attempt had made when it got the mutex. */
const WRITES_BEFORE = Symbol('writes before');
/** The context of the last attempt that wrote while it held the mutex. */
const LAST_WRITER = Symbol('last writer');

interface Semaphore {
  [WRITES_BEFORE]?: number;
  [LAST_WRITER]?: Context;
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
 * uncommitted. This links the two as a handover would. A mutex that guards no write, such as one
 * around a token, links nobody: each failure would spread to the next.
 */
export function linkMutexHolders(prototype: Semaphore, overrides: Overrides): void {
  const { acquire, release } = prototype;
  overrides.set(prototype, 'release', function (this: Semaphore, ...args: unknown[]) {
    if (countWrites() > (this[WRITES_BEFORE] ?? 0)) this[LAST_WRITER] = currentContext();
    return release.apply(this, args);
  });
  overrides.set(prototype, 'acquire', function (this: Semaphore, ...args: unknown[]) {
    const request = currentContext()?.request;
    if (request) request.hasTakenTurn = true;
    takeOverFrom(this[LAST_WRITER]);
    const queued = acquire.apply(this, args);
    return queued.then((granted) => {
      // The holder just before it may be no request, such as a cron job, which passes nothing on.
      takeOverFrom(this[LAST_WRITER], queued);
      this[WRITES_BEFORE] = countWrites();
      return granted;
    });
  });
}

function countWrites(): number {
  return currentContext()?.attempt?.writeCount ?? 0;
}
