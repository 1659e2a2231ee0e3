import type { DataSource, EntityMetadata } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import type { ClaimSession, Dialect } from '../dialect.js';
import { connectBesidePool, connectOrRelease, createOwnRunner } from '../typeorm/runners.js';
import type { Session } from '../session.js';
import { raw, sql, type Sql } from '../sql.js';
import { renderPostgres, sendPipeline, type PgClient } from './pg-pipeline.js';
import { queryAsText } from './pg-unparsed.js';
import { PostgresClaims } from './postgres.claims.js';
import { PostgresLocks } from './postgres.locks.js';
import { PostgresSession, type PostgresServer } from './postgres.session.js';

/** Frees a dead client's rows in mid-statement. PostgreSQL 13, and any on Windows, refuses it. */
const WATCH_CLIENT = `set_config('client_connection_check_interval', '100', true)`;

export class PostgresDialect implements Dialect {
  readonly now = raw('floor(extract(epoch FROM statement_timestamp()) * 1000)::bigint');
  readonly factoryIsolation = 'READ COMMITTED';
  readonly abortsOnError = true;
  readonly queryUnparsed = queryAsText;
  readonly poolSize: number;

  static async create(dataSource: DataSource, namespace: string): Promise<PostgresDialect> {
    const runner = createOwnRunner(dataSource);
    try {
      const client = (await runner.connect()) as PgClient;
      const [[level] = []] = await sendPipeline(client, [
        raw(`SELECT upper(current_setting('default_transaction_isolation')) AS name`),
      ]);
      const watch = await sendPipeline(client, [raw(`SELECT ${WATCH_CLIENT}`)]).then(
        () => raw(`, ${WATCH_CLIENT}`),
        () => raw(''),
      );
      return new PostgresDialect(dataSource, level?.name as IsolationLevel, {
        configure: sql`SELECT set_config('idle_in_transaction_session_timeout', ${null}, true)${watch}`,
        locks: new PostgresLocks(namespace),
      });
    } finally {
      await runner.release();
    }
  }

  private constructor(
    readonly dataSource: DataSource,
    readonly isolation: IsolationLevel,
    private readonly server: PostgresServer,
  ) {
    const { extra, poolSize } = dataSource.options as {
      extra?: { max?: number };
      poolSize?: number;
    };
    this.poolSize = Number(extra?.max ?? poolSize ?? 10);
  }

  render(statement: Sql): string {
    return renderPostgres(statement);
  }

  isConflict(error: unknown): boolean {
    return /^40/.test(String((error as { code?: unknown } | undefined)?.code));
  }

  pathOf(metadata: EntityMetadata): string[] {
    const { schema, tableName } = this.dataSource.driver.parseTableName(metadata);
    return schema ? [schema, tableName] : [tableName];
  }

  isAnyOf(column: Sql, ids: readonly string[]): Sql {
    return sql`${column} = ANY(${`{${ids.join()}}`})`;
  }

  unlessPresent(insert: Sql, key: Sql): Sql {
    return sql`${insert} ON CONFLICT (${key}) DO NOTHING`;
  }

  deleteBatch(table: Sql, condition: Sql, key: Sql): Sql {
    return sql`DELETE FROM ${table}
      WHERE ${key} IN (SELECT ${key} FROM ${table} WHERE ${condition} FOR UPDATE SKIP LOCKED)`;
  }

  async connect(createRunner = () => createOwnRunner(this.dataSource)): Promise<Session> {
    const runner = createRunner();
    return new PostgresSession(runner, await connectOrRelease<PgClient>(runner), this.server);
  }

  async connectForClaims(onLost: () => void): Promise<ClaimSession> {
    const side = await connectBesidePool<PgClient>(this.dataSource, {
      max: 1,
      min: 0,
      connectionTimeoutMillis: 10_000,
    });
    side.connection.on('error', onLost);
    return new PostgresClaims(side, this.server.locks);
  }

  isLocked(lock: string): Sql {
    return this.server.locks.isLocked(lock);
  }

  isCommitting(lock: string): Sql {
    return this.server.locks.isCommitting(lock);
  }
}
