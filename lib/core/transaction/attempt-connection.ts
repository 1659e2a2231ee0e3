import type { QueryRunner } from 'typeorm';
import { afterReadySockets } from '../dialects/after-ready-sockets.js';
import { detached } from '../dialects/detached.js';
import type { Dialect } from '../dialects/dialect.js';
import { refused } from '../dialects/refusal.js';
import type { QueryBesidePool, Session } from '../dialects/session.js';
import { SettingFinder } from '../dialects/settings/setting-finder.js';
import { createOwnRunner } from '../dialects/typeorm/runners.js';
import { within } from '../dialects/within.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Operation } from '../operation/operation.js';
import type { Borrowed, ConnectionPool, ConnectionRequest } from './connection-pool.js';
import { ConnectionSettings } from './settings/connection-settings.js';
import type { RunnerState } from './settings/runner-state.js';
import { mute } from './typeorm/runner-statement.js';

/** How long a statement that is running may go on before a rollback stops it. */
const STOP_AFTER = 100;
/** How long a connection gets to roll back before it is dropped instead. */
const CLOSE_WITHIN = 2000;
/** A frozen process loses its row locks about when it loses its leases. A live one pings. */
const IDLE_TIMEOUT = 10_000;
const PING_EVERY = 2000;

/** What the connections of all attempts share. */
export interface ConnectionSources {
  readonly dialect: Dialect;
  readonly pool: ConnectionPool;
  /** Goes through whatever the app has put around `createQueryRunner`, as to set a tenant. */
  readonly createAppRunner: () => QueryRunner;
  /** Keeps the queries of the app's wrappers from joining the attempt that they are preparing for. */
  readonly detach: <T>(work: () => T) => T;
  readonly queryBesidePool: QueryBesidePool;
}

/** The attempt that a connection works for, which alone knows whether it is over. */
export interface ConnectionUser {
  readonly operation: Operation;
  /** In place of the module's `connectionTimeout`. */
  readonly connectionWait?: number;
  /** Throws once its writes are undone. */
  assertUsable(): void;
  /** Ends the attempt if `error` says that it has waited in vain, and gives what its handler is told. */
  onBorrowError(error: unknown): unknown;
}

/** The pooled connection of one attempt, from its first write to its end. Many never take one. */
export class AttemptConnection {
  /** Present while the handler's transaction is open. */
  session?: Session;
  settings?: ConnectionSettings;
  private opening?: Promise<Session>;
  private borrowed?: Borrowed;
  private releasing?: Promise<void>;
  private running?: Promise<unknown>;
  private pinging?: Promise<unknown>;
  private pingTimer?: NodeJS.Timeout;
  private readonly outsideUses: (() => boolean)[] = [];
  private readonly reads = new Set<Promise<unknown>>();

  constructor(
    private readonly sources: ConnectionSources,
    private readonly attempt: ConnectionUser,
    /** That of the attempt whose handler called `run()`. */
    private readonly enclosing?: AttemptConnection,
  ) {}

  /** Whether the handler's transaction has a connection, or is waiting for one. */
  get isWanted(): boolean {
    return this.opening !== undefined;
  }

  get isWaiting(): boolean {
    return this.isWanted && !this.borrowed;
  }

  get queryBesidePool(): QueryBesidePool {
    return this.sources.queryBesidePool;
  }

  /** Throws where this attempt and those around it hold every connection that there is. */
  assertAnotherExists(): void {
    if (this.countHeld() < this.sources.dialect.poolSize) return;
    throw this.needsSecond(
      `it does not join the transaction of "${this.attempt.operation.name}", which holds the only ` +
        `one that is left. Use current().manager, do it before the first write or in afterCommit()`,
    );
  }

  /** Where the pool has one connection: notes that work which does not join is about to take it. */
  noteOutsideUse(isUsing: () => boolean): void {
    this.assertAnotherExists();
    this.outsideUses.push(isUsing);
  }

