import type { Sql } from '../../database/sql.js';
import type { CommitPlan } from '../../keys/claim-result.js';
import type { Delivery } from '../../operation/delivery.js';
import { textOf } from '../../operation/identifier.js';
import type { LedgerTerms } from '../../operation/operation.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import type { EntryRepository } from '../storage/entry.repository.js';
import { downstreamKeyOf, effectKeyOf, inlineEffectIdOf, referenceColumns } from '../identities.js';
import type { LedgerTables } from '../storage/ledger-tables.js';
import { resendableUntil } from '../provider-window.js';
import { isSettled } from '../status/derived-columns.js';

type NewEffect = Pick<IdempotencyEffect, 'id' | 'mode' | 'name' | 'authority' | 'payload'>;

export interface DraftOrigin {
  readonly delivery: Delivery;
  readonly ledger: LedgerTerms;
  readonly file: EditableEntry;
  /** An earlier attempt stored the entry. */
  readonly resumed: boolean;
  readonly intentId?: string;
}

/** The entry of a running attempt: what it writes before its handler starts, and what at its end. */
export class EntryDraft {
  private readonly enqueued = new Map<string, IdempotencyEffect>();
  private readonly counts = new Map<string, number>();
  /** The calls in line that were given a key, and that the provider has not refused. */
  private readonly calls = new Set<string>();
  private readonly startedAt = performance.now();
  private positions = 0;
  private lastCall?: string;
  private sawRefusal = false;
  private closed = false;

  constructor(
    private readonly origin: DraftOrigin,
    private readonly entries: EntryRepository,
    private readonly tables: LedgerTables,
  ) {}

  get isCertain(): boolean {
    return !this.origin.ledger.external || this.refused;
  }

  /** One call's refusal says nothing of a call before it, or after it. */
  private get refused(): boolean {
    return this.sawRefusal && this.calls.size === 0;
  }

  /** The acceptance of a call in line, which must outlive a rollback or a crash. */
  opening(): Sql[] {
    const { file, ledger, resumed, delivery } = this.origin;
    if (!ledger.external) return [];
    if (resumed) {
      file.decide('resumed');
      return this.entries.updates([file]);
    }

    const { authority } = ledger.external;
    const id = inlineEffectIdOf(file.entry.id);
    const call = this.effect({ id, mode: 'inline', name: authority, authority, payload: null }, 0);
    const sent = {
      state: 'unknown',
      tries: 1,
      firstSentAt: file.now,
      lastSentAt: file.now,
    } as const;
    file.effects.push({ ...call, ...sent, dueAt: null });
    file.restate();
    file.change({ attentionSince: file.now + delivery.operation.timeout });
    return [...this.entries.inserts(file), ...this.setSpentBy(file.entry.id)];
  }

  /** Adds an effect to be written with the entry. `payloadFor` is given the effect's key. */
  enqueue(
    name: string,
    authority: string,
    payloadFor: (key: string) => object,
  ): { key: string; withdraw: () => void } {
    if (this.closed) {
      throw new Error(
        `Effect "${name}" came after its attempt had ended. Await enqueue() in the handler.`,
      );
    }
    // A withdrawn effect gives its position back, or a retried inner transaction would change the key.
    const keyAt = (at: number): string => effectKeyOf(this.origin.file.entry.id, name, at);
    let position = this.counts.get(name) ?? 0;
    while (this.enqueued.has(keyAt(position))) position++;
    const id = keyAt(position);
    const effect = this.effect(
      { id, mode: 'outbox', name, authority, payload: payloadFor(id) },
      ++this.positions,
    );
    this.counts.set(name, position + 1);
    this.enqueued.set(id, effect);
    const withdraw = (): void => {
      this.enqueued.delete(id);
      this.counts.delete(name);
    };
    return { key: id, withdraw };
  }

