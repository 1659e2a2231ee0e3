import { Injectable } from '@nestjs/common';
import { In, IsNull, Not } from 'typeorm';
import { Database } from '../core/database/database.js';
import type { Identifier } from '../core/idempotency.options.js';
import { RecordRepository } from '../core/keys/record.repository.js';
import { textOf } from '../core/operation/identifier.js';
import { ANONYMOUS, tagOf } from '../protocol/identity.js';
import type { DecisionKind } from './entities/decision.entity.js';
import type { IdempotencyEntry } from './entities/entry.entity.js';
import { LedgerTables } from './storage/ledger-tables.js';

const BATCH = 500;

/** No worker will send it, or call its `settled`, unless a person asks for that. */
const NOT_SCHEDULED = { dueAt: IsNull(), settledCallDueAt: IsNull() };

/** Their reasons are in the module's own words, which say nothing of the account. */
const OWN_WORDS: DecisionKind[] = [
  'held',
  'effect_checked',
  'effect_overridden',
  'effect_corrected',
];

type FoundEntry = Pick<IdempotencyEntry, 'id' | 'description'>;

/** What `eraseResponses` did. */
export interface ErasureResult {
  /** How many stored responses it erased. */
  erased: number;
  /** How many payloads it left, because they are still to be sent or passed to `settled`. */
  left: number;
}

/** Erases what an account sent and was answered. Every row stays, so no key becomes free. */
@Injectable()
export class Erasure {
  constructor(
    private readonly database: Database,
    private readonly records: RecordRepository,
    private readonly tables: LedgerTables,
  ) {}

  async erase(given: Identifier): Promise<ErasureResult> {
    const name = textOf(given, 'The account');
    const result = { erased: 0, left: 0 };
    for (const account of name === 'anonymous' ? [name, ANONYMOUS] : [name]) {
      result.erased += await this.records.eraseResponses(account);
      if (!this.tables.exist) continue;
      for await (const entries of this.entriesOf(account)) {
        const ids = entries.map(({ id }) => id);
        await this.eraseTitles(entries);
        await this.eraseReasons(ids);
        result.left += await this.erasePayloads(ids);
      }
    }
    return result;
  }

  private async *entriesOf(account: string): AsyncGenerator<FoundEntry[]> {
    const { entries } = this.tables.all;
    for (let last = { id: '', acceptedAt: 0 }; ;) {
      const batch = entries
        .select(['id', 'acceptedAt', 'description'])
        .where({ accountTag: tagOf(account) })
        .andWhere('entry.acceptedAt >= :acceptedAt', last)
        .andWhere('(entry.acceptedAt > :acceptedAt OR entry.id > :id)')
        .orderBy('entry.acceptedAt')
        .addOrderBy('entry.id');
      const found = entries.read(await this.database.select(batch.limit(BATCH)));
      if (found.length === 0) return;
      yield found;
      last = found.at(-1) ?? last;
    }
  }

  /** The search terms go too, and the sweeper makes new ones of what is left. */
  private async eraseTitles(found: FoundEntry[]): Promise<void> {
    const { database } = this;
    const { entries, terms } = this.tables.all;
    const ids = found.flatMap(({ id, description }) => (description === null ? [] : id));
    if (ids.length === 0) return;
    await database.transaction(async (transaction) => {
      const erase = entries.update({ description: null, isIndexed: null }).where({ id: In(ids) });
      await database.execute(erase, transaction);
      await database.execute(terms.delete().where({ entryId: In(ids) }), transaction);
    });
  }

  /** Who decided what, and when, stays. */
  private async eraseReasons(entryIds: string[]): Promise<void> {
    const { effects, decisions } = this.tables.all;
    const withReason = { entryId: In(entryIds), reason: Not(IsNull()) };
    await this.database.execute(effects.update({ reason: null }).where(withReason));
    await this.database.execute(
      decisions.update({ reason: null }).where({ ...withReason, kind: Not(In(OWN_WORDS)) }),
    );
  }

  /** Gives the number that are left. */
  private async erasePayloads(entryIds: string[]): Promise<number> {
    const { database } = this;
    const { effects } = this.tables.all;
    const withPayload = { entryId: In(entryIds), payload: Not(IsNull()) };
    await database.execute(
      effects.update({ payload: null }).where({ ...withPayload, ...NOT_SCHEDULED }),
    );
    const counting = effects.select([]).addSelect('COUNT(*)', 'total').where(withPayload);
    const [row] = await database.select(counting);
    return Number(row?.total);
  }
}
