import { Injectable } from '@nestjs/common';
import type { ObjectLiteral, SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import type { Row } from '../../core/dialects/sql.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';

const COUNT_WITHIN = 15_000;

/** The unfinished effects of one name, in all processes. */
export interface EffectStats {
  name: string;
  /** Those that have not been sent, or that certainly did not act. */
  pending: number;
  /** Those that may have acted. A try that is under way is one. */
  unknown: number;
  /** Those that no worker will send again by itself, and those whose `settled` keeps failing. */
  waitingForPerson: number;
  /** Milliseconds since the oldest was enqueued, or 0. One that is waiting out a `delay` is left out. */
  oldestAge: number;
}

/** Counts the effects that are not finished. */
@Injectable()
export class EffectCounts {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** Each of `names` is in the result, even if it has no such effect. */
  async read(names: Iterable<string>, { inBackground = false } = {}): Promise<EffectStats[]> {
    const { database } = this;
    const query = this.select();
    const rows = await (inBackground
      ? database.background.withoutTransaction((on) => database.select(query, on), COUNT_WITHIN)
      : database.select(query));
    const byName = new Map<string, Row>([...names].map((name) => [name, {}]));
    for (const row of rows) byName.set(row.name as string, row);
    return [...byName.keys()].sort().map((name) => {
      const number = (field: string): number => Math.max(0, Number(byName.get(name)?.[field] ?? 0));
      return {
        name,
        pending: number('pending'),
        unknown: number('unknown'),
        waitingForPerson: number('waiting'),
        oldestAge: number('age'),
      };
    });
  }

  private select(): SelectQueryBuilder<ObjectLiteral> {
    const { entries, effects } = this.tables.all;
    const { nowSql } = this.database;
    // Every entry with an unfinished effect has this set, so its index spares a scan of all effects.
    const open = entries.select(['id']).where('entry.attentionSince IS NOT NULL');
    const countOf = (condition: string): string => `COUNT(CASE WHEN ${condition} THEN 1 END)`;
    const isDelayed =
      `effect.state = 'pending' AND effect.dueAt > ${nowSql} ` +
      `AND effect.failingSince IS NULL AND effect.blockedSince IS NULL`;
    return effects
      .select(['name'])
      .addSelect(countOf(`effect.state = 'pending'`), 'pending')
      .addSelect(countOf(`effect.state = 'unknown'`), 'unknown')
      .addSelect(countOf('effect.dueAt IS NULL AND effect.settledCallDueAt IS NULL'), 'waiting')
      .addSelect(
        `${nowSql} - MIN(CASE WHEN ${isDelayed} THEN NULL ELSE effect.createdAt END)`,
        'age',
      )
      .where(`effect.entryId IN (${open.getQuery()}) AND effect.mode = 'outbox'`)
      .andWhere(`(effect.state IN ('pending', 'unknown') OR effect.settledCallTries IS NOT NULL)`)
      .groupBy('effect.name');
  }
}
