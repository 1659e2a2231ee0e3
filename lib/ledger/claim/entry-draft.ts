import { Logger } from '@nestjs/common';
import type { Sql } from '../../database/sql.js';
import type { CommitPlan } from '../../keys/claim-result.js';
import type { Delivery } from '../../operation/delivery.js';
import { textOf } from '../../operation/identifier.js';
import type { LedgerTerms } from '../../operation/operation.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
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
  readonly intentId?: string;
}

/** The entry of a running attempt: what it writes before its handler starts, and what at its end. */
export class EntryDraft {
  readonly enqueued: EnqueuedEffects;
  private readonly calls?: InlineCalls;
  /** By the wall clock, which also counts the time for which a machine was suspended. */
  private deadline: number;

  constructor(
    private readonly source: DraftSource,
    private readonly statements: EntryStatements,
  ) {
    const { editable, ledger, delivery } = source;
    this.enqueued = new EnqueuedEffects(editable.entry.id);
    this.calls = ledger.external && new InlineCalls(editable, ledger.external);
    this.deadline = Date.now() + delivery.operation.timeout;
  }

  get isCertain(): boolean {
    return this.calls?.isCertain ?? true;
  }

  /** With `external`, the entry commits first, so that a rollback or crash cannot hide the call. */
  firstWrites(): Sql[] {
    const { calls, statements } = this;
    const { editable, start, delivery } = this.source;
    if (!calls) return [];
    editable.updateDerivedColumns();
    if (start !== 'resumed') {
      editable.change({ attentionSince: editable.now + delivery.operation.timeout });
      return this.insertEntry();
    }
    editable.addDecision('resumed');
    const placeholder = calls.placeholder ? [statements.insertEffect(calls.placeholder)] : [];
    return [...statements.update([editable]), ...placeholder];
  }

  downstreamKey(name: string): string {
    const { editable, ledger, start, startedAt } = this.source;
    const { operation, acceptedAt } = editable.entry;
    if (!this.calls || !ledger.external) throw needsExternal('downstreamKey()', operation);
    // The attempt's timer cannot fire while the process is blocked, but its locks can expire.
    if (Date.now() >= this.deadline) {
      throw new Error(
        `The attempt of "${operation}" has ended or is past its timeout, so a call would go ` +
          `unrecorded. Make it in the handler, or raise "timeout".`,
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

  finalWrites(plan: CommitPlan): Sql[] {
    const { calls } = this;
    const { editable } = this.source;
    const stored = calls && new Set(editable.effects);
    this.deadline = 0;
    if (calls) editable.forgetChanges();
    if (plan.response) this.recordAnswer(plan);
    calls?.finish(plan);
    const enqueued = this.enqueued.close(editable);
    if (plan.keepsWrites) editable.effects.push(...enqueued);
    if (!stored) {
      editable.updateDerivedColumns();
      return plan.response ? this.insertEntry() : [];
    }

    const writes = this.updateEntry(stored);
    if (!plan.failed || writes.length === 0) return writes;
    // Where locks are not shared, a retry may have started meanwhile, and its calls are not known here.
    return [...this.statements.assertUndecided(editable), ...writes];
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
      ...added.map((effect) => statements.insertEffect(effect)),
      ...(entry.state === 'failed' ? this.setSpentBy(null) : []),
    ];
  }

  private insertEntry(): Sql[] {
    const { editable, start } = this.source;
    const { id, state } = editable.entry;
    return [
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
    const { intentId } = this.source;
    return intentId ? [this.statements.setSpentBy(intentId, entryId)] : [];
  }
}

export function needsExternal(caller: string, operation: string): Error {
  return new Error(
    `${caller} was called in "${operation}", whose acceptance does not commit first, so a crash ` +
      `would hide the call. Set ledger: { external: { authority, window } } on it.`,
  );
}
