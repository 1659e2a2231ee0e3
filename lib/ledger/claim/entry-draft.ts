import type { Sql } from '../../database/sql.js';
import type { CommitPlan } from '../../keys/claim-result.js';
import type { Delivery } from '../../operation/delivery.js';
import { textOf } from '../../operation/identifier.js';
import type { LedgerTerms } from '../../operation/operation.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import type { EntryStatements } from '../storage/entry-statements.js';
import { downstreamKeyOf, inlineEffectIdOf, referenceColumns } from '../identities.js';
import { resendableUntil } from '../provider-window.js';
import { isSettled } from '../status/derived-columns.js';
import { EnqueuedEffects } from './enqueued-effects.js';
import { newEffect } from './new-effect.js';

export interface DraftOrigin {
  readonly delivery: Delivery;
  readonly ledger: LedgerTerms;
  readonly editable: EditableEntry;
  /** An earlier attempt stored the entry. */
  readonly resumed: boolean;
  readonly intentId?: string;
}

/** The entry of a running attempt: what it writes before its handler starts, and what at its end. */
export class EntryDraft {
  readonly enqueued: EnqueuedEffects;
  /** The handler's own calls that were given a downstream key, and that the provider has not refused. */
  private readonly calls = new Set<string>();
  private readonly startedAt = performance.now();
  private lastCall?: string;
  private sawRefusal = false;

  constructor(
    private readonly origin: DraftOrigin,
    private readonly statements: EntryStatements,
  ) {
    this.enqueued = new EnqueuedEffects(origin.editable);
  }

  get isCertain(): boolean {
    return !this.origin.ledger.external || this.refused;
  }

  /** True only if the provider refused every call, since any other may have acted. */
  private get refused(): boolean {
    return this.sawRefusal && this.calls.size === 0;
  }

  /** With `external`, the entry commits first, so that a rollback or crash cannot hide the call. */
  firstWrites(): Sql[] {
    const { editable, ledger, resumed, delivery } = this.origin;
    if (!ledger.external) return [];
    if (resumed) {
      editable.addDecision('resumed');
      return this.statements.update([editable]);
    }

    const { authority } = ledger.external;
    const id = inlineEffectIdOf(editable.entry.id);
    const call = newEffect(editable, {
      id,
      position: 0,
      mode: 'inline',
      name: authority,
      authority,
      payload: null,
    });
    const sent = {
      state: 'unknown',
      tries: 1,
      firstSentAt: editable.now,
      lastSentAt: editable.now,
    } as const;
    editable.effects.push({ ...call, ...sent, dueAt: null });
    editable.updateDerivedColumns();
    editable.change({ attentionSince: editable.now + delivery.operation.timeout });
    return [...this.statements.insert(editable), ...this.setSpentBy(editable.entry.id)];
  }

  downstreamKey(name: string): string {
    const { editable, resumed } = this.origin;
    const { window } = this.external('downstreamKey()');
    const now = editable.now + performance.now() - this.startedAt;
    if (resumed && now >= resendableUntil(editable.entry.acceptedAt, window)) {
      throw new Error(
        `The provider's window for "${editable.entry.operation}" ran out during this retry, so another ` +
          `call could act a second time. The next delivery will be held for review.`,
      );
    }
    this.lastCall = downstreamKeyOf(editable.entry.id, name);
    this.calls.add(this.lastCall);
    return this.lastCall;
  }

  providerRefused(): void {
    this.external('providerRefused()');
    this.sawRefusal = true;
    if (this.lastCall) this.calls.delete(this.lastCall);
  }

  finalWrites(plan: CommitPlan): Sql[] {
    const enqueued = this.enqueued.close();
    const added = plan.response && plan.keepsWrites ? enqueued : [];
    const { editable, ledger, resumed } = this.origin;
    const { id } = editable.entry;
    if (!ledger.external) {
      if (!plan.response) return [];
      this.recordAnswer(plan);
      editable.effects.push(...added);
      editable.updateDerivedColumns();
      return [...this.statements.insert(editable), ...this.setSpentBy(id)];
    }

    const mayHaveCalled = plan.handlerEntered || this.calls.size > 0;
    const nothingHappened = !resumed && (!mayHaveCalled || this.refused);
    if (nothingHappened && !plan.response) {
      return [...this.statements.delete(id), ...this.setSpentBy(null)];
    }
    editable.forgetChanges();
    if (plan.response) this.recordAnswer(plan);
    const call = editable.effects.find(({ mode }) => mode === 'inline');
    // Without a recorded answer the call stays unknown: an earlier attempt may have made it.
    if (call && !isSettled(call) && plan.response) {
      if (this.refused) editable.settleEffect(call, 'failed');
      else if (mayHaveCalled && !plan.failed)
        editable.settleEffect(call, 'confirmed', editable.entry.reference ?? undefined);
    }
    editable.effects.push(...added);
    editable.updateDerivedColumns();
    return [
      ...this.statements.update([editable]),
      ...added.map((effect) => this.statements.insertEffect(effect)),
      ...(editable.entry.state === 'failed' ? this.setSpentBy(null) : []),
    ];
  }

  private recordAnswer({ response, failed, result }: CommitPlan): void {
    const { editable, ledger, delivery } = this.origin;
    editable.change({
      local: failed ? 'refused' : 'committed',
      responseStatus: response?.status ?? null,
    });
    if (failed) {
      // A failed operation made no resource that could be released, so its retention starts now.
      const kept = Math.max(editable.entry.retention, delivery.operation.window);
      editable.change({ retainUntil: editable.entry.retainUntil ?? editable.now + kept });
    } else {
      const reference = ledger.reference?.(result) ?? null;
      editable.change(
        referenceColumns(reference === null ? null : textOf(reference, '"ledger.reference"')),
      );
    }
  }

  /** An entry that fails at its first attempt has not used its intent up. */
  private setSpentBy(entryId: string | null): Sql[] {
    const { intentId, editable } = this.origin;
    if (!intentId || (entryId !== null && editable.entry.state === 'failed')) return [];
    return [this.statements.setSpentBy(intentId, entryId)];
  }

  private external(caller: string): NonNullable<LedgerTerms['external']> {
    const { external } = this.origin.ledger;
    if (external) return external;
    throw needsExternal(caller, this.origin.delivery.operation.name);
  }
}

export function needsExternal(caller: string, operation: string): Error {
  return new Error(
    `${caller} was called in "${operation}", whose acceptance does not commit first, so a crash ` +
      `would hide the call. Set ledger: { external: { authority, window } } on it.`,
  );
}