  downstreamKey(name: string): string {
    const { file, resumed } = this.origin;
    const { window } = this.external('downstreamKey()');
    const now = file.now + performance.now() - this.startedAt;
    if (resumed && now >= resendableUntil(file.entry.acceptedAt, window)) {
      throw new Error(
        `The provider's window for "${file.entry.operation}" ran out during this retry, so another ` +
          `call could act a second time. The next delivery will be held for review.`,
      );
    }
    this.lastCall = downstreamKeyOf(file.entry.id, name);
    this.calls.add(this.lastCall);
    return this.lastCall;
  }

  providerRefused(): void {
    this.external('providerRefused()');
    this.sawRefusal = true;
    if (this.lastCall) this.calls.delete(this.lastCall);
  }

  closing(plan: CommitPlan): Sql[] {
    this.closed = true;
    const { file, ledger, resumed } = this.origin;
    const { id } = file.entry;
    if (!ledger.external) {
      if (!plan.response) return [];
      file.effects.push(...this.conclude(plan));
      file.restate();
      return [...this.entries.inserts(file), ...this.setSpentBy(id)];
    }

    const mayHaveCalled = plan.handlerEntered || this.calls.size > 0;
    const nothingHappened = !resumed && (!mayHaveCalled || this.refused);
    if (nothingHappened && !plan.response) {
      return [...this.entries.deletes([id]), ...this.setSpentBy(null)];
    }
    file.forgetChanges();
    const added = plan.response ? this.conclude(plan) : [];
    const call = file.effects.find(({ mode }) => mode === 'inline');
    // A retry that ends with no recorded answer may have stopped short of an earlier attempt's call.
    if (call && !isSettled(call) && plan.response) {
      if (this.refused) file.settleEffect(call, 'failed');
      else if (mayHaveCalled && !plan.failed)
        file.settleEffect(call, 'confirmed', file.entry.reference ?? undefined);
    }
    file.effects.push(...added);
    file.restate();
    const { effects } = this.tables.all;
    return [
      ...this.entries.updates([file]),
      ...added.map((effect) => effects.insert(effect)),
      ...(file.entry.state === 'failed' ? this.setSpentBy(null) : []),
    ];
  }

  /** Writes a recorded answer into the entry, and gives the effects that commit with it. */
  private conclude({ response, failed, keepsWrites, result }: CommitPlan): IdempotencyEffect[] {
    const { file, ledger, delivery } = this.origin;
    file.change({
      local: failed ? 'refused' : 'committed',
      responseStatus: response?.status ?? null,
    });
    if (failed) {
      // It made no resource, so no release will come.
      const kept = Math.max(file.entry.retention, delivery.operation.window);
      file.change({ retainUntil: file.entry.retainUntil ?? file.now + kept });
    } else {
      const reference = ledger.reference?.(result) ?? null;
      file.change(
        referenceColumns(reference === null ? null : textOf(reference, '"ledger.reference"')),
      );
    }
    return keepsWrites ? [...this.enqueued.values()] : [];
  }

  /** An entry that fails at its first attempt has not used its intent up. */
  private setSpentBy(entryId: string | null): Sql[] {
    const { intentId, file } = this.origin;
    if (!intentId || (entryId !== null && file.entry.state === 'failed')) return [];
    return this.tables.all.intents.updateEach([[intentId, { spentBy: entryId }]]);
  }

  private external(caller: string): NonNullable<LedgerTerms['external']> {
    const { external } = this.origin.ledger;
    if (external) return external;
    throw needsExternal(caller, this.origin.delivery.operation.name);
  }

  private effect(given: NewEffect, position: number): IdempotencyEffect {
    const { entry, now } = this.origin.file;
    return {
      ...given,
      ...referenceColumns(null),
      entryId: entry.id,
      position,
      state: 'pending',
      tries: 0,
      token: null,
      dueAt: now,
      createdAt: now,
      firstSentAt: null,
      lastSentAt: null,
      settledAt: null,
    };
  }
}

export function needsExternal(caller: string, operation: string): Error {
  return new Error(
    `${caller} was called in "${operation}", whose acceptance does not commit first, so a crash ` +
      `would hide the call. Set ledger: { external: { authority, window } } on it.`,
  );
}
