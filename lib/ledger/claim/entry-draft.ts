import { Logger } from '@nestjs/common';
import type { Write } from '../../core/dialects/session.js';
import type { Sql } from '../../core/dialects/sql.js';
import type { CommitPlan, SpendableLease } from '../../core/keys/claim-result.js';
import type { Delivery } from '../../core/operation/delivery.js';
import { textOf } from '../../core/operation/identifier.js';
import type { LedgerTerms } from '../../core/operation/operation.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import type { EntryStatements } from '../storage/entry-statements.js';
import { referenceColumns } from '../identities.js';
import { resendableUntil } from '../provider-window.js';
import { EnqueuedEffects } from './enqueued-effects.js';
import { InlineCalls } from './inline-calls.js';

const logger = new Logger('Idempotency');

export interface DraftSource {
  readonly delivery: Delivery;
  readonly ledger: LedgerTerms;
  readonly editable: EditableEntry;
  /** `resumed`: an earlier attempt stored the entry. `reviewed`: it replaces that of a hold. */
  readonly start: 'new' | 'resumed' | 'reviewed';
  /** `performance.now()` from before the entry was read. */
  readonly startedAt: number;
  /** These two, as they were read, allow it to run. A person may change either meanwhile. */
  readonly intent?: IdempotencyIntent;
  readonly follows?: IdempotencyEntry;
}

/** The entry of a running attempt: what it writes before its handler starts, and what at its end. */
export class EntryDraft {
  readonly enqueued: EnqueuedEffects;
  private readonly calls?: InlineCalls;
  /** The entry has been committed ahead of the attempt. */
  private isStored = false;
  private isFinished = false;

  constructor(
    private readonly source: DraftSource,
    private readonly statements: EntryStatements,
  ) {
    const { editable, ledger } = source;
    this.enqueued = new EnqueuedEffects(editable.entry.id);
    this.calls = ledger.external && new InlineCalls(editable, ledger.external);
  }

  get isCertain(): boolean {
    return this.calls?.isCertain ?? true;
  }

  /** With `external`, the entry commits first, so that a rollback or crash cannot hide the call. */
  firstWrites(): Write[] {
    const { calls, statements } = this;
    const { editable, start } = this.source;
    if (!calls) return [];
    this.isStored = true;
    if (start !== 'resumed') return this.insertAhead();
    editable.updateDerivedColumns();
    editable.addDecision('resumed');
    const placeholder = calls.placeholder ? statements.insertEffects([calls.placeholder]) : [];
    return [...statements.update([editable]), ...placeholder];
  }

  /** The mark is an entry whose outcome is unknown, where the attempt can complete that later. */
  async markSpent(lease: SpendableLease, canChangeRows: boolean): Promise<void> {
    const { editable, ledger, delivery } = this.source;
    const { window } = delivery.operation;
    // Its entry is stored already, and would let a retry resume for as long as the provider remembers.
    if (ledger.external) return lease.spend(Math.max(window, ledger.external.window));
    if (!canChangeRows || this.isFinished) {
      return lease.spend(Math.max(window, ledger.retention.duration), lease.ids);
    }
    editable.change({ local: 'unknown' });
    await lease.commit(this.insertAhead());
    this.isStored = true;
  }

  downstreamKey(name: string): string {
    const { editable, ledger, start, startedAt } = this.source;
    const { operation, acceptedAt } = editable.entry;
    if (!this.calls || !ledger.external) throw needsExternal('downstreamKey()', operation);
    if (this.isFinished) {
      throw new Error(
        `The attempt of "${operation}" has ended, so a call would go unrecorded. Make it in the handler.`,
      );
    }
    const now = editable.now + performance.now() - startedAt;
    if (start === 'resumed' && now >= resendableUntil(acceptedAt, ledger.external.window)) {
      throw new Error(
        `The provider's window for "${operation}" ran out during this retry, so another ` +
          `call could act a second time. The next delivery will be held for review.`,
      );
    }
    return this.calls.keyFor(name);
  }

  providerRefused(name: string | undefined): void {
    if (!this.calls) throw needsExternal('providerRefused()', this.source.editable.entry.operation);
    // Passed as a callback, as to `catch`, it is given something else.
    this.calls.refuse(typeof name === 'string' ? name : undefined);
  }

