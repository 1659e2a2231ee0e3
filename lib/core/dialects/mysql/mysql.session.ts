import type { QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import {
  BATCH_LOCK_TIMEOUT,
  isConflict,
  OWN_IDLE_TIMEOUT,
  sendWrites,
  StatementError,
  type AppStatement,
  type Batch,
  type BatchSession,
  type Changes,
  type TransactionFate,
} from '../session.js';
import { join, raw, sql, type Row, type Sql } from '../sql.js';
import { statementsOf } from '../statement-text.js';
import { forgetTransaction, isWrapped, startWrapped } from '../typeorm/runners.js';
import type { ForeignKeys } from './foreign-keys.js';
import { sendMysql, sever, type MysqlConnection, type MysqlServer } from './mysql-connection.js';
import { keepNamedLocks, NAMED_LOCK } from './named-locks.js';
import { NewRows } from './new-rows.js';
import { Snapshot } from './snapshot.js';
import type { StoredCode } from './stored-code.js';

const SERVER_STATUS_IN_TRANSACTION = 1;
const DUPLICATE_ENTRY = 1062;
const READ_ONLY_SERVER = 1290;

const START = raw('START TRANSACTION');
const COMMIT = raw('COMMIT');
const ROLLBACK = raw('ROLLBACK');
const NOTHING = raw('DO 0');
const COUNTERS = raw(`SHOW SESSION STATUS
  WHERE Variable_name IN ('Com_begin', 'Com_commit', 'Com_rollback', 'Handler_rollback')`);

/** Makes a Galera node apply what the others have committed before it answers a read. */
const CATCH_UP = raw('SESSION wsrep_sync_wait = @@SESSION.wsrep_sync_wait | 1');
const SAVE_AND_CATCH_UP = sql`, @idempotency_sync_wait = @@SESSION.wsrep_sync_wait, ${CATCH_UP}`;
const RESTORE_SYNC_WAIT = raw('SESSION wsrep_sync_wait = @idempotency_sync_wait');
const BATCH_SETTINGS = raw(`SESSION autocommit = 1,
  SESSION lock_wait_timeout = ${BATCH_LOCK_TIMEOUT / 1000},
  SESSION innodb_lock_wait_timeout = ${BATCH_LOCK_TIMEOUT / 1000}`);

/** Any other statement may run code that commits, as a procedure or a prepared statement does. */
const STAYS_IN_TRANSACTION =
  /^[\s(]*(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|TABLE|VALUES|DO|SET|USE|SHOW|EXPLAIN|DESC|DESCRIBE|SAVEPOINT|RELEASE|ROLLBACK|CREATE|DROP|PREPARE|DEALLOCATE)\b/i;
/** A rollback does not take these back, nor what a procedure sets. */
const CHANGES_SESSION = /^(?:SET|USE|CREATE|PREPARE|CALL|EXECUTE|BEGIN)\b|:=|\bINTO\s*@/i;

export class MysqlSession implements BatchSession {
  /** What puts the connection back as it was. */
  private readonly cleanUp: Sql[] = [];
  private snapshot: Snapshot;
  private level?: IsolationLevel;
  private isOpen = false;
  private isSevered = false;
  private hasNamedLocks = false;
  private hasAppSettings = false;
  /** The statement that would have reset a setting may be one that a rollback has refused. */
  private mayKeepAppSettings = false;
  /** After a failover, the connection may lead to a replica for as long as it lives. */
  private hasRefusedWrite = false;

  constructor(
    readonly runner: QueryRunner,
    private readonly connection: MysqlConnection,
    private readonly server: MysqlServer,
    private readonly storedCode: StoredCode,
    private readonly foreignKeys: ForeignKeys,
  ) {
    this.snapshot = this.newSnapshot();
  }

  get termination(): Sql {
    return sql`KILL ${this.connection.threadId}`;
  }

  async read(statements: readonly Sql[]): Promise<Row[][]> {
    const { isGalera, isolation } = this.server;
    if (isGalera || isolation === 'READ UNCOMMITTED') {
      await this.begin(OWN_IDLE_TIMEOUT, 'READ COMMITTED');
    }
    const results: Row[][] = [];
    for (const statement of statements) results.push(await this.send(statement));
    return results;
  }

  /** It needs `multipleStatements`, which only the connection beside the pool is sure to have. */
  async sendBatch({ writes, reads }: Batch): Promise<Row[][]> {
    const { isGalera, ownIsolation } = this.server;
    const statements = [
      sql`SET ${join(isGalera ? [BATCH_SETTINGS, CATCH_UP] : [BATCH_SETTINGS])}`,
      raw(`SET SESSION TRANSACTION ISOLATION LEVEL ${ownIsolation}`),
      ...(writes.length > 1 ? [START, ...writes, COMMIT] : writes),
      ...reads,
    ];
    const results = await sendMysql<Row[][]>(this.connection, join(statements, '; '));
    return results.slice(results.length - reads.length);
  }

  async begin(idleTimeout: number, isolation = this.server.ownIsolation): Promise<void> {
    if (isolation === 'REPEATABLE READ') await this.storedCode.refresh(this.connection);
    const idle = Math.ceil(idleTimeout / 1000);
    const catchUp = this.server.isGalera ? SAVE_AND_CATCH_UP : raw('');
    this.cleanUp.push(raw('SESSION wait_timeout = @idempotency_wait_timeout'));
    if (this.server.isGalera) this.cleanUp.push(RESTORE_SYNC_WAIT);
    await this.send(
      sql`SET @idempotency_wait_timeout = @@SESSION.wait_timeout, SESSION wait_timeout = ${idle}${catchUp}`,
    );
    await this.start(isolation);
  }

  ping(): Promise<unknown> {
    return this.send(NOTHING);
  }

  async restart(isolation: IsolationLevel): Promise<void> {
    this.mayKeepAppSettings = this.hasAppSettings;
    await this.send(ROLLBACK);
    await this.start(isolation);
  }

  async control(command: string): Promise<void> {
    this.snapshot.newRows.noteControl(command);
    await this.send(raw(command));
  }

  async execute(
    statement: AppStatement,
    appTransaction?: number,
    leadsToUpdate = false,
  ): Promise<unknown> {
    const parts = statementsOf(statement.text, 'mysql');
    this.hasAppSettings ||= parts.some((part) => CHANGES_SESSION.test(part));
    const send = async (text: string): Promise<unknown> => {
      if (NAMED_LOCK.test(statement.text)) {
        this.hasNamedLocks = true;
        await keepNamedLocks(this.connection, statement);
      }
      return statement.sendOn(this.runner, text);
    };
    if (this.level === 'REPEATABLE READ' && appTransaction !== undefined) {
      return this.snapshot.execute(statement, appTransaction, leadsToUpdate, send);
    }
    this.snapshot.newRows.forget();
    return send(statement.text);
  }

  noteLock(): void {
    this.snapshot.noteLock();
  }

  mayEndTransaction(text: string): boolean {
    return !statementsOf(text, 'mysql').every((part) => STAYS_IN_TRANSACTION.test(part));
  }

  /** The session's counters include the statements that a procedure runs. */
  async watchTransaction(): Promise<(error: unknown) => Promise<TransactionFate>> {
    const before = await this.counters();
    return async (error) => {
      const [isOpen, after] = [await this.isInTransaction(), await this.counters()];
      const hasRun = (counter: string): boolean => after[counter] !== before[counter];
      const hasCommitted = hasRun('Com_begin') || hasRun('Com_commit');
      if (isOpen && !hasCommitted && !hasRun('Com_rollback')) {
        return { mayHaveCommitted: false, mayHaveRolledBack: false };
      }
      // Otherwise every later statement would commit by itself.
      if (!isOpen) await this.start(this.level ?? this.server.isolation);
      return {
        // After a procedure's ROLLBACK or DDL, its other statements commit one by one.
        mayHaveCommitted: hasCommitted || hasRun('Com_rollback') || !isConflict(error),
        mayHaveRolledBack: hasRun('Com_rollback') || hasRun('Handler_rollback'),
      };
    };
  }

  expose(): Promise<object> {
    return Promise.resolve(this.connection);
  }

  /** A deadlock ends the transaction, and every later statement would commit by itself. */
  survived(error: unknown): Promise<boolean> {
    const { errno } = error as { errno?: number };
    this.hasRefusedWrite ||= errno === READ_ONLY_SERVER;
    // Whoever meets a duplicate expects to find it next.
    if (errno === DUPLICATE_ENTRY) this.noteLock();
    return this.isInTransaction();
  }

  async commit({ writes, record }: Changes): Promise<void> {
    this.snapshot.assertCommittable();
    if (!this.isOpen && writes.length > 0) await this.begin(OWN_IDLE_TIMEOUT);
    const all = record && this.isOpen ? [...writes, record] : writes;
    let isSent = false;
    try {
      await sendWrites(all, (write) => this.send(write));
      isSent = true;
      // A record with nothing beside it commits by itself.
      await this.send(this.isOpen ? COMMIT : (record ?? NOTHING));
    } catch (error) {
      if ((error as StatementError).kind === 'rival') throw error;
      this.hasRefusedWrite = true;
      throw isSent ? new StatementError(error, 'unknown') : error;
    }
    this.isOpen = false;
  }

  sever(): void {
    this.isSevered = true;
    sever(this.connection);
  }

  async close(): Promise<void> {
    this.mayKeepAppSettings ||= this.isOpen && this.hasAppSettings;
    const cleanUp = this.cleanUp.splice(0);
    if (this.hasNamedLocks) cleanUp.push(raw('@idempotency_lock = RELEASE_ALL_LOCKS()'));
    try {
      if (this.isOpen && !this.isSevered) await this.send(ROLLBACK);
      if (cleanUp.length > 0 && !this.isSevered) await this.send(sql`SET ${join(cleanUp)}`);
    } catch {
      this.sever();
    }
    if (this.hasRefusedWrite || this.mayKeepAppSettings) this.sever();
    forgetTransaction(this.runner);
    await this.runner.release();
  }

  private async start(isolation: IsolationLevel): Promise<void> {
    this.isOpen = true;
    this.level = isolation;
    this.snapshot = this.newSnapshot();
    if (isWrapped(this.runner)) return startWrapped(this.runner, isolation);
    if (isolation !== this.server.isolation) {
      await this.send(raw(`SET TRANSACTION ISOLATION LEVEL ${isolation}`));
    }
    await this.send(START);
  }

  private newSnapshot(): Snapshot {
    return new Snapshot(this.storedCode, new NewRows(this.foreignKeys, this.connection));
  }

  private async isInTransaction(): Promise<boolean> {
    const { serverStatus } = await sendMysql<{ serverStatus: number }>(this.connection, NOTHING);
    return (serverStatus & SERVER_STATUS_IN_TRANSACTION) !== 0;
  }

  private async counters(): Promise<Row> {
    const rows = await this.send(COUNTERS);
    return Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value])) as Row;
  }

  private send(statement: Sql): Promise<Row[]> {
    return sendMysql(this.connection, statement);
  }
}
