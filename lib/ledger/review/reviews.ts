import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { Database } from '../../storage/database.js';
import { sql, type Queryable } from '../../database/sql.js';
import type { HoldState } from '../../protocol/status.js';
import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { assertSigned, type Signature } from './signature.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { businessScopeOf, intentIdOf, referenceColumns } from '../identities.js';
import { LedgerError } from '../ledger.error.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { awaitsReview, isSettled } from '../status/derived-columns.js';

/** The entry that a decision is about. With `version`, it is refused if another has come between. */
export interface Subject {
  readonly entryId: string;
  readonly version?: number;
  /** What `statesOf` gave when it was read. An effect changes its state without any decision. */
  readonly states?: string;
}

export interface IssuedIntent {
  /** The value for `Idempotency-Intent`. It is not stored, and cannot be shown again. */
  intent: string;
  expiresAt: Date;
}

export function newIntent(): string {
  return randomBytes(24).toString('hex');
}

export function statesOf({ entry, effects }: Pick<EditableEntry, 'entry' | 'effects'>): string {
  return [entry.local, ...effects.map(({ state }) => state)].join();
}

/** The decisions that a person or the app makes about an entry. */
@Injectable()
export class Reviews {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
  ) {}

  /** Runs `decide` on the locked entry, unless an attempt is running that would write over it. */
  on<T>(
    { entryId, version, states }: Subject,
    decide: (file: EditableEntry, transaction: Queryable) => T | Promise<T>,
  ): Promise<T> {
    return this.entries.edit([entryId], async ([file], transaction) => {
      if (!file) throw new LedgerError('not_found', 'The ledger has no entry for this operation.');
      const isStale =
        (version !== undefined && version !== file.entry.version) ||
        (states !== undefined && states !== statesOf(file));
      if (isStale) {
        throw new LedgerError(
          'conflict',
          'This operation has changed since it was read. Look at it again.',
        );
      }
      if (file.entry.local === 'unfinished' && (await this.database.isHeld(entryId, transaction))) {
        throw new LedgerError(
          'in_progress',
          'An attempt at this operation is running. Wait for it to end.',
        );
      }
      return decide(file, transaction);
    });
  }

  async resolve(
    subject: Subject,
    outcome: 'happened' | 'dismissed',
    signature: Signature,
    reference?: string,
  ): Promise<void> {
    assertSigned(signature);
    await this.on(subject, (file) => {
      const { entry, effects } = file;
      if (entry.hold === outcome) return;
      if (!awaitsReview(entry, effects)) {
        const why = entry.hold
          ? `is settled as "${entry.hold}", which is final`
          : 'awaits no review';
        throw new LedgerError('conflict', `This operation ${why}.`);
      }
      if (outcome === 'happened') {
        // Only what the ledger could not know takes the person's word.
        if (entry.local === 'unknown')
          file.change({ local: 'committed', ...referenceColumns(reference ?? null) });
        const call = effects.find((effect) => effect.mode === 'inline' && !isSettled(effect));
        if (call) file.settleEffect(call, 'confirmed', reference);
      }
      closeReview(file, outcome);
      file.decide(outcome, signature);
    });
  }

  /** `commitment` is to the approved parameters; by default they are the entry's own. */
  async authorize(
    subject: Subject,
    signature: Signature,
    terms: { expiresIn: number; commitment?: string; intent?: string },
  ): Promise<IssuedIntent> {
    assertSigned(signature);
    return this.on(subject, async (file, transaction) => {
      const { entry, now } = file;
      const intent = terms.intent ?? newIntent();
      const id = intentIdOf(intent);
      const expiresAt = now + terms.expiresIn;
      await transaction.query(
        this.tables.all.intents.insert({
          id,
          entryId: entry.id,
          scope: businessScopeOf(entry.account, entry.operation, entry.businessId),
          commitment: terms.commitment ?? entry.commitment,
          issuedAt: now,
          expiresAt,
          spentBy: null,
        }),
      );
      if (awaitsReview(entry, file.effects)) closeReview(file, 'authorized');
      // The intent is swept with this entry, and says who allowed the next one.
      keepUntil(file, expiresAt + entry.retention);
      file.decide('authorized', signature, id);
      return { intent, expiresAt: new Date(expiresAt) };
    });
  }

  /** Starts the grace of those entries that wait for it, and says how many there were. */
  release(entryIds: readonly string[]): Promise<number> {
    return this.entries.edit(entryIds, (files) => {
      const waiting = files.filter(({ entry }) => entry.retainUntil === null);
      for (const file of waiting) {
        file.change({ retainUntil: file.now + file.entry.retention });
        file.decide('released');
      }
      return waiting.length;
    });
  }

  /** Oldest first. */
  async history(entryId: string): Promise<IdempotencyDecision[]> {
    const { decisions } = this.tables.all;
    const { column } = decisions;
    const rows = await this.database.query(
      decisions.select(sql`${column.entryId} = ${entryId} ORDER BY ${column.position}`),
    );
    return rows.map((row) => decisions.read(row));
  }
}

/** A swept entry could be held anew, so its final answer is kept for a whole retention. */
function closeReview(file: EditableEntry, hold: HoldState): void {
  file.change({ hold });
  keepUntil(file, file.now + file.entry.retention);
}

function keepUntil(file: EditableEntry, time: number): void {
  const { retainUntil } = file.entry;
  if (retainUntil !== null && retainUntil < time) file.change({ retainUntil: time });
}
