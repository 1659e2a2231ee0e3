import { Injectable } from '@nestjs/common';
import { LessThan, type QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import type { Row, Sql } from '../../core/dialects/sql.js';
import { insertTemplate, StatementTemplate } from '../../core/dialects/statement-template.js';
import { idOf } from '../../protocol/identity.js';
import type { IdempotencyHorizon } from '../entities/horizon.entity.js';
import { LedgerTables } from './ledger-tables.js';

/** For one operation: since when a missing entry proves that a key never ran. */
export interface Horizon {
  readonly now: number;
  /** Absent until the operation's ledger is turned on. */
  readonly recognizedSince?: number;
  readonly gapEnd?: number;
  readonly gapDeclaredAt?: number;
  readonly holdsUndated: boolean;
}

@Injectable()
export class HorizonRepository {
  private selectById?: StatementTemplate<{ id: string }>;

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** Send it after the entry is read, so that an entry swept in between shows in the horizon. */
  select(operation: string): Sql {
    return (this.selectById ??= this.buildSelect()).with({ id: idOf('horizon', operation) });
  }

  read([row = {}]: Row[] = []): Horizon {
    const time = (value: unknown): number | undefined =>
      value === null ? undefined : Number(value);
    return {
      now: Number(row.now),
      recognizedSince: time(row.since),
      gapEnd: time(row.gapEnd),
      gapDeclaredAt: time(row.gapDeclaredAt),
      holdsUndated: Number(row.undated) === 1,
    };
  }

  /** Notes when the operation's ledger was first turned on. Later calls change nothing. */
  start(operation: string): Sql {
    const { horizons } = this.tables.all;
    const { dialect, nowSql } = this.database;
    const insert = insertTemplate<IdempotencyHorizon, object>(horizons, {
      recognizedSince: () => nowSql,
    });
    const row = { id: idOf('horizon', operation), operation };
    return dialect.unlessPresent(insert.with(row), horizons.column.id);
  }

  async lockAll(transaction: QueryRunner): Promise<void> {
    const all = this.tables.all.horizons.select(['id']).orderBy('horizon.id');
    await this.database.selectForUpdate(all, transaction);
  }

  advance(operation: string, to: number, transaction: QueryRunner): Promise<void> {
    const update = this.tables.all.horizons
      .update({ recognizedSince: to })
      .where({ id: idOf('horizon', operation), recognizedSince: LessThan(to) });
    return this.database.execute(update, transaction);
  }

  private buildSelect(): StatementTemplate<{ id: string }> {
    const { horizons, gaps } = this.tables.all;
    const since = horizons.select(['recognizedSince']).where('horizon.id = :id');
    const query = gaps
      .select([])
      .addSelect(this.database.nowSql, 'now')
      .addSelect(`(${since.getQuery()})`, 'since')
      .addSelect('MAX(gap.endsAt)', 'gapEnd')
      .addSelect('MAX(gap.declaredAt)', 'gapDeclaredAt')
      .addSelect('MAX(CASE WHEN gap.closedAt IS NULL THEN gap.holdsUndated END)', 'undated')
      .where('gap.correctedAt IS NULL');
    return new StatementTemplate(query.getQuery());
  }
}
