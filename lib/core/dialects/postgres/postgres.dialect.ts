import type { DataSource, EntityMetadata, QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import type { Dialect } from '../dialect.js';
import type { BatchSession, Session } from '../session.js';
import { raw, sql, type Sql } from '../sql.js';
import { connectOrRelease, createOwnRunner } from '../typeorm/runners.js';
import { SidePool } from '../typeorm/side-pool.js';
import { queryAsText, queryTogether, renderPostgres, type PgClient } from './pg-client.js';
import { PostgresSession } from './postgres.session.js';

/** Frees a dead client's rows in mid-statement. PostgreSQL 13, and any on Windows, refuses it. */
const WATCH_CLIENT = `set_config('client_connection_check_interval', '100', true)`;
const DEFAULT_LEVEL = `SELECT upper(current_setting('default_transaction_isolation')) AS name`;

export class PostgresDialect implements Dialect {
  readonly now = raw('floor(extract(epoch FROM statement_timestamp()) * 1000)::bigint');
  readonly factoryIsolation = 'READ COMMITTED';
  readonly abortsOnError = true;
  readonly queryUnparsed = queryAsText;
  readonly byPrimaryKey = raw('');
  readonly poolSize: number;
  private readonly sidePool: SidePool;

  static async create(dataSource: DataSource): Promise<PostgresDialect> {
    const runner = createOwnRunner(dataSource);
    try {
      const client = (await runner.connect()) as PgClient;
      const [level] = (await queryAsText(client, DEFAULT_LEVEL)).rows;
      const watch = await queryAsText(client, `SELECT ${WATCH_CLIENT}`).then(
        () => raw(`, ${WATCH_CLIENT}`),
        () => raw(''),
      );
      const idle = sql`set_config('idle_in_transaction_session_timeout', ${null}, true)`;
      const limits = sql`SELECT pg_backend_pid() AS backend, ${idle}${watch}`;
      return new PostgresDialect(dataSource, level?.name as IsolationLevel, limits);
    } finally {
      await runner.release();
    }
  }

  private constructor(
    readonly dataSource: DataSource,
    readonly isolation: IsolationLevel,
    private readonly limits: Sql,
  ) {
    const { extra, poolSize } = dataSource.options as {
      extra?: { max?: number };
      poolSize?: number;
    };
    this.poolSize = Number(extra?.max ?? poolSize ?? 10);
    this.sidePool = new SidePool(dataSource, { max: 1, min: 0, connectionTimeoutMillis: 4000 });
  }

  render(statement: Sql): string {
    return renderPostgres(statement);
  }

  isConflict(error: unknown): boolean {
    return /^40/.test(String((error as { code?: unknown } | undefined)?.code));
  }

  canChangeNewerRows(level: IsolationLevel): boolean {
    return level.startsWith('READ');
  }

  pathOf(metadata: EntityMetadata): string[] {
    const { schema, tableName } = this.dataSource.driver.parseTableName(metadata);
    return schema ? [schema, tableName] : [tableName];
  }

  isAnyOf(column: Sql, ids: readonly string[]): Sql {
    return sql`${column} = ANY(${`{${ids.join()}}`})`;
  }

  /** The first test reads no large value, and the second catches one that compresses well. */
  isLongerThan(column: Sql, bytes: number): Sql {
    const limit = raw(String(bytes));
    return sql`pg_column_size(${column}) > ${limit} OR octet_length(${column}::text) > ${limit}`;
  }

  combineInserts(first: Sql, second: Sql): Sql {
    return sql`WITH inserted AS (${first}) ${second}`;
  }

  unlessPresent(insert: Sql, key: Sql): Sql {
    return sql`${insert} ON CONFLICT (${key}) DO NOTHING`;
  }

  deleteByKey(table: Sql, condition: Sql): Sql {
    return sql`DELETE FROM ${table} WHERE ${condition}`;
  }

  deleteBatch(table: Sql, condition: Sql, key: Sql): Sql {
    return sql`DELETE FROM ${table}
      WHERE ${key} IN (SELECT ${key} FROM ${table} WHERE ${condition} FOR UPDATE SKIP LOCKED)`;
  }

  async tryInTransaction(runner: QueryRunner, update: Sql): Promise<boolean> {
    const client = (await runner.connect()) as PgClient;
    const savepoint = (command: string): Sql => raw(`${command} idempotency_mark`);
    try {
      const statements = [savepoint('SAVEPOINT'), sql`${update} RETURNING 1`, savepoint('RELEASE')];
      return (await queryTogether(client, statements))[1]?.rows.length === 1;
    } catch {
      await queryTogether(client, [savepoint('ROLLBACK TO')]).catch(() => undefined);
      return false;
    }
  }

  async connect(createRunner = () => createOwnRunner(this.dataSource)): Promise<BatchSession> {
    const runner = createRunner();
    return new PostgresSession(runner, await connectOrRelease<PgClient>(runner), this.limits);
  }

  connectForBackground(): Promise<Session> {
    return this.connect();
  }

  async connectBesidePool(): Promise<BatchSession> {
    const runner = await this.sidePool.createRunner();
    return this.connect(() => runner);
  }

  close(): Promise<void> {
    return this.sidePool.close();
  }
}
