import type { DataSource, EntityMetadata } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import type { Dialect } from '../dialect.js';
import type { BatchSession, Session } from '../session.js';
import { join, raw, sql, type Sql } from '../sql.js';
import { connectOrRelease, createOwnRunner } from '../typeorm/runners.js';
import { SidePool } from '../typeorm/side-pool.js';
import {
  queryUncast,
  renderMysql,
  sendMysql,
  type MysqlConnection,
  type MysqlServer,
} from './mysql-connection.js';
import { ForeignKeys } from './foreign-keys.js';
import { MysqlSession } from './mysql.session.js';
import { StoredCode } from './stored-code.js';

const BACKGROUND_CONNECTIONS = 4;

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
    /^(?:(?:CREATE|DROP)\b(?!\s+(?:OR\s+REPLACE\s+)?(?:TEMPORARY|PREPARE))|(?:ALTER|TRUNCATE|RENAME|LOCK|GRANT|REVOKE|FLUSH|OPTIMIZE|REPAIR)\b|(?:ANALYZE|CHECK)\s+TABLE|SET\b.*(?<![^@]@)\bautocommit\s*:?=)/is;
  readonly factoryIsolation = 'REPEATABLE READ';
  readonly queryUnparsed = queryUncast;
  readonly byPrimaryKey = raw('FORCE INDEX (PRIMARY)');
  readonly isolation: IsolationLevel;
  readonly poolSize: number;
  private readonly server: MysqlServer;
  private readonly storedCode: StoredCode;
  private readonly foreignKeys: ForeignKeys;
  private readonly hasStrictSnapshots: boolean;
  private readonly sidePool: SidePool;
  /**
   * With `replication`, the driver drops the primary for good once a few connections to it have
   * failed. A worker that polls through a restart would cause that, so it gets a plain pool.
   */
  private readonly backgroundPool?: SidePool;

  static async create(dataSource: DataSource): Promise<MysqlDialect> {
    const runner = createOwnRunner(dataSource);
    try {
      const rows = await sendMysql<{ Variable_name: string; Value: string }[]>(
        (await runner.connect()) as MysqlConnection,
        raw(`SHOW VARIABLES WHERE Variable_name IN
          ('transaction_isolation', 'tx_isolation', 'wsrep_on', 'binlog_format',
          'innodb_snapshot_isolation')`),
      );
      const variables = Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
      return new MysqlDialect(dataSource, variables);
    } finally {
      await runner.release();
    }
  }

  private constructor(
    readonly dataSource: DataSource,
    variables: Record<string, string>,
  ) {
    const { extra, replication, poolSize } = dataSource.options as PoolOptions;
    const limit = extra?.connectionLimit ?? replication?.master.poolSize ?? poolSize ?? 10;
    // A limit of 0 is the driver's word for none.
    this.poolSize = Number(limit) || Infinity;
    const level = variables.transaction_isolation ?? variables.tx_isolation;
    this.isolation = String(level).replace('-', ' ') as IsolationLevel;
    this.hasStrictSnapshots = variables.innodb_snapshot_isolation === 'ON';
    this.server = {
      isolation: this.isolation,
      // A server that logs statements refuses to write at a lower level.
      ownIsolation: variables.binlog_format === 'STATEMENT' ? 'REPEATABLE READ' : 'READ COMMITTED',
      isGalera: variables.wsrep_on === 'ON',
    };
    const databases = dataSource.entityMetadatas.flatMap(({ database }) => database ?? []);
    this.storedCode = new StoredCode([...new Set(databases)]);
    this.foreignKeys = new ForeignKeys(dataSource.entityMetadatas);
    this.sidePool = new SidePool(dataSource, { connectionLimit: 1, multipleStatements: true });
    if (replication) {
      this.backgroundPool = new SidePool(dataSource, { connectionLimit: BACKGROUND_CONNECTIONS });
    }
  }

  render(statement: Sql): string {
    return renderMysql(statement);
  }

  canChangeNewerRows(level: IsolationLevel): boolean {
    return level.startsWith('READ') || !this.hasStrictSnapshots;
  }

  pathOf(metadata: EntityMetadata): string[] {
    const { database, tableName } = this.dataSource.driver.parseTableName(metadata);
    return database ? [database, tableName] : [tableName];
  }

  isAnyOf(column: Sql, ids: readonly string[]): Sql {
    return sql`${column} IN (${join(ids)})`;
  }

  isLongerThan(column: Sql, bytes: number): Sql {
    return sql`LENGTH(${column}) > ${raw(String(bytes))}`;
  }

  deleteByKey(table: Sql, condition: Sql): Sql {
    return sql`DELETE ${table} FROM ${table} ${this.byPrimaryKey} WHERE ${condition}`;
  }

  unlessPresent(insert: Sql, key: Sql): Sql {
    return sql`${insert} ON DUPLICATE KEY UPDATE ${key} = ${key}`;
  }

  /**
   * Takes its locks in key order. Locking the rows first with SKIP LOCKED would not do: the delete
   * also waits for rows that it does not name, and two sweepers then deadlock.
   */
  deleteBatch(table: Sql, condition: Sql): Sql {
    return this.deleteByKey(table, condition);
  }

  async connect(createRunner = () => createOwnRunner(this.dataSource)): Promise<BatchSession> {
    const runner = createRunner();
    const connection = await connectOrRelease<MysqlConnection>(runner);
    return new MysqlSession(runner, connection, this.server, this.storedCode, this.foreignKeys);
  }

  async connectForBackground(): Promise<Session> {
    const runner = await this.backgroundPool?.createRunner();
    return this.connect(runner && (() => runner));
  }

  async connectBesidePool(): Promise<BatchSession> {
    const runner = await this.sidePool.createRunner();
    return this.connect(() => runner);
  }

  async close(): Promise<void> {
    await Promise.all([this.sidePool.close(), this.backgroundPool?.close()]);
  }
}
