import type { DataSource, EntityMetadata } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import type { ClaimSession, Dialect } from '../dialect.js';
import { connectBesidePool, connectOrRelease, createOwnRunner } from '../typeorm/runners.js';
import type { Session } from '../session.js';
import { join, raw, sql, type Sql } from '../sql.js';
import {
  queryUncast,
  renderMysql,
  sendMysql,
  type MysqlConnection,
  type MysqlServer,
} from './mysql-connection.js';
import { MysqlClaims } from './mysql.claims.js';
import { MysqlSession } from './mysql.session.js';

interface PoolOptions {
  extra?: { connectionLimit?: number };
  replication?: { master: { poolSize?: number } };
  poolSize?: number;
}

/** MySQL and MariaDB. */
export class MysqlDialect implements Dialect {
  /** Through UTC, since the session's time zone repeats an hour every autumn. */
  readonly now = raw(`(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)`);
  readonly implicitCommit =
    /^(?:(?:CREATE|DROP)\b(?!\s+(?:OR\s+REPLACE\s+)?(?:TEMPORARY|PREPARE))|(?:ALTER|TRUNCATE|RENAME|LOCK|GRANT|REVOKE|FLUSH|OPTIMIZE|REPAIR)\b|(?:ANALYZE|CHECK)\s+TABLE|SET\b[^=]*\bautocommit\b)/i;
  readonly factoryIsolation = 'REPEATABLE READ';
  readonly queryUnparsed = queryUncast;
  readonly freshIsolation?: IsolationLevel;
  readonly isolation: IsolationLevel;
  readonly multiPrimary: boolean;
  readonly poolSize: number;
  private readonly server: MysqlServer;

  static async create(dataSource: DataSource, namespace: string): Promise<MysqlDialect> {
    const runner = createOwnRunner(dataSource);
    try {
      const rows = await sendMysql<{ Variable_name: string; Value: string }[]>(
        (await runner.connect()) as MysqlConnection,
        raw(`SHOW VARIABLES WHERE Variable_name IN
          ('transaction_isolation', 'tx_isolation', 'wsrep_on', 'binlog_format')`),
      );
      const variables = Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
      return new MysqlDialect(dataSource, variables, namespace);
    } finally {
      await runner.release();
    }
  }

  private constructor(
    readonly dataSource: DataSource,
    variables: Record<string, string>,
    namespace: string,
  ) {
    const { extra, replication, poolSize } = dataSource.options as PoolOptions;
    const limit = extra?.connectionLimit ?? replication?.master.poolSize ?? poolSize ?? 10;
    // A limit of 0 is the driver's word for none.
    this.poolSize = Number(limit) || Infinity;
    const level = variables.transaction_isolation ?? variables.tx_isolation;
    this.isolation = String(level).replace('-', ' ') as IsolationLevel;
    this.multiPrimary = variables.wsrep_on === 'ON';
    // A server that logs statements refuses to write at a lower level.
    if (variables.binlog_format !== 'STATEMENT') this.freshIsolation = 'READ COMMITTED';
    // Lock names are server-wide, and at most 64 characters long.
    const lockName = (lock: string): string => `idempotency:${namespace.slice(0, 16)}:${lock}`;
    this.server = {
      isolation: this.isolation,
      galera: this.multiPrimary,
      lockName,
      commitName: (lock) => `${lockName(lock)}:c`,
    };
  }

  render(statement: Sql): string {
    return renderMysql(statement);
  }

  pathOf(metadata: EntityMetadata): string[] {
    const { database, tableName } = this.dataSource.driver.parseTableName(metadata);
    return database ? [database, tableName] : [tableName];
  }

  isAnyOf(column: Sql, ids: readonly string[]): Sql {
    return sql`${column} IN (${join(ids)})`;
  }

  unlessPresent(insert: Sql, key: Sql): Sql {
    return sql`${insert} ON DUPLICATE KEY UPDATE ${key} = ${key}`;
  }

  /**
   * Takes its locks in key order. Locking the rows first with SKIP LOCKED would not do: the delete
   * also waits for rows that it does not name, and two sweepers then deadlock.
   */
  deleteBatch(table: Sql, condition: Sql): Sql {
    return sql`DELETE ${table} FROM ${table} FORCE INDEX (PRIMARY) WHERE ${condition}`;
  }

  async connect(createRunner = () => createOwnRunner(this.dataSource)): Promise<Session> {
    const runner = createRunner();
    return new MysqlSession(runner, await connectOrRelease<MysqlConnection>(runner), this.server);
  }

  async connectForClaims(onLost: () => void): Promise<ClaimSession> {
    const side = await connectBesidePool<MysqlConnection>(this.dataSource, { connectionLimit: 1 });
    side.connection.on('error', onLost);
    side.connection.on('end', onLost);
    return new MysqlClaims(side, this.server);
  }

  isLocked(lock: string): Sql {
    const isLocked = sql`IS_USED_LOCK(${this.server.lockName(lock)}) IS NOT NULL`;
    return sql`(${isLocked} OR ${this.isCommitting(lock)})`;
  }

  isCommitting(lock: string): Sql {
    return sql`(IS_USED_LOCK(${this.server.commitName(lock)}) IS NOT NULL)`;
  }
}
