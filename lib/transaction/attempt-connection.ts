import type { QueryRunner } from 'typeorm';
import type { Dialect } from '../database/dialect.js';
import type { CommitCondition, Session } from '../database/session.js';
import type { Sql } from '../database/sql.js';
import { within } from '../database/within.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Operation } from '../operation/operation.js';
import type { Borrowed, ConnectionPool, ConnectionRequest } from './connection-pool.js';
import { refused } from './refused-statements.js';

/** How long a statement that is running may go on before a rollback stops it. */
const CANCEL_AFTER = 100;
/** How long a connection gets to roll back before it is dropped instead. */
const CLOSE_WITHIN = 2000;

/** What the connections of all attempts share. */
export interface ConnectionSources {
  readonly dialect: Dialect;
  readonly pool: ConnectionPool;
  /** Goes through whatever the app has put around `createQueryRunner`, as to set a tenant. */
  readonly createAppRunner: () => QueryRunner;
  /** Keeps the queries of the app's wrappers from joining the attempt that they are preparing for. */
  readonly detach: <T>(work: () => T) => T;
  /** Sends a statement on a connection outside the pool. */
  readonly sendAside: (statement: Sql) => Promise<unknown>;
}

/** The pooled connection of one attempt, from its first write to its end. Many never take one. */
export class AttemptConnection {
  /** Present while the handler's transaction is open. */
  session?: Session;
  /** A commit has been sent, and its result is not in. */
  isCommitting = false;
  /** Called when the pool has given no connection in time. */
  onStarved?: () => void;
  private opening?: Promise<Session>;
  private borrowed?: Borrowed;
  private releasing?: Promise<unknown>;
  private running?: Promise<unknown>;
  private isClosed = false;
  private readonly outsideUses: (() => boolean)[] = [];
  private readonly reads = new Set<Promise<unknown>>();

  constructor(
    private readonly sources: ConnectionSources,
    private readonly operation: Operation,
    /** That of the attempt whose handler called `run()`. */
    private readonly enclosing?: AttemptConnection,
  ) {}

  /** Whether the handler's transaction has a connection, or is waiting for one. */
  get isWanted(): boolean {
    return this.opening !== undefined;
  }

  /** Throws where this attempt and those around it hold every connection that there is. */
  assertAnotherExists(): void {
    if (this.countHeld() < this.sources.dialect.poolSize) return;
    throw this.needsSecond(
      `it does not join the transaction of "${this.operation.name}", which holds the only one ` +
        `that is left. Use current().manager, do it before the first write or in afterCommit()`,
    );
  }

  /** Where the pool has one connection: notes that work which does not join is about to take it. */
  noteOutsideUse(isUsing: () => boolean): void {
    this.assertAnotherExists();
    this.outsideUses.push(isUsing);
  }

  /** Throws where the only connection is held by the handler's own work, which does not join. */
  private assertNotTakenByCaller(): void {
    if (!this.isUsedOutside()) return;
    throw this.needsSecond(
      `"${this.operation.name}" holds the only one in work that does not join its attempt. ` +
        `End that work first, or do it through current().manager`,
    );
  }