  open(isolation: IsolationLevel): Promise<Session> {
    if (!this.opening) this.assertNotTakenByCaller();
    return (this.opening ??= this.begin(isolation).catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    }));
  }

  /** The handler's session if it has one, and otherwise one for the module's own writes. */
  async forCommit(): Promise<Session> {
    const session = await (this.opening ?? this.borrow({}));
    clearInterval(this.pingTimer);
    if (this.pinging) await this.pinging;
    const { settings } = this;
    if (settings?.isChanged) await this.use(() => settings.restore());
    return session;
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

  /** Sends something in the handler's transaction, unless a rollback has come first. */
  async use<T>(send: () => Promise<T>): Promise<T> {
    if (this.pinging) await this.pinging;
    this.attempt.assertUsable();
    try {
      const result = (await (this.running = send())) as T;
      await afterReadySockets();
      return result;
    } finally {
      this.running = undefined;
    }
  }

  /** The caller holds the turn. */
  async putSettingsInPlace(state: RunnerState): Promise<void> {
    const { settings } = this;
    if (settings?.isChanged) await this.use(() => settings.putInPlace(state));
  }

  /** For a commit that gets no answer, behind which nothing can be sent. */
  sever(): void {
    this.borrowed?.session.sever();
  }

  /** Rolls back what is not committed, and gives the connection back. It never rejects. */
  async release(): Promise<void> {
    const { borrowed, settings } = this;
    clearInterval(this.pingTimer);
    this.borrowed = this.session = this.settings = this.opening = undefined;
    if (borrowed) this.releasing = this.giveBack(borrowed, settings).catch(() => undefined);
    await this.releasing;
  }

  /** Throws where the only connection is held by the handler's own work, which does not join. */
  private assertNotTakenByCaller(): void {
    if (!this.isUsedOutside()) return;
    throw this.needsSecond(
      `"${this.attempt.operation.name}" holds the only one in work that does not join its attempt. ` +
        `End that work first, or do it through current().manager`,
    );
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
    // A read must not be left waiting for the only connection.
    if (this.reads.size > 0) await Promise.allSettled(this.reads);
    const { dataSource } = this.sources.dialect;
    const createRunner = (): QueryRunner => mute(createOwnRunner(dataSource));
    const session = await this.borrow({ takesSlot, createRunner });
    try {
      await this.use(() => session.begin(IDLE_TIMEOUT, isolation));
      this.attempt.assertUsable();
    } catch (error) {
      await this.release();
      throw error;
    }
    this.pingTimer = setInterval(() => this.ping(session), PING_EVERY);
    const finder = SettingFinder.of(dataSource);
    this.settings = finder && new ConnectionSettings(finder, session.runner);
    return (this.session = session);
  }

  private async borrow(request: ConnectionRequest): Promise<Session> {
    const { attempt, sources } = this;
    this.enclosing?.assertAnotherExists();
    try {
      // Outside the request, or a wrapper on the driver would give it the first runner's tenant.
      this.borrowed = await detached(() =>
        sources.pool.borrow({ ...request, wait: attempt.connectionWait }),
      );
      attempt.assertUsable();
      return this.borrowed.session;
    } catch (error) {
      await this.release();
      throw attempt.onBorrowError(error);
    }
  }

  private ping(session: Session): void {
    if (this.running) return;
    this.pinging ??= session
      .ping()
      .catch(() => undefined)
      .then(() => (this.pinging = undefined));
  }

  private async giveBack(borrowed: Borrowed, settings?: ConnectionSettings): Promise<void> {
    const { session } = borrowed;
    const running = this.running ?? this.pinging;
    if (running && !(await within(STOP_AFTER, Promise.allSettled([running])))) {
      // A server may notice a dropped connection only when its statement ends, and keep its locks.
      if (session.termination) this.queryBesidePool(session.termination).catch(() => undefined);
      session.sever();
    }
    const timer = setTimeout(() => session.sever(), CLOSE_WITHIN);
    if (settings?.isChanged && !settings.rollsBack) {
      await settings.restore().catch(() => session.sever());
    }
    await borrowed.release().finally(() => clearTimeout(timer));
  }
}
