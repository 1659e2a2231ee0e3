import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { types } from 'node:util';
import { Database } from '../../storage/database.js';
import { sql } from '../../database/sql.js';
import { oneOf } from '../../operation/option-values.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { assertSigned, type Signature } from './signature.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { isSettled } from '../status/derived-columns.js';

const BATCH = 200;

export interface GapDeclaration extends Signature {
  /** The time of the backup that was restored. */
  from: Date;
  /** When the lost database stopped taking writes, or any time after that. */
  to: Date;
  /** Also hold unknown keys that come without `Idempotency-First-Sent`, until `closeGap`. */
  holdUndated?: boolean;
}

/** Spans whose writes the database has lost, and all that they put in doubt. */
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
    const { now } = this.database.dialect;
    await this.database.transaction(async (transaction) => {
      await transaction.query(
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
      );
      // Any of them may have been spent in the gap.
      const { spentBy, issuedAt, expiresAt } = intents.column;
      const inDoubt = sql`${spentBy} IS NULL AND ${issuedAt} <= ${endsAt} AND ${expiresAt} > ${now}`;
      await transaction.query(intents.update({ expiresAt: now }, inDoubt));
    });
    await this.doubtEffects(endsAt);
  }

  /** Closes every open gap. Keys that say they are older than one stay held. */
  async close(signature: Signature): Promise<void> {
    this.tables.assertExist('closeGap()');
    assertSigned(signature);
    const { gaps } = this.tables.all;
    const closing = {
      closedAt: this.database.dialect.now,
      closedBy: signature.by,
      closingReason: signature.reason,
    };
    await this.database.query(gaps.update(closing, sql`${gaps.column.closedAt} IS NULL`));
  }

  private async doubtEffects(gapEnd: number): Promise<void> {
    const { effects } = this.tables.all;
    const { id, state, createdAt } = effects.column;
    for (let after = ''; ;) {
      const rows = await this.database.query(
        effects.select(sql`${id} > ${after} AND ${state} IN ('pending', 'unknown')
          AND ${createdAt} <= ${gapEnd} ORDER BY ${id} LIMIT ${BATCH}`),
      );
      const batch = rows.map((row) => effects.read(row));
      if (batch.length === 0) return;
      await this.entries.edit([...new Set(batch.map(({ entryId }) => entryId))], (files) => {
        for (const file of files) doubt(file, gapEnd);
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
function doubt(file: EditableEntry, gapEnd: number): void {
  for (const effect of file.effects) {
    if (isSettled(effect) || effect.createdAt > gapEnd) continue;
    file.changeEffect(effect, {
      state: 'unknown',
      token: null,
      firstSentAt:
        effect.state === 'pending' ? effect.createdAt : (effect.firstSentAt ?? effect.createdAt),
      lastSentAt: Math.max(effect.lastSentAt ?? 0, gapEnd),
    });
  }
}