  finalWrites(plan: CommitPlan): Write[] {
    const { calls } = this;
    const { editable } = this.source;
    const stored = this.isStored && new Set(editable.effects);
    const unchanged = stored && this.statements.requireEntry(editable.entry);
    this.isFinished = true;
    if (stored) editable.forgetChanges();
    // The write for which the key was marked has not happened after all.
    if (editable.entry.local === 'unknown') editable.change({ local: 'unfinished' });
    if (plan.response) this.recordAnswer(plan);
    calls?.finish(plan);
    if (plan.isUnknown || (plan.isSpent && !plan.response)) editable.change({ local: 'unknown' });
    const enqueued = this.enqueued.close(editable);
    if (plan.keepsWrites) editable.effects.push(...enqueued);
    if (!stored || !unchanged) {
      editable.updateDerivedColumns();
      return plan.response || plan.isSpent ? this.insertEntry() : [];
    }

    const writes = this.updateEntry(stored);
    // If the lease has expired, a retry may have resumed the entry, or a person have decided on it.
    return writes.length > 0 ? [unchanged, ...writes] : [];
  }

  /** `stored` are the effects that the entry had when its handler started. */
  private updateEntry(stored: ReadonlySet<IdempotencyEffect>): Sql[] {
    const { statements } = this;
    const { editable, start } = this.source;
    const { entry, effects } = editable;
    if (entry.local === 'unfinished' && effects.length === 0) {
      // Nothing has happened, so the ledger goes back to what it said before.
      if (start === 'new') return [...statements.delete(entry.id), ...this.setSpentBy(null)];
      editable.change({ hold: 'never_ran' });
    }
    const added = effects.filter((effect) => !stored.has(effect));
    const removed = [...stored].filter((effect) => !effects.includes(effect));
    if (!editable.isChanged && added.length + removed.length === 0) return [];
    editable.updateDerivedColumns();
    return [
      ...statements.update([editable]),
      ...removed.map(({ id }) => statements.deleteEffect(id)),
      ...statements.insertEffects(added),
      ...(entry.state === 'failed' ? this.setSpentBy(null) : []),
    ];
  }

  /** Nobody is asked to look at it while its attempt may still end by itself. */
  private insertAhead(): Write[] {
    const { editable, delivery } = this.source;
    editable.updateDerivedColumns();
    editable.change({ attentionSince: editable.now + delivery.operation.timeout });
    return this.insertEntry();
  }

  private insertEntry(): Write[] {
    const { editable, start, intent, follows } = this.source;
    const { id, state } = editable.entry;
    return [
      ...(follows ? [this.statements.requireEntry(follows)] : []),
      ...(intent ? [this.statements.requireIntent(intent)] : []),
      ...(start === 'reviewed' ? [this.statements.deleteEntryAlone(id)] : []),
      ...this.statements.insert(editable),
      // An entry that fails at its first attempt has not used its intent up.
      ...(state === 'failed' ? [] : this.setSpentBy(id)),
    ];
  }

  private recordAnswer({ response, failed, result }: CommitPlan): void {
    const { editable, delivery } = this.source;
    editable.change({
      local: failed ? 'refused' : 'committed',
      responseStatus: response?.status ?? null,
    });
    if (!failed) return editable.change(referenceColumns(this.referenceOf(result)));
    // A failed operation made no resource that could be released, so its retention starts now.
    const kept = Math.max(editable.entry.retention, delivery.operation.window);
    editable.change({ retainUntil: editable.entry.retainUntil ?? editable.now + kept });
  }

  private referenceOf(result: unknown): string | null {
    const { ledger, delivery } = this.source;
    try {
      const reference = ledger.reference?.(result) ?? null;
      return reference === null ? null : textOf(reference, '"ledger.reference"');
    } catch (error) {
      // Once a provider has acted, a rollback would cost more than the lack of a reference.
      if (!ledger.external) throw error;
      logger.error(
        `"ledger.reference" of "${delivery.operation.name}" threw, or gave no text or whole ` +
          `number, so its entry has no reference. Have it give the resource's id, or undefined.`,
      );
      return null;
    }
  }

  private setSpentBy(entryId: string | null): Sql[] {
    const { intent } = this.source;
    return intent ? [this.statements.setSpentBy(intent.id, entryId)] : [];
  }
}

export function needsExternal(caller: string, operation: string): Error {
  return new Error(
    `${caller} was called in "${operation}", whose acceptance does not commit first, so a crash ` +
      `would hide the call. Set ledger: { external: { authority, window } } on it.`,
  );
}
