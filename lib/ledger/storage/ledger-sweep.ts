import { Injectable } from '@nestjs/common';
import { In, IsNull } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { SWEEP_TIMEOUT, type Sweepable } from '../../core/keys/sweeper.js';
import { EffectSequences } from './effect-sequences.js';
import { AttentionList } from '../history/attention-list.js';
import { SearchIndex } from '../search/search-index.js';
import { HorizonRepository } from './horizon.repository.js';
import { LedgerTables } from './ledger-tables.js';

/**
 * Deletes entries that are past their retention, and advances the horizons in the same commit. It
 * also brings the list of what needs a person, and the search index, up to date.
 */
@Injectable()
export class LedgerSweep implements Sweepable {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly horizons: HorizonRepository,
    private readonly sequences: EffectSequences,
    private readonly attention: AttentionList,
    private readonly index: SearchIndex,
  ) {}

  async sweep(limit: number): Promise<number> {
    if (!this.tables.exist || !this.tables.isUsed) return 0;
    const ended = await this.endCorrections(limit);
    const unused = await this.sequences.sweep(limit);
    const sorted = await this.attention.sort(limit, { isSweep: true });
    const deleted = await this.deleteEntries(limit);
    return Math.max(ended, unused, sorted, deleted, await this.index.fill(limit));
  }

  /** Erases the payloads that were kept in case of a correction. */
  private endCorrections(limit: number): Promise<number> {
    const { effects } = this.tables.all;
    const expired = effects
      .select(['id'])
      .where({ settledCallTries: IsNull() })
      .andWhere(`effect.correctableUntil <= ${this.database.nowSql}`)
      .orderBy('effect.correctableUntil')
      .limit(limit)
      .setOnLocked('skip_locked');

    return this.database.background.transaction(async (transaction) => {
      const found = effects.read(await this.database.selectForUpdate(expired, transaction));
      for (const { id } of found) {
        const erase = effects.update({ correctableUntil: null, payload: null }).where({ id });
        await this.database.execute(erase, transaction);
      }
      return found.length;
    }, SWEEP_TIMEOUT);
  }

  private deleteEntries(limit: number): Promise<number> {
    const { entries, effects, decisions, intents, terms } = this.tables.all;
    const expired = entries
      .select(['id', 'operation', 'acceptedAt'])
      .where(`entry.sweepAt <= ${this.database.nowSql}`)
      .orderBy('entry.sweepAt')
      .limit(limit)
      .setOnLocked('skip_locked');

    return this.database.background.transaction(async (transaction) => {
      // Sweepers take turns. On MySQL a delete also waits for rows that it does not name, so two
      // that had each locked a batch would deadlock.
      await this.horizons.lockAll(transaction);
      const swept = entries.read(await this.database.selectForUpdate(expired, transaction));
      if (swept.length === 0) return 0;

      for (const operation of new Set(swept.map((entry) => entry.operation))) {
        const times = swept.flatMap((entry) =>
          entry.operation === operation ? entry.acceptedAt : [],
        );
        await this.horizons.advance(operation, Math.max(...times) + 1, transaction);
      }
      const ids = swept.map(({ id }) => id);
      await this.database.execute(entries.delete().where({ id: In(ids) }), transaction);
      for (const table of [effects, decisions, intents, terms]) {
        await this.database.execute(table.delete().where({ entryId: In(ids) }), transaction);
      }
      return swept.length;
    }, SWEEP_TIMEOUT);
  }
}
