import type { QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import { forgetTransaction, isWrapped, startWrapped } from '../typeorm/runners.js';
import {
  IDLE_GRACE,
  locksLost,
  StatementError,
  type AppStatement,
  type CommitCondition,
  type Session,
} from '../session.js';
import { raw, sql, type Row, type Sql } from '../sql.js';
import {
  canPipeline,
  isDirect,
  noteBackend,
  sendPipeline,
  sever,
  type PgClient,
  type PipelineError,
} from './pg-pipeline.js';
import { queryAfter } from './pg-prefixed-query.js';
import type { PostgresLocks } from './postgres.locks.js';

const UNIQUE_VIOLATION = '23505';
const DIVISION_BY_ZERO = '22012';

const READ_TIMEOUT = 5000;

const COMMIT = raw('COMMIT');
const ROLLBACK = raw('ROLLBACK');
/** Behind a pooler, it keeps the server connection and so whatever the app has set on it. */
const RESTART = raw('ROLLBACK AND CHAIN');
const BACKEND = raw('SELECT pg_backend_pid() AS backend');
const UNLOCK_ALL = raw('SELECT pg_advisory_unlock_all()');

const SESSION_LOCK = /\bpg_(?:try_)?advisory_(?:un)?lock/i;
const SESSION_UNLOCK = /\bpg_advisory_unlock/i;
/** Takes each of the session's advisory locks once more, until the transaction ends. */
const KEEP_LOCKS = raw(`SELECT CASE
  WHEN objsubid = 1 AND exclusive THEN pg_try_advisory_xact_lock(id)
  WHEN objsubid = 1 THEN pg_try_advisory_xact_lock_shared(id)
  WHEN exclusive THEN pg_try_advisory_xact_lock(classid::int, objid::int)
  ELSE pg_try_advisory_xact_lock_shared(classid::int, objid::int) END
  FROM pg_locks, LATERAL (SELECT mode = 'ExclusiveLock' AS exclusive,
    (classid::bigint << 32) | objid::bigint AS id) AS held
  WHERE locktype = 'advisory' AND granted AND pid = pg_backend_pid()`);

/** What the sessions of one data source share. */
export interface PostgresServer {
  /** Sets a transaction's limits. Its one value is the idle timeout. */
  readonly configure: Sql;
  readonly locks: PostgresLocks;
}

/** `BEGIN` and savepoints cost no round trip: they wait, and travel with the next statement. */
export class PostgresSession implements Session {
  private waiting: Sql[] = [];
  private configure = BACKEND;
  private backend?: number;
  private isOpen = false;
  /** A statement has failed, so the next command must show its own result. */
  private isAborted = false;
  /** Statements that were to go ahead of another may not have run. */
  private isBroken = false;
  private hasAppLocks = false;
  /** False where the driver cannot pipeline, or the app can reach the connection past `execute`. */
  private mayWait: boolean;

  constructor(
    readonly runner: QueryRunner,
    private readonly client: PgClient,
    private readonly server: PostgresServer,
  ) {
    this.mayWait = canPipeline(client) && !isWrapped(runner);
  }

  get cancellation(): Sql {
    return sql`SELECT pg_cancel_backend(${this.backend ?? this.client.processID ?? 0})`;
  }

  async read(statements: readonly Sql[]): Promise<Row[][]> {
    // Without it, all would share one snapshot on a server whose default level is higher.
    await this.begin('READ COMMITTED', READ_TIMEOUT);
    const results = await this.send([...statements, COMMIT]);
    this.isOpen = false;
    return results.slice(0, -1);
  }

  begin(isolation: IsolationLevel, timeout: number): Promise<void> {
    this.configure = this.server.configure.with([String(timeout + IDLE_GRACE)]);
    return this.start(isolation, raw(`BEGIN ISOLATION LEVEL ${isolation}`));
  }

  async restart(isolation: IsolationLevel): Promise<void> {
    if (!this.isOpen) return;
    this.waiting = [];
    this.isAborted = this.isBroken = false;
    if (isWrapped(this.runner)) await this.send([ROLLBACK]);
    await this.start(isolation, RESTART);
    // Now, since others may be waiting for its rows.
    await this.flush();
  }

  async control(command: string): Promise<void> {
    this.waiting.push(raw(command));
    if (!this.isAborted && !command.startsWith('ROLLBACK') && this.isLazy) return;
    await this.flush();
    this.isAborted = false;
  }

  async execute(statement: AppStatement): Promise<unknown> {
    if (SESSION_LOCK.test(statement.text)) {
      this.hasAppLocks = true;
      if (SESSION_UNLOCK.test(statement.text)) this.waiting.push(KEEP_LOCKS);
    }
    if (!this.isLazy) await this.flush();
    if (this.waiting.length === 0) return statement.sendOn(this.runner);

    // TypeORM's runner asks itself for the connection, and then calls nothing but its `query`.
    const { runner } = this;
    const connect: unknown = Reflect.get(runner, 'connect');
    const query = (text: string, values: unknown): Promise<unknown> => {
      const onFailure = (): void => void (this.isBroken = true);
      return queryAfter({ client: this.client, statements: this.take(), onFailure }, text, values);
    };
    runner.connect = () => Promise.resolve({ query });
    try {
      return await statement.sendOn(runner);
    } finally {
      Object.assign(runner, { connect });
    }
  }

  async expose(): Promise<object> {
    this.mayWait = false;
    await this.flush();
    return this.client;
  }

  /** An error leaves the transaction in place, refusing statements until a savepoint is restored. */
  survived(): Promise<boolean> {
    this.isAborted = true;
    return Promise.resolve(!this.isBroken);
  }

  async assertCommittable(): Promise<void> {
    if (this.isAborted) await this.send([BACKEND]);
    this.isAborted = false;
  }

  async commit(writes: readonly Sql[], condition?: CommitCondition): Promise<void> {
    if (this.runner.isReleased) throw new StatementError(new Error('The connection was lost.'));
    const check = condition && this.server.locks.check(condition);
    const statements = [...writes, ...(this.hasAppLocks ? [KEEP_LOCKS, UNLOCK_ALL] : [])];
    // After a swallowed error, COMMIT alone would roll back and report no error.
    if (check ?? (this.isAborted || !this.mayWait)) statements.push(check ?? BACKEND);
    try {
      await this.send([...statements, COMMIT]);
      this.isOpen = false;
    } catch (error) {
      const { code, statement } = error as PipelineError;
      if (statement === COMMIT) this.hasAppLocks = false;
      if (code === DIVISION_BY_ZERO && statement === check) throw locksLost();
      // At the commit itself, it is a deferred constraint of the app's.
      if (code === UNIQUE_VIOLATION && statement !== COMMIT)
        throw new StatementError(error, 'rival');
      throw error;
    }
  }

  sever(): void {
    this.isOpen = false;
    sever(this.client);
  }

  async close(): Promise<void> {
    this.waiting = [];
    if (this.isOpen) {
      // Before the transaction ends, since a pooler then hands the server connection on.
      const unlock = this.hasAppLocks ? [RESTART, UNLOCK_ALL] : [];
      await this.send([...unlock, ROLLBACK]).catch(() => this.sever());
    }
    forgetTransaction(this.runner);
    await this.runner.release();
  }

  /** Behind a pooler the server's process id must be known before a statement can be stopped. */
  private get isLazy(): boolean {
    return this.mayWait && (isDirect(this.client) || this.backend !== undefined);
  }

  private async start(isolation: IsolationLevel, begin: Sql): Promise<void> {
    if (isWrapped(this.runner)) {
      this.isOpen = true;
      await startWrapped(this.runner, isolation);
    } else {
      this.waiting.push(begin);
    }
    this.waiting.push(this.configure);
    if (this.isLazy) return;
    const [[own] = []] = await this.send([BACKEND]);
    this.backend = Number(own?.backend);
    noteBackend(this.client, this.backend);
  }

  private take(): Sql[] {
    this.isOpen = true;
    return this.waiting.splice(0);
  }

  private async flush(): Promise<void> {
    if (this.waiting.length > 0) await this.send([]);
  }

  /** Gives the rows of `statements` alone. */
  private async send(statements: readonly Sql[]): Promise<Row[][]> {
    const waiting = this.waiting.length > 0 ? this.take() : [];
    return (await sendPipeline(this.client, [...waiting, ...statements])).slice(waiting.length);
  }
}
