import type { ClaimBatch, ClaimReply, ClaimSession } from '../dialect.js';
import type { SideConnection } from '../typeorm/runners.js';
import { CLAIM_LOCK_TIMEOUT } from '../session.js';
import { join, raw, sql, type Row, type Sql } from '../sql.js';
import {
  CATCH_UP,
  NODE,
  sendMysql,
  sever,
  type MysqlConnection,
  type MysqlServer,
} from './mysql-connection.js';

/** Named locks, outside any transaction: a lock on a missing row deadlocks, and none can be tried. */
export class MysqlClaims implements ClaimSession {
  private readonly held = new Set<string>();
  private idleTimeout?: number;

  constructor(
    private readonly side: SideConnection<MysqlConnection>,
    private readonly server: MysqlServer,
  ) {}

  async exchange({ unlocks, claims, read, idleTimeout }: ClaimBatch): Promise<ClaimReply> {
    if (idleTimeout !== this.idleTimeout) await this.configure(idleTimeout);
    for (const lock of unlocks) this.held.delete(lock);
    for (const lock of claims.flat()) this.held.add(lock);

    // Columns are worked out from left to right.
    const columns = [
      sql`CONCAT(${join([raw(`''`), ...unlocks.map((lock) => this.release(lock))])}) AS released`,
      sql`CONCAT(${join([raw(`''`), ...claims.map((locks) => this.try(locks))])}) AS granted`,
      sql`${NODE} AS node`,
    ];
    const [row] = await this.send(sql`SELECT ${join(columns)}`);
    const granted = [...String(row?.granted)].map(Number);
    for (const lock of claims.flatMap((locks, at) => locks.slice(granted[at])))
      this.held.delete(lock);
    return {
      granted,
      rows: read ? await this.send(read) : [],
      node: String(row?.node),
    };
  }

  /** An error leaves nothing to undo. This fails if it was the connection's. */
  async recover(): Promise<void> {
    await this.send(raw('DO 0'));
  }

  async unlockAll(): Promise<void> {
    const releases = [...this.held].map((lock) => sql`@idempotency_lock = ${this.release(lock)}`);
    this.held.clear();
    this.idleTimeout = undefined;
    await this.send(sql`SET ${join([raw('SESSION wait_timeout = DEFAULT'), ...releases])}`);
  }

  send(statement: Sql): Promise<Row[]> {
    return sendMysql(this.side.connection, statement);
  }

  close(): Promise<void> {
    sever(this.side.connection);
    return this.side.close();
  }

  private async configure(idleTimeout: number): Promise<void> {
    const settings = [
      sql`SESSION wait_timeout = ${Math.ceil(idleTimeout / 1000)}`,
      sql`SESSION lock_wait_timeout = ${CLAIM_LOCK_TIMEOUT / 1000}`,
      // Otherwise every batch would read from the first one's snapshot.
      raw('SESSION autocommit = 1'),
      ...(this.server.galera ? [CATCH_UP] : []),
    ];
    await this.send(sql`SET ${join(settings)}`);
    // At READ UNCOMMITTED, a record would be replayed before its commit.
    if (this.server.isolation === 'READ UNCOMMITTED') {
      await this.send(raw('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED'));
    }
    this.idleTimeout = idleTimeout;
  }

  /** One digit. In order, and no further than the first refusal: rivals cannot each take half. */
  private try(locks: readonly string[]): Sql {
    return locks.reduceRight(
      (rest, lock, index) => sql`IF(GET_LOCK(${this.server.lockName(lock)}, 0), ${rest}, ${index})`,
      sql`${locks.length}`,
    );
  }

  private release(lock: string): Sql {
    return sql`IFNULL(RELEASE_LOCK(${this.server.lockName(lock)}), 0)`;
  }
}
