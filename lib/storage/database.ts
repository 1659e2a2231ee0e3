import type { Type } from '@nestjs/common';
import type { DataSource, EntityMetadata, QueryRunner } from 'typeorm';
import type { Dialect } from '../database/dialect.js';
import { sql, type Queryable, type Row, type Sql } from '../database/sql.js';
import { Table } from '../database/table.js';
import type { AmbientTransaction } from '../transaction/ambient-transaction.js';

const SHORT_TRANSACTION_IDLE = 5000;

/**
 * The configured data source, as the repositories see it. Its queries go to the primary, and inside
 * an attempt they join that attempt's transaction.
 */
export class Database implements Queryable {
  /** The locks of the attempts that are running in this process. */
  readonly running = new Set<string>();
  readonly dataSource: DataSource;

  constructor(
    readonly name: string,
    readonly dialect: Dialect,
    private readonly ambient: AmbientTransaction,
  ) {
    this.dataSource = dialect.dataSource;
  }

  has(entity: Type): boolean {
    return findMetadata(this.dataSource, entity.name) !== undefined;
  }

  table<Entity extends object>(entity: Type<Entity>): Table<Entity> {
    const metadata = findMetadata(this.dataSource, entity.name);
    if (!metadata) {
      throw new Error(
        `Data source "${this.name}" has no ${entity.name} entity, so IdempotencyModule cannot ` +
          `store it. Add ...idempotencyEntities to its entities.`,
      );
    }
    return new Table(this.dataSource, metadata, this.dialect.pathOf(metadata));
  }

  async query(statement: Sql): Promise<Row[]> {
    const runner = this.ambient.createOwnRunner();
    try {
      return await this.on(runner).query(statement);
    } finally {
      await runner.release();
    }
  }

  /** A short transaction, at a level where its row locks take no gaps and fail no neighbour. */
  async transaction<T>(work: (transaction: Queryable) => Promise<T>): Promise<T> {
    const joined = this.ambient.joinOwnTransaction(({ queryRunner }) =>
      work(this.on(queryRunner as QueryRunner)),
    );
    if (joined) return joined;

    // On a session, so that the server frees the rows of a process that freezes here.
    const session = await this.dialect.connect();
    try {
      await session.begin('READ COMMITTED', SHORT_TRANSACTION_IDLE);
      await session.expose();
      const result = await work(this.on(session.runner));
      await session.commit([]);
      return result;
    } finally {
      await session.close();
    }
  }

  async now(on: Queryable = this): Promise<number> {
    const [row] = await on.query(sql`SELECT ${this.dialect.now} AS now`);
    return Number(row?.now);
  }

  /** Whether an attempt, in any process, holds the lock or is still committing under it. */
  async isHeld(lock: string, on: Queryable = this): Promise<boolean> {
    if (this.running.has(lock)) return true;
    const [row] = await on.query(sql`SELECT ${this.dialect.isLocked(lock)} AS held`);
    return Number(row?.held) > 0;
  }

  private on(runner: QueryRunner): Queryable {
    return {
      query: async (statement) => {
        const result = await runner.query(
          this.dialect.render(statement),
          [...statement.values],
          true,
        );
        return (result.records ?? []) as Row[];
      },
    };
  }
}

/** By name, since the CommonJS and ES module copies of an entity can be loaded side by side. */
function findMetadata(dataSource: DataSource, name: string): EntityMetadata | undefined {
  return dataSource.entityMetadatas.find(({ targetName }) => targetName === name);
}
