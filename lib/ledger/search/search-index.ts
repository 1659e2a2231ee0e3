import { Inject, Injectable } from '@nestjs/common';
import { In, IsNull } from 'typeorm';
import { Database } from '../../core/database/database.js';
import type { IdempotencyModuleOptions } from '../../core/idempotency.options.js';
import { OPTIONS } from '../../core/idempotency.tokens.js';
import { Keyring } from '../../core/keys/keyring.js';
import { SWEEP_TIMEOUT } from '../../core/keys/sweeper.js';
import { openDescription } from '../description.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { fieldsOf, termsOf } from './matching.js';

/** Three parameters each, well within every driver's limit. */
const ROWS_PER_INSERT = 1000;

export interface TermHit {
  readonly entryId: string;
  readonly acceptedAt: number;
}

/**
 * Finds entries by the words of their ids and titles. The sweeper fills it, so that no request pays
 * for it, and only in an app that searches.
 */
@Injectable()
export class SearchIndex {
  /** Terms would give the start of each name away, so encrypted titles get none. */
  readonly hasTitles: boolean;
  private isWanted: boolean;

  constructor(
    @Inject(OPTIONS) options: IdempotencyModuleOptions,
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly keyring: Keyring,
  ) {
    this.hasTitles = !options.encryption;
    this.isWanted = options.console !== undefined;
  }

  /** The newest entries with a term from `lowest` to `highest`, for each term in turn. */
  async find(lowest: string, highest: string, limit: number): Promise<TermHit[]> {
    this.isWanted = true;
    const { terms } = this.tables.all;
    const query = terms.select(['entryId', 'acceptedAt']);
    if (lowest === highest) query.where({ term: lowest });
    else query.where('found.term > :lowest AND found.term <= :highest', { lowest, highest });
    query.orderBy('found.term', 'DESC').addOrderBy('found.acceptedAt', 'DESC').limit(limit);
    return terms.read(await this.database.select(query));
  }

  /** Indexes up to `limit` entries, newest first, and says how many it found. */
  async fill(limit: number): Promise<number> {
    if (!this.isWanted) return 0;
    const { database } = this;
    const { entries, effects, terms } = this.tables.all;
    // An attempt may still have to write its entry, and a change could make that commit fail.
    const due = entries
      .select()
      .where({ isIndexed: IsNull() })
      .andWhere(
        `(entry.local IN ('committed', 'refused') OR entry.state = 'failed' OR entry.hold IS NOT NULL)`,
      )
      // In the index's order, or PostgreSQL would sort the whole backlog for each batch.
      .orderBy('entry.isIndexed', 'DESC')
      .addOrderBy('entry.acceptedAt', 'DESC')
      .limit(limit)
      .setOnLocked('skip_locked');

    return database.background.transaction(async (transaction) => {
      // The lock keeps a title from being erased between here and the commit.
      const found = entries.read(await database.selectForUpdate(due, transaction));
      if (found.length === 0) return 0;
      const ids = found.map(({ id }) => id);
      const references = effects.select(['entryId', 'reference']).where({ entryId: In(ids) });
      const all = effects.read(await database.select(references, transaction));

      const rows = found.flatMap((entry) => {
        const own = all.filter(({ entryId }) => entryId === entry.id);
        const title = this.hasTitles ? openDescription(this.keyring, entry) : undefined;
        const { id: entryId, acceptedAt } = entry;
        return [...termsOf(fieldsOf(entry, own, title))].map((term) => ({
          entryId,
          term,
          acceptedAt,
        }));
      });
      await database.execute(terms.delete().where({ entryId: In(ids) }), transaction);
      for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
        const batch = rows.slice(start, start + ROWS_PER_INSERT);
        await database.execute(
          terms.insert(batch[0] as (typeof rows)[0]).values(batch),
          transaction,
        );
      }
      await database.execute(entries.update({ isIndexed: 1 }).where({ id: In(ids) }), transaction);
      return found.length;
    }, SWEEP_TIMEOUT);
  }
}