  open(isolation: IsolationLevel): Promise<Session> {
    if (!this.opening) this.assertNotTakenByCaller();
    return (this.opening ??= this.begin(isolation).catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    }));
  }

  /** Runs a read on a connection of its own, while no transaction is open. */
  async read<T>(send: (runner: QueryRunner) => Promise<T>): Promise<T> {
    this.assertNotTakenByCaller();
    const runner = this.sources.createAppRunner();
    const reading = this.sources.detach(() => send(runner).finally(() => runner.release()));
    if (this.sources.dialect.poolSize > 1) return reading;
    this.reads.add(reading);
    return reading.finally(() => this.reads.delete(reading));
  }

  /** Notes what the session is busy with, for a rollback to stop. */
  async track<T>(running: Promise<T>): Promise<T> {
    this.running = running;
    try {
      return await running;
    } finally {
      this.running = undefined;
    }
  }

  /** Commits `writes` with the handler's transaction if that is open, and otherwise alone. */
  async commit(writes: readonly Sql[], condition: CommitCondition | undefined): Promise<void> {
    if (this.opening) return this.send(await this.opening, writes, condition);
    if (writes.length === 0) return;

    const session = await this.borrow({});
    try {
      if (this.isClosed) throw this.ended();
      await this.track(session.begin('READ COMMITTED', this.operation.timeout));
      await this.send(session, writes, condition);
    } finally {
      // Not awaited: a timeout during the clean-up must not hide the commit's result.
      void this.release();
    }
  }

  /** Rolls back what is not committed, and gives the connection back. It never rejects. */
  async release(): Promise<void> {
    const { borrowed } = this;
    this.borrowed = this.session = this.opening = undefined;
    if (borrowed) this.releasing = Promise.allSettled([this.releasing, this.giveBack(borrowed)]);
    await this.releasing;
  }

  close(): Promise<void> {
    this.isClosed = true;
    // Nothing can be sent behind a commit that is out.
    if (this.isCommitting) this.borrowed?.session.sever();
    return this.release();
  }

  private isUsedOutside(): boolean {
    const isUsed = this.outsideUses.some((isUsing) => isUsing());
    return isUsed || (this.enclosing?.isUsedOutside() ?? false);
  }

  private needsSecond(why: string): Error {
    const { shared } = this.sources.dialect;
    const cure = shared ? 'move to a database server' : 'raise "poolSize" of the data source';
    return refused(`This needs a second connection, since ${why}, or ${cure}.`);
  }

  private countHeld(): number {
    return Number(this.isWanted) + (this.enclosing?.countHeld() ?? 0);
  }

  private async begin(isolation: IsolationLevel): Promise<Session> {
    // An attempt around this one has the slot, and is waiting for it.
    const takesSlot = !this.enclosing?.countHeld();
    // So that `opening` is set. A read must also not be left waiting for the only connection.
    await (this.reads.size > 0 ? Promise.allSettled(this.reads) : undefined);
    if (!this.opening) throw this.ended();
    const request = { takesSlot, createRunner: this.sources.createAppRunner };
    const session = await this.borrow(request, this.opening);
    try {
      if (this.borrowed?.session !== session) throw this.ended();
      await this.track(session.begin(isolation, this.operation.timeout));
      if (this.borrowed?.session !== session) throw this.ended();
    } catch (error) {
      if (this.borrowed?.session === session) await this.release();
      throw error;
    }
    return (this.session = session);
  }

  /** `opening` is what the connection is for. A rollback may give that up during the wait. */
  private async borrow(request: ConnectionRequest, opening?: Promise<Session>): Promise<Session> {
    this.enclosing?.assertAnotherExists();
    const borrowed = await this.sources.detach(() => this.sources.pool.borrow(request));
    if (this.isClosed || this.opening !== opening) {
      await borrowed?.release();
      throw this.ended();
    }
    if (!borrowed) {
      this.onStarved?.();
      throw refused(`The attempt of "${this.operation.name}" got no connection in time.`);
    }
    this.borrowed = borrowed;
    return borrowed.session;
  }

  private async send(session: Session, ...commit: Parameters<Session['commit']>): Promise<void> {
    if (this.isClosed) throw this.ended();
    this.isCommitting = true;
    await session.commit(...commit).finally(() => (this.isCommitting = false));
  }

  private async giveBack(borrowed: Borrowed): Promise<void> {
    const { session } = borrowed;
    const timer = setTimeout(() => session.sever(), CLOSE_WITHIN);
    try {
      if (this.running) await this.stop(session, this.running);
      await borrowed.release();
    } finally {
      clearTimeout(timer);
    }
  }

  private async stop(session: Session, running: Promise<unknown>): Promise<void> {
    const ended = running.then(
      () => true,
      () => true,
    );
    if ((await within(CANCEL_AFTER, ended)) || !session.cancellation) return void (await ended);
    // Waited for, since a cancellation that is still on its way would hit the next statement.
    const sent = this.sources.sendAside(session.cancellation).then(
      () => true,
      () => false,
    );
    if (!(await within(CLOSE_WITHIN, sent))) session.sever();
    await within(CLOSE_WITHIN, ended);
  }

  private ended(): Error {
    return refused(
      `This statement belongs to an attempt of "${this.operation.name}" whose writes are undone, ` +
        `so it was not sent.`,
    );
  }
}
