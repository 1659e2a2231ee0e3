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
  type Shortfall,
} from '../session.js';
import { join, raw, sql, type Row, type Sql } from '../sql.js';
import {
  CATCH_UP,
  NODE,
  sendMysql,
  sever,
  type MysqlConnection,
  type MysqlServer,
} from './mysql-connection.js';
import { MysqlAppLocks } from './mysql.app-locks.js';

const SERVER_STATUS_IN_TRANSACTION = 1;
const READ_TIMEOUT = 5000;
/** In seconds: how long a commit waits for another that is under way for the same lock. */
const COMMIT_WAIT = 2;

const SAVE_AND_CATCH_UP = sql`, @idempotency_sync_wait = @@SESSION.wsrep_sync_wait, ${CATCH_UP}`;
const RESTORE_SYNC_WAIT = raw('SESSION wsrep_sync_wait = @idempotency_sync_wait');

export class MysqlSession implements Session {
  private readonly appLocks: MysqlAppLocks;
  /** What puts the connection back as it was. */
  private readonly cleanUp: Sql[] = [];
  private isOpen = false;
  private isSevered = false;

  constructor(
    readonly runner: QueryRunner,
    private readonly connection: MysqlConnection,
    private readonly server: MysqlServer,
  ) {
    this.appLocks = new MysqlAppLocks(runner, (statement) => this.send(statement));
  }

  get cancellation(): Sql {
    return sql`KILL QUERY ${this.connection.threadId}`;
  }

  async read(statements: readonly Sql[]): Promise<Row[][]> {
    const { galera, isolation } = this.server;
    if (galera || isolation === 'READ UNCOMMITTED')
      await this.begin('READ COMMITTED', READ_TIMEOUT);
    const results: Row[][] = [];
    for (const statement of statements) results.push(await this.send(statement));
    return results;
  }

  async begin(isolation: IsolationLevel, timeout: number): Promise<void> {
    const idle = Math.ceil((timeout + IDLE_GRACE) / 1000);
    const catchUp = this.server.galera ? SAVE_AND_CATCH_UP : raw('');
    this.cleanUp.push(raw('SESSION wait_timeout = @idempotency_wait_timeout'));
    if (this.server.galera) this.cleanUp.push(RESTORE_SYNC_WAIT);
    await this.send(
      sql`SET @idempotency_wait_timeout = @@SESSION.wait_timeout, SESSION wait_timeout = ${idle}${catchUp}`,
    );
    await this.start(isolation);
  }

  async restart(isolation: IsolationLevel): Promise<void> {
    await this.send(raw('ROLLBACK'));
    await this.start(isolation);
  }

  async control(command: string): Promise<void> {
    await this.send(raw(command));
  }

  execute(statement: AppStatement, shortfall?: Shortfall): Promise<unknown> {
    return this.appLocks.execute(statement, shortfall);
  }

  expose(): Promise<object> {
    return Promise.resolve(this.connection);
  }

  /** A deadlock ends the transaction, and every later statement would commit by itself. */
  async survived(): Promise<boolean> {
    const { serverStatus } = await sendMysql<{ serverStatus: number }>(
      this.connection,
      raw('DO 0'),
    );
    return (serverStatus & SERVER_STATUS_IN_TRANSACTION) !== 0;
  }

  async commit(writes: readonly Sql[], condition?: CommitCondition): Promise<void> {
    for (const write of writes) await this.send(write);
    if (condition) await this.check(condition);
    await this.send(raw('COMMIT')).catch((error: StatementError) => {
      throw error.kind === 'rival' ? error : new StatementError(error, 'unknown');
    });
    this.isOpen = false;
  }

  sever(): void {
    this.isSevered = true;
    sever(this.connection);
  }

  async close(): Promise<void> {
    const cleanUp = this.cleanUp.splice(0);
    if (this.appLocks.hasNamedLocks) cleanUp.push(raw('@idempotency_lock = RELEASE_ALL_LOCKS()'));
    try {
      if (this.isOpen && !this.isSevered) await this.send(raw('ROLLBACK'));
      if (cleanUp.length > 0 && !this.isSevered) await this.send(sql`SET ${join(cleanUp)}`);
    } catch {
      this.sever();
    }
    forgetTransaction(this.runner);
    await this.runner.release();
  }

  private async start(isolation: IsolationLevel): Promise<void> {
    this.isOpen = true;
    if (isWrapped(this.runner)) return startWrapped(this.runner, isolation);
    if (isolation !== this.server.isolation) {
      await this.send(raw(`SET TRANSACTION ISOLATION LEVEL ${isolation}`));
    }
    await this.send(raw('START TRANSACTION'));
  }

  private async check({ owner, locks, node = '' }: CommitCondition): Promise<void> {
    const { server } = this;
    const names = locks.map((lock) => server.commitName(lock));
    this.cleanUp.push(...names.map((name) => sql`@idempotency_lock = RELEASE_LOCK(${name})`));
    const marks = names.map((name) => sql`GET_LOCK(${name}, ${COMMIT_WAIT})`);
    const holderOf = (lock = owner): Sql => sql`IS_USED_LOCK(${server.lockName(lock)})`;
    // A load balancer may have sent the two connections to different nodes, which share no locks.
    const isElsewhere = server.galera ? sql`${NODE} <> ${node}` : raw('FALSE');
    const [row] = await this.send(
      sql`SELECT ${join(marks, ' AND ')} AND (${holderOf(owner)} = ${holderOf(locks[0])} OR ${isElsewhere}) AS holds`,
    );
    if (Number(row?.holds) !== 1) throw locksLost();
  }

  private send(statement: Sql): Promise<Row[]> {
    return sendMysql(this.connection, statement);
  }
}
