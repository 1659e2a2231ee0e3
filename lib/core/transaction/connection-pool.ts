import type { QueryRunner } from 'typeorm';
import type { Dialect } from '../dialects/dialect.js';
import { Semaphore } from '../dialects/semaphore.js';
import { StatementError, type Changes, type Session } from '../dialects/session.js';
import { within } from '../dialects/within.js';

export interface ConnectionRequest {
  /** For a handler's transaction, which may stay open while the handler wants another connection. */
  readonly takesSlot?: boolean;
  readonly createRunner?: () => QueryRunner;
  /** In place of the module's `connectionTimeout`. */
  readonly wait?: number;
}

export interface Borrowed {
  readonly session: Session;
  /** Rolls back what is not committed, and gives the connection back. */
  release(): Promise<void>;
}

export interface Limits {
  readonly wait?: number;
  /** For the statements, once there is a connection. */
  readonly timeout: number;
}

export class NoConnectionError extends Error {
  constructor() {
    super('The pool had no free connection in time.');
  }
}

/**
 * The app's pool, as attempts use it. Their transactions get one slot fewer than it has connections:
 * a pool full of attempts that each want a second connection would never move again.
 */
export class ConnectionPool {
  private readonly slots: Semaphore;

  constructor(
    private readonly dialect: Dialect,
    /** The module's `connectionTimeout`. */
    readonly wait: number,
  ) {
    this.slots = new Semaphore(Math.max(1, dialect.poolSize - 1));
  }

  async borrow({
    takesSlot,
    createRunner,
    wait = this.wait,
  }: ConnectionRequest): Promise<Borrowed> {
    const deadline = performance.now() + wait;
    // A promise, not a callback: the runner must be made in the caller's async context.
    if (takesSlot && !this.slots.tryAcquire() && !(await this.slots.acquire(wait))) {
      throw new NoConnectionError();
    }
    const freeSlot = (): void => void (takesSlot && this.slots.release());
    const connecting = this.dialect.connect(createRunner).then(
      (session): Borrowed => ({ session, release: () => session.close().finally(freeSlot) }),
      (error: unknown) => {
        freeSlot();
        throw error;
      },
    );
    const borrowed = await within(
      Math.max(1, Math.round(deadline - performance.now())),
      connecting,
    );
    if (borrowed) return borrowed;
    connecting.then((late) => late.release()).catch(() => undefined);
    throw new NoConnectionError();
  }

  /** For the module's own statements, which belong to no attempt's transaction. */
  async use<T>({ wait, timeout }: Limits, work: (session: Session) => Promise<T>): Promise<T> {
    const borrowed = await this.borrow({ wait });
    const working = work(borrowed.session).then((result) => ({ result }));
    try {
      const answer = await within(timeout, working);
      if (answer) return answer.result;
      borrowed.session.sever();
      throw new StatementError(new Error('The database gave no answer in time.'), 'unknown');
    } finally {
      borrowed.release().catch(() => undefined);
    }
  }

  async commit(changes: Changes, limits: Limits): Promise<void> {
    if (!isEmpty(changes)) await this.use(limits, (session) => session.commit(changes));
  }
}

export function isEmpty({ writes, record }: Changes): boolean {
  return writes.length === 0 && !record;
}
