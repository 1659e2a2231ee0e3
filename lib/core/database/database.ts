import type { Type } from '@nestjs/common';
import type {
  DataSource,
  ObjectLiteral,
  QueryBuilder,
  QueryRunner,
  SelectQueryBuilder,
} from 'typeorm';
import type { Dialect } from '../dialects/dialect.js';
import { findOwnMetadata } from '../dialects/own-entities.js';
import { sql, type Row, type Sql } from '../dialects/sql.js';
import { Table } from '../dialects/table.js';
import { ownValues, queryOn } from '../dialects/typeorm/own-reads.js';
import type { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { BackgroundQueries } from './background-queries.js';
import { shortTransaction } from './short-transaction.js';

/**
 * Runs the module's own queries on the primary. Each runs in the `transaction` that it is given, or
 * else in the caller's attempt, if there is one.
 */
export class Database {
  readonly dataSource: DataSource;
  /** The database's clock in epoch milliseconds, as SQL for a query builder. */
  readonly nowSql: string;
  readonly background: BackgroundQueries;

  constructor(
    readonly name: string,
    readonly dialect: Dialect,
    private readonly ambient: AmbientTransaction,
  ) {
    this.dataSource = dialect.dataSource;
    this.nowSql = dialect.render(dialect.now);
    this.background = new BackgroundQueries(dialect, ambient, this.select.bind(this));
  }

  has(entity: Type): boolean {
    return findOwnMetadata(this.dataSource, entity) !== undefined;
  }

  table<Entity extends object>(entity: Type<Entity>, alias: string): Table<Entity> {
    const metadata = findOwnMetadata(this.dataSource, entity);
    if (!metadata) {
      throw new Error(
        `Data source "${this.name}" has no ${entity.name} entity, so IdempotencyModule cannot ` +
          `store it. Add ...idempotencyEntities to its entities.`,
      );
    }
    const repository = this.dataSource.getRepository<Entity>(metadata.target);
    return new Table(repository, alias, this.dialect.pathOf(metadata));
  }

  select(query: SelectQueryBuilder<ObjectLiteral>, transaction?: QueryRunner): Promise<Row[]> {
    return this.read(...query.getQueryAndParameters(), transaction);
  }

  /** Locks the rows that it reads. SQLite has no row locks, and runs one transaction at a time. */
  forUpdate(query: SelectQueryBuilder<ObjectLiteral>): SelectQueryBuilder<ObjectLiteral> {
    return this.dialect.shared ? query : query.setLock('pessimistic_write');
  }

  selectForUpdate(
    query: SelectQueryBuilder<ObjectLiteral>,
    transaction: QueryRunner,
  ): Promise<Row[]> {
    return this.select(this.forUpdate(query), transaction);
  }

  /** On MySQL: the caller's attempt may have a snapshot by now, which only a locking read sees past. */
  get hasSnapshot(): boolean {
    const attempt = this.ambient.current();
    const levels = [this.dialect.factoryIsolation, attempt?.connection?.isWanted && attempt.level];
    return levels.every((level) => level === 'REPEATABLE READ');
  }

  async execute(query: QueryBuilder<ObjectLiteral>, transaction?: QueryRunner): Promise<void> {
    await this.withRunner(transaction, (runner) => query.setQueryRunner(runner).execute());
  }

  /** For a template's statement, and for SQL that no query builder can write. */
  query(statement: Sql, transaction?: QueryRunner): Promise<Row[]> {
    return this.read(this.dialect.render(statement), statement.values, transaction);
  }

  async transaction<T>(work: (transaction: QueryRunner) => Promise<T>): Promise<T> {
    const joined = this.ambient.joinOwnTransaction(({ queryRunner }) =>
      work(queryRunner as QueryRunner),
    );
    if (joined) return joined;

    const session = await this.dialect.connect();
    return shortTransaction(session, work).finally(() => session.close());
  }

  async now(transaction?: QueryRunner): Promise<number> {
    const [row] = await this.query(sql`SELECT ${this.dialect.now} AS now`, transaction);
    return Number(row?.now);
  }

  private async read(
    text: string,
    values: readonly unknown[],
    transaction: QueryRunner | undefined,
  ): Promise<Row[]> {
    const own = ownValues(values, this.dialect.queryUnparsed);
    const result = await this.withRunner(transaction, (runner) => queryOn(runner, text, own, true));
    return (result as { records?: Row[] }).records ?? [];
  }

  private async withRunner<T>(
    transaction: QueryRunner | undefined,
    work: (runner: QueryRunner) => Promise<T>,
  ): Promise<T> {
    if (transaction) return work(transaction);
    const runner = this.ambient.createOwnRunner();
    try {
      return await work(runner);
    } finally {
      await runner.release();
    }
  }
}
