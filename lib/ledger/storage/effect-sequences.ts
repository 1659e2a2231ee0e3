import { Injectable } from '@nestjs/common';
import { In, type QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { join, sql } from '../../core/dialects/sql.js';
import { SWEEP_TIMEOUT } from '../../core/keys/sweeper.js';
import type { EditableEntry } from './editable-entry.js';
import { LedgerTables } from './ledger-tables.js';

const KEEP_UNUSED_FOR = 24 * 60 * 60 * 1000;

/** Finds the effect of a sequence whose turn it is: the first that is not settled. */
@Injectable()
export class EffectSequences {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** The ids of the first unsettled effects in the sequences that these effects belong to. */
  async firstIds(effectIds: string[], transaction: QueryRunner): Promise<Set<string>> {
    if (effectIds.length === 0) return new Set();
    const { name, column } = this.tables.all.effects;
    const { id, sequence, sequencePosition } = column;
    const first = sql`SELECT peer.${id} FROM ${name} peer
      WHERE peer.${sequence} = given.${sequence} AND peer.${sequencePosition} IS NOT NULL
      ORDER BY peer.${sequencePosition} LIMIT 1`;
    const rows = await this.database.query(
      sql`SELECT (${first}) AS id FROM ${name} given WHERE given.${id} IN (${join(effectIds)})`,
      transaction,
    );
    return new Set(rows.flatMap((row) => (row.id as string | null) ?? []));
  }

  /** Makes due what was blocked by the effects that `edited` has settled. Call it after their update. */
  async releaseNext(edited: readonly EditableEntry[], transaction: QueryRunner): Promise<void> {
    const settled = edited.flatMap(({ effectChanges }) =>
      [...effectChanges].flatMap(([id, changes]) => (changes.sequencePosition === null ? id : [])),
    );
    const next = await this.firstIds(settled, transaction);
    if (next.size === 0) return;
    const { name, column } = this.tables.all.effects;
    const { id, dueAt, blockedSince } = column;
    // The condition is not in the WHERE, so that this waits for a worker that is just blocking one.
    const due = sql`CASE WHEN ${blockedSince} IS NULL THEN ${dueAt} ELSE ${this.database.dialect.now} END`;
    await this.database.query(
      sql`UPDATE ${name} SET ${dueAt} = ${due}, ${blockedSince} = NULL
        WHERE ${id} IN (${join([...next])})`,
      transaction,
    );
  }

  /** Deletes the counters that have not been used for a day. */
  sweep(limit: number): Promise<number> {
    const { sequences } = this.tables.all;
    const unused = sequences
      .select(['id'])
      .where(`sequence.usedAt <= ${this.database.nowSql} - ${KEEP_UNUSED_FOR}`)
      .orderBy('sequence.usedAt')
      .limit(limit)
      .setOnLocked('skip_locked');

    return this.database.background.transaction(async (transaction) => {
      const found = sequences.read(await this.database.selectForUpdate(unused, transaction));
      if (found.length === 0) return 0;
      const ids = found.map(({ id }) => id);
      await this.database.execute(sequences.delete().where({ id: In(ids) }), transaction);
      return found.length;
    }, SWEEP_TIMEOUT);
  }
}
