import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { types } from 'node:util';
import { In, IsNull, LessThanOrEqual, MoreThan, type QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { oneOf } from '../../core/operation/option-values.js';
import type { IdempotencyGap } from '../entities/gap.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { assertSigned, type AuthorAndReason } from './signature.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { LedgerError } from '../ledger.error.js';
import { isSettled } from '../status/derived-columns.js';

const BATCH = 200;

export interface GapDeclaration extends AuthorAndReason {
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

export interface GapCorrection extends AuthorAndReason, Pick<GapDeclaration, 'from' | 'to'> {
  /** The gap's present `to`, which says which gap is meant. */
  declaredTo: Date;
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
    const span = spanOf(gap);
    const holdUndated = oneOf(gap.holdUndated ?? false, [true, false], '"holdUndated" of a gap');

    const { gaps } = this.tables.all;
    await this.database.transaction(async (transaction) => {
      await this.database.execute(
        gaps.insert({
          id: randomBytes(16).toString('hex'),
          ...span,
          holdsUndated: Number(holdUndated),
          declaredAt: () => this.database.nowSql,
          declaredBy: gap.by,
          reason: gap.reason,
          closedAt: null,
          closedBy: null,
          closingReason: null,
          correctedAt: null,
        }),
        transaction,
      );
      await this.expireIntents(span.endsAt, transaction);
    });
    await this.markEffectsUnknown(span.endsAt);
  }

  /** Adds a row with the new dates, and keeps the old one as the record of what was declared. */
  async correct(correction: GapCorrection): Promise<void> {
    this.tables.assertExist('correctGap()');
    assertSigned(correction);
    const span = spanOf(correction);
    const declaredEnd = timeOf(correction.declaredTo);
    const { database } = this;
    const { gaps, effects } = this.tables.all;
    await database.transaction(async (transaction) => {
      const inForce = gaps.select().where({ correctedAt: IsNull() }).orderBy('gap.id');
      const all = gaps.read(await database.selectForUpdate(inForce, transaction));
      const wrong = all.filter(({ endsAt }) => endsAt === declaredEnd);
      if (wrong.length === 0) throw noSuchGap(all);

      const now = await database.now(transaction);
      const signed = { declaredBy: correction.by, reason: correction.reason };
      for (const gap of wrong) {
        const id = randomBytes(16).toString('hex');
        await database.execute(gaps.insert({ ...gap, ...span, ...signed, id }), transaction);
        await database.execute(
          gaps.update({ correctedAt: now }).where({ id: gap.id }),
          transaction,
        );
      }
      if (span.endsAt > declaredEnd) return this.expireIntents(span.endsAt, transaction);
      // A send that is dated in the far future would keep a lookup's "absent" from ever counting.
      const lastSentAt = Math.max(span.endsAt, Math.min(now, declaredEnd));
      const redate = effects.update({ lastSentAt }).where({ lastSentAt: declaredEnd });
      await database.execute(redate, transaction);
    });
    if (span.endsAt > declaredEnd) await this.markEffectsUnknown(span.endsAt);
  }

  /** Closes every open gap. A key that was first sent before a gap's end is still held. */
  async close(signature: AuthorAndReason): Promise<void> {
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

  /** An intent that looks unspent may have been spent in the gap. */
  private expireIntents(gapEnd: number, transaction: QueryRunner): Promise<void> {
    const { nowSql } = this.database;
    const expire = this.tables.all.intents
      .update({ expiresAt: () => nowSql })
      .where({ spentBy: IsNull(), issuedAt: LessThanOrEqual(gapEnd) })
      .andWhere(`expiresAt > ${nowSql}`);
    return this.database.execute(expire, transaction);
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
      await this.entries.edit(
        [...new Set(batch.map(({ entryId }) => entryId))],
        (entries) => entries.forEach((editable) => markUnknown(editable, gapEnd)),
        { effectIds: batch.map(({ id }) => id) },
      );
      after = batch.at(-1)?.id ?? after;
    }
  }
}

function spanOf({
  from,
  to,
}: Pick<GapDeclaration, 'from' | 'to'>): Pick<IdempotencyGap, 'startsAt' | 'endsAt'> {
  const [startsAt, endsAt] = [timeOf(from), timeOf(to)];
  if (startsAt <= endsAt) return { startsAt, endsAt };
  throw new TypeError(
    'A gap needs two valid Date objects, "from" and "to", of which "from" is not the later.',
  );
}

function noSuchGap(gaps: readonly IdempotencyGap[]): LedgerError {
  const ends = gaps.map(({ endsAt }) => new Date(endsAt).toISOString()).sort();
  return new LedgerError(
    'not_found',
    `No gap ends at "declaredTo", so none was corrected. Give the end of one as a Date: ` +
      `${ends.join(', ') || 'none has been declared'}.`,
  );
}

/** Only a `Date` will do: text would be read in this process's time zone, and `null` as 1970. */
function timeOf(date: unknown): number {
  return types.isDate(date) ? date.getTime() : Number.NaN;
}

/** An unsettled effect may have gone out as early as it was enqueued, and as late as the gap's end. */
function markUnknown(editable: EditableEntry, gapEnd: number): void {
  for (const effect of editable.effects) {
    if (isSettled(effect)) continue;
    editable.changeEffect(effect, {
      state: 'unknown',
      token: null,
      firstSentAt:
        effect.state === 'pending' ? effect.createdAt : (effect.firstSentAt ?? effect.createdAt),
      lastSentAt: Math.max(effect.lastSentAt ?? 0, gapEnd),
    });
  }
}
