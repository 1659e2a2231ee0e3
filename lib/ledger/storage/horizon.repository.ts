import { Injectable } from '@nestjs/common';
import { Database } from '../../storage/database.js';
import { sql, type Queryable, type Row, type Sql } from '../../database/sql.js';
import { idOf } from '../../protocol/identity.js';
import { LedgerTables } from './ledger-tables.js';

/** What the absence of an entry is worth, for one operation. */
export interface Horizon {
  readonly now: number;
  /** Absent until the operation's ledger is turned on. */
  readonly recognizedSince?: number;
  readonly gapEnd?: number;
  readonly holdsUndated: boolean;
}

@Injectable()
export class HorizonRepository {
  private selection?: Sql;

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** Send it after the read of the entry: a sweep in between is then seen in one or the other. */
  select(operation: string): Sql {
    return (this.selection ??= this.selectFor(operation)).with([idOf('horizon', operation)]);
  }

  read([row = {}]: Row[] = []): Horizon {
    const time = (value: unknown): number | undefined =>
      value === null ? undefined : Number(value);
    return {
      now: Number(row.now),
      recognizedSince: time(row.since),
      gapEnd: time(row.gap),
      holdsUndated: Number(row.undated) === 1,
    };
  }

  /** Notes when the operation's ledger was first turned on. Later calls change nothing. */
  start(operation: string): Sql {
    const { horizons } = this.tables.all;
    const { dialect } = this.database;
    const row = { id: idOf('horizon', operation), operation, recognizedSince: dialect.now };
    return dialect.unlessPresent(horizons.insert(row), horizons.column.id);
  }

  async lockAll(transaction: Queryable): Promise<void> {
    const { name, column } = this.tables.all.horizons;
    await transaction.query(
      sql`SELECT ${column.id} FROM ${name} ORDER BY ${column.id} ${this.database.dialect.forUpdate}`,
    );
  }

  async advance(transaction: Queryable, operation: string, to: number): Promise<void> {
    const { horizons } = this.tables.all;
    const isEarlier = sql`${this.isOf(operation)} AND ${horizons.column.recognizedSince} < ${to}`;
    await transaction.query(horizons.update({ recognizedSince: to }, isEarlier));
  }

  private selectFor(operation: string): Sql {
    const { horizons, gaps } = this.tables.all;
    const { endsAt, holdsUndated, closedAt } = gaps.column;
    return sql`SELECT ${this.database.dialect.now} AS now,
      (SELECT ${horizons.column.recognizedSince} FROM ${horizons.name} WHERE ${this.isOf(operation)}) AS since,
      MAX(${endsAt}) AS gap, MAX(CASE WHEN ${closedAt} IS NULL THEN ${holdsUndated} END) AS undated
      FROM ${gaps.name}`;
  }

  private isOf(operation: string): Sql {
    return sql`${this.tables.all.horizons.column.id} = ${idOf('horizon', operation)}`;
  }
}
