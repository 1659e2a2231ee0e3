import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { types } from 'node:util';
import { In, IsNull, LessThanOrEqual, MoreThan } from 'typeorm';
import { Database } from '../../storage/database.js';
import { oneOf } from '../../operation/option-values.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { assertSigned, type Signature } from './signature.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { isSettled } from '../status/derived-columns.js';

const BATCH = 200;

export interface GapDeclaration extends Signature {
  /**
   * The time of the backup that was restored.
   *
   * It is kept with the gap, and changes no answer: a key that was first sent earlier may still
   * have run in the gap.
   */
  from: Date;
  /** When the lost database stopped taking writes, or any time after that. */
  to: Date;
  /** Also hold unknown keys that come without `Idempotency-First-Sent`, until `closeGap`. */
  holdUndated?: boolean;
}

/** Records the spans of time whose writes the database has lost, as after a restore. */
@Injectable()
export class Gaps {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
  ) {}

  async declare(gap: GapDeclaration): Promise<void> {
    this.tables.assertExist('declareGap()');
    assertSigned(gap);
    const [startsAt, endsAt] = [timeOf(gap.from), timeOf(gap.to)];
    if (!(startsAt <= endsAt)) {
      throw new TypeError(
        'A gap needs two valid Date objects, "from" and "to", of which "from" is not the later.',
      );
    }

    const holdUndated = oneOf(gap.holdUndated ?? false, [true, false], '"holdUndated" of a gap');

    const { gaps, intents } = this.tables.all;
    const now = (): string => this.database.nowSql;
    await this.database.transaction(async (transaction) => {
      await this.database.execute(
        gaps.insert({
          id: randomBytes(16).toString('hex'),
          startsAt,
          endsAt,
          holdsUndated: Number(holdUndated),
          declaredAt: now,
          declaredBy: gap.by,
          reason: gap.reason,
          closedAt: null,
          closedBy: null,
          closingReason: null,
        }),
        transaction,
      );
      // An intent that looks unspent may have been spent in the gap, so it must expire.
      const expireIntents = intents
        .update({ expiresAt: now })
        .where({ spentBy: IsNull(), issuedAt: LessThanOrEqual(endsAt) })
        .andWhere(`expiresAt > ${now()}`);
      await this.database.execute(expireIntents, transaction);
    });
    await this.markEffectsUnknown(endsAt);
  }

  /** Closes every open gap. A key that was first sent before a gap's end is still held. */
  async close(signature: Signature): Promise<void> {
    this.tables.assertExist('closeGap()');
    assertSigned(signature);
    const { gaps } = this.tables.all;
    const closing = {
      closedAt: () => this.database.nowSql,
      closedBy: signature.by,
      closingReason: signature.reason,
    };
    await this.database.execute(gaps.update(closing).where({ closedAt: IsNull() }));
  }

  private async markEffectsUnknown(gapEnd: number): Promise<void> {
    const { effects } = this.tables.all;
    const unsettled = { state: In(['pending', 'unknown']), createdAt: LessThanOrEqual(gapEnd) };
    for (let after = ''; ;) {
      const query = effects
        .select(['id', 'entryId'])
        .where({ id: MoreThan(after), ...unsettled })
        .orderBy('effect.id')
        .limit(BATCH);
      const batch = effects.read(await this.database.select(query));
      if (batch.length === 0) return;
      await this.entries.edit([...new Set(batch.map(({ entryId }) => entryId))], (entries) => {
        for (const editable of entries) markUnknown(editable, gapEnd);
      });
      after = batch.at(-1)?.id ?? after;
    }
  }
}

/** Only a `Date` will do: text would be read in this process's time zone, and `null` as 1970. */
function timeOf(date: unknown): number {
  return types.isDate(date) ? date.getTime() : Number.NaN;
}

/** An unsettled effect may have gone out as early as it was enqueued, and as late as the gap's end. */
function markUnknown(editable: EditableEntry, gapEnd: number): void {
  for (const effect of editable.effects) {
    if (isSettled(effect) || effect.createdAt > gapEnd) continue;
    editable.changeEffect(effect, {
      state: 'unknown',
      token: null,
      firstSentAt:
        effect.state === 'pending' ? effect.createdAt : (effect.firstSentAt ?? effect.createdAt),
      lastSentAt: Math.max(effect.lastSentAt ?? 0, gapEnd),
    });
  }
}
