import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import type { QueryRunner } from 'typeorm';
import { Database } from '../../storage/database.js';
import type { HoldState } from '../../protocol/status.js';
import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { assertSigned, type AuthorAndReason } from './signature.js';
import { addCall, callFor } from '../claim/inline-calls.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { businessScopeOf, intentIdOf, referenceColumns } from '../identities.js';
import { LedgerError } from '../ledger.error.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { awaitsReview, isInline, isSettled } from '../status/derived-columns.js';

/** The entry that a decision is about. */
export interface ReviewTarget {
  readonly entryId: string;
  /** The only effects that the decision needs. */
  readonly effectIds?: string[];
}

export interface IssuedIntent {
  /** The value for `Idempotency-Intent`. It is not stored, and cannot be shown again. */
  intent: string;
  expiresAt: Date;
}

interface IntentTerms {
  readonly expiresIn: number;
  /** The hash of the approved parameters, by default the entry's own. */
  readonly commitment?: string;
  readonly intent?: string;
}

export function newIntent(): string {
  return randomBytes(24).toString('hex');
}

/** Whether a person can find that it never ran: only its hold made the entry. */
export function mayNeverHaveRun({ hold, local }: EditableEntry['entry']): boolean {
  return hold === 'open' && local === 'unknown';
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
  withLockedEntry<T>(
    { entryId, effectIds }: ReviewTarget,
    decide: (editable: EditableEntry, transaction: QueryRunner) => T | Promise<T>,
  ): Promise<T> {
    return this.entries.edit(
      [entryId],
      async ([editable], transaction) => {
        if (!editable)
          throw new LedgerError('not_found', 'The ledger has no entry for this operation.');
        if (await this.isRunning(editable, transaction)) {
          throw new LedgerError(
            'in_progress',
            'An attempt at this operation is running. Wait for it to end.',
          );
        }
        return decide(editable, transaction);
      },
      { effectIds },
    );
  }

  async isRunning({ entry }: EditableEntry, transaction: QueryRunner): Promise<boolean> {
    return entry.local === 'unfinished' && this.database.isLocked(entry.id, transaction);
  }

  async resolve(
    target: ReviewTarget,
    outcome: 'happened' | 'dismissed' | 'never_ran',
    signature: AuthorAndReason,
    reference?: string,
  ): Promise<void> {
    assertSigned(signature);
    await this.withLockedEntry(target, (editable) =>
      resolveReview(editable, outcome, signature, reference),
    );
  }

  /** The locked entry's call in line that a downstream key names. It gets a row if it has none. */
  async callToSettle(
    editable: EditableEntry,
    key: string,
    state: 'confirmed' | 'failed',
    transaction: QueryRunner,
  ): Promise<IdempotencyEffect | undefined> {
    const call = callFor(editable, key, state);
    if (call === 'new') {
      const { authority } = editable.effects.find(isInline) as IdempotencyEffect;
      const added = addCall(editable, authority, { key });
      await this.database.execute(this.tables.all.effects.insert(added), transaction);
      return added;
    }
    if (call && !isSettled(call)) editable.changeEffect(call, { downstreamKey: key });
    return call;
  }

  async authorize(
    target: ReviewTarget,
    signature: AuthorAndReason,
    terms: IntentTerms,
  ): Promise<IssuedIntent> {
    assertSigned(signature);
    return this.withLockedEntry(target, (editable, transaction) =>
      this.issue(editable, transaction, signature, terms),
    );
  }

  async issue(
    editable: EditableEntry,
    transaction: QueryRunner,
    signature: AuthorAndReason,
    terms: IntentTerms,
  ): Promise<IssuedIntent> {
    const { entry, now } = editable;
    const intent = terms.intent ?? newIntent();
    const id = intentIdOf(intent);
    const expiresAt = now + terms.expiresIn;
    await this.database.execute(
      this.tables.all.intents.insert({
        id,
        entryId: entry.id,
        scope: businessScopeOf(entry.account, entry.operation, entry.businessId),
        commitment: terms.commitment ?? entry.commitment,
        issuedAt: now,
        expiresAt,
        spentBy: null,
      }),
      transaction,
    );
    if (awaitsReview(entry, editable.effects)) closeReview(editable, 'authorized');
    // The intent is swept with this entry, which also records who allowed the next operation.
    editable.keepUntil(expiresAt + entry.retention);
    editable.addDecision('authorized', signature, id);
    return { intent, expiresAt: new Date(expiresAt) };
  }

  /** Starts the retention of the entries that wait for a release, and returns their number. */
  release(entryIds: string[]): Promise<number> {
    return this.entries.edit(entryIds, (entries) => {
      const waiting = entries.filter(({ entry }) => entry.retainUntil === null);
      for (const editable of waiting) {
        editable.change({ retainUntil: editable.now + editable.entry.retention });
        editable.addDecision('released');
      }
      return waiting.length;
    });
  }

  /** Oldest first. */
  async history(entryId: string, transaction?: QueryRunner): Promise<IdempotencyDecision[]> {
    const { decisions } = this.tables.all;
    const query = decisions.select().where({ entryId }).orderBy('decision.position');
    return decisions.read(await this.database.select(query, transaction));
  }
}

export function resolveReview(
  editable: EditableEntry,
  outcome: 'happened' | 'dismissed' | 'never_ran',
  signature: AuthorAndReason,
  reference?: string,
): void {
  const { entry, effects } = editable;
  if (entry.hold === outcome) return;
  if (!awaitsReview(entry, effects)) {
    const why = entry.hold ? `is settled as "${entry.hold}", which is final` : 'awaits no review';
    throw new LedgerError('conflict', `This operation ${why}.`);
  }
  if (outcome === 'happened') {
    // A person's decision fills in only what the ledger could not know.
    if (entry.local === 'unknown')
      editable.change({ local: 'committed', ...referenceColumns(reference ?? null) });
    const calls = effects.filter((effect) => isInline(effect) && !isSettled(effect));
    for (const call of calls)
      editable.settleEffect(call, 'confirmed', calls.length === 1 ? reference : undefined);
  }
  if (outcome === 'never_ran') {
    if (!mayNeverHaveRun(entry)) {
      throw new LedgerError(
        'conflict',
        'The ledger has a run of this operation, so it cannot run again under its key. Authorize a new one.',
      );
    }
    editable.change({ local: 'unfinished', acceptedAt: editable.now });
  }
  closeReview(editable, outcome);
  editable.addDecision(outcome, signature);
}

/** Restarts the retention: once the entry is swept, the same request could be held again. */
function closeReview(editable: EditableEntry, hold: HoldState): void {
  editable.change({ hold });
  editable.keepUntil(editable.now + editable.entry.retention);
}
