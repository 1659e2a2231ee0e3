import type { QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import {
  BATCH_LOCK_TIMEOUT,
  OWN_IDLE_TIMEOUT,
  sendWrites,
  StatementError,
  type AppStatement,
  type Batch,
  type BatchSession,
  type Changes,
} from '../session.js';
import { raw, sql, type Row, type Sql } from '../sql.js';
import {
  queryAsText,
  queryTogether,
  renderPostgres,
  type PgClient,
  type PgResult,
} from './pg-client.js';

const UNIQUE_VIOLATION = '23505';
const READ_ONLY_TRANSACTION = '25006';

const COMMIT = raw('COMMIT');
const ROLLBACK = raw('ROLLBACK');
/** Behind a pooler, it keeps the server connection and so whatever the app has set on it. */
const RESTART = raw('ROLLBACK AND CHAIN');
const NOTHING = raw('SELECT');
/** At a higher level, all the statements of a round trip would share one snapshot. */
const FRESH_READS = raw('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
const BEGIN_BATCH = raw('BEGIN ISOLATION LEVEL READ COMMITTED');
const LIMIT_WAIT = raw(`SET LOCAL lock_timeout = ${BATCH_LOCK_TIMEOUT}`);
const SKIP_FLUSH = raw('SET LOCAL synchronous_commit = off');

const SESSION_LOCK = /\bpg_(?:try_)?advisory_(?:un)?lock/i;
const SESSION_UNLOCK = /\bpg_advisory_unlock/i;
const UNLOCK_ALL = raw('SELECT pg_advisory_unlock_all()');
/** Takes each of the session's advisory locks once more, until the transaction ends. */
const KEEP_LOCKS = raw(`SELECT CASE
  WHEN objsubid = 1 AND exclusive THEN pg_try_advisory_xact_lock(id)
  WHEN objsubid = 1 THEN pg_try_advisory_xact_lock_shared(id)
  WHEN exclusive THEN pg_try_advisory_xact_lock(classid::int, objid::int)
  ELSE pg_try_advisory_xact_lock_shared(classid::int, objid::int) END
  FROM pg_locks, LATERAL (SELECT mode = 'ExclusiveLock' AS exclusive,
    (classid::bigint << 32) | objid::bigint AS id) AS held
  WHERE locktype = 'advisory' AND granted AND pid = pg_backend_pid()`);

export class PostgresSession implements BatchSession {
  /** Savepoint commands, which share one round trip before the next statement. */
  private waiting: Sql[] = [];
  private configure = NOTHING;
  /** As the server gives it. Behind a pooler, the client is told of another process id. */
  private backend?: number;
  private isOpen = false;
  /** A statement has failed, so the next command must show its own result. */
  isAborted = false;
  private hasAppLocks = false;
  /** The app can reach the connection past `execute`, so no command may wait. */
  private isExposed = false;
  /** After a failover, the connection may lead to a standby for as long as it lives. */
  private hasRefusedWrite = false;

  /** `limits` sets a transaction's limits and gives its `backend`. Its value is the idle timeout. */
  constructor(
    readonly runner: QueryRunner,
    private readonly client: PgClient,
    private readonly limits: Sql,
  ) {}

  get termination(): Sql | undefined {
    return this.backend ? sql`SELECT pg_terminate_backend(${this.backend})` : undefined;
  }

  async read(statements: readonly Sql[]): Promise<Row[][]> {
    const results = await this.send([FRESH_READS, ...statements], { readsRows: true });
    return results.slice(1).map(({ rows }) => rows);
  }

  async sendBatch({ writes, reads, isDurable }: Batch): Promise<Row[][]> {
    const settings = isDurable ? [LIMIT_WAIT] : [LIMIT_WAIT, SKIP_FLUSH];
    const statements = [
      ...(writes.length > 0 ? [BEGIN_BATCH, ...settings, ...writes, COMMIT] : []),
      ...(reads.length > 0 ? [LIMIT_WAIT, ...reads] : []),
    ];
    const results = await this.send(statements, { readsRows: true });
    return results.slice(results.length - reads.length).map(({ rows }) => rows);
  }

  begin(idleTimeout: number, isolation: IsolationLevel = 'READ COMMITTED'): Promise<void> {
    this.configure = this.limits.with([String(idleTimeout)]);
    return this.start(raw(`BEGIN ISOLATION LEVEL ${isolation}`));
  }

  ping(): Promise<unknown> {
    // Unlike any other statement, an empty one is accepted after an error too.
    return queryAsText(this.client, ';');
  }

  async restart(): Promise<void> {
    this.waiting = [];
    this.isAborted = false;
    await this.start(RESTART);
  }

  async control(command: string): Promise<void> {
    this.waiting.push(raw(command));
    // A rollback goes at once, since others may be waiting for its rows.
    if (!this.isAborted && !this.isExposed && !command.startsWith('ROLLBACK')) return;
    await this.send([]);
    this.isAborted = false;
  }

  async execute(statement: AppStatement): Promise<unknown> {
    if (SESSION_LOCK.test(statement.text)) {
      this.hasAppLocks = true;
      if (SESSION_UNLOCK.test(statement.text)) this.waiting.push(KEEP_LOCKS);
    }
    if (this.waiting.length > 0) await this.send([]);
    return statement.sendOn(this.runner);
  }

  async expose(): Promise<object> {
    this.isExposed = true;
    if (this.waiting.length > 0) await this.send([]);
    return this.client;
  }

  /** An error leaves the transaction in place, refusing statements until a savepoint is restored. */
  survived(error: unknown): Promise<boolean> {
    this.isAborted = true;
    this.note(error);
    return Promise.resolve(true);
  }

  async commit({ writes, record }: Changes): Promise<void> {
    if (this.runner.isReleased) throw new StatementError(new Error('The connection was lost.'));
    if (writes.length > 0) {
      if (!this.isOpen) await this.begin(OWN_IDLE_TIMEOUT);
      if (this.waiting.length > 0) await this.send([]);
      await sendWrites(writes, (write) => this.sendWithParameters(write));
    }
    const last = [
      ...(record ? [record] : []),
      ...(this.hasAppLocks ? [KEEP_LOCKS, UNLOCK_ALL] : []),
      ...(this.isOpen ? [COMMIT] : []),
    ];
    const results = await this.send(last, { isCommit: true });
    this.isOpen = false;
    if (results.at(-1)?.command === 'ROLLBACK') {
      throw new StatementError(new Error('A statement had failed, so PostgreSQL rolled it back.'));
    }
  }

  sever(): void {
    this.isOpen = false;
    // That also keeps the pool from handing it out again.
    this.client.end().catch(() => undefined);
  }

  async close(): Promise<void> {
    this.waiting = [];
    if (this.isOpen) {
      // Before the transaction ends, since a pooler then hands the server connection on.
      const unlock = this.hasAppLocks ? [RESTART, UNLOCK_ALL] : [];
      await this.send([...unlock, ROLLBACK]).catch(() => this.sever());
    }
    if (this.hasRefusedWrite) this.sever();
    await this.runner.release();
  }

  private async start(begin: Sql): Promise<void> {
    this.isOpen = true;
    const results = await this.send([begin, this.configure]);
    this.backend = Number(results.at(-1)?.rows[0]?.backend);
  }

  /** The commands that are waiting go first. */
  private send(
    statements: readonly Sql[],
    { isCommit = false, readsRows = false } = {},
  ): Promise<PgResult[]> {
    return queryTogether(this.client, [...this.waiting.splice(0), ...statements], {
      readsRows,
    }).catch((error: unknown) => this.fail(error, isCommit));
  }

  private sendWithParameters(statement: Sql): Promise<Row[]> {
    return queryAsText(this.client, renderPostgres(statement), statement.values).then(
      ({ rows }) => rows,
      (error: unknown) => this.fail(error, false),
    );
  }

  private fail(error: unknown, isCommit: boolean): never {
    const { code = '', severity } = error as { code?: string; severity?: string };
    this.note(error);
    if (code === UNIQUE_VIOLATION) throw new StatementError(error, 'rival');
    // Classes 08, 57, 58 and XX speak of the connection or the server, not of the statement.
    const isOfConnection = severity === undefined || /^(?:08|57|58|XX)/.test(code);
    throw new StatementError(error, isCommit && isOfConnection ? 'unknown' : 'rejected');
  }

  private note(error: unknown): void {
    this.hasRefusedWrite ||= (error as { code?: string }).code === READ_ONLY_TRANSACTION;
  }
}
