import { idOf, tagOf } from '../../protocol/identity.js';
import type { HoldState } from '../../protocol/status.js';
import type { DecisionKind, IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { Alert, IdempotencyEntry } from '../entities/entry.entity.js';
import { referenceColumns } from '../identities.js';
import type { AuthorAndReason } from '../review/signature.js';
import {
  awaitsSettledCall,
  deriveColumns,
  isSettled,
  type EffectFacts,
} from '../status/derived-columns.js';

/** Stands for any number of an entry's effects that are alike. `position` is their highest. */
export type EffectGroup = EffectFacts & Pick<IdempotencyEffect, 'entryId' | 'position'>;

interface SettlementDetails {
  /** As it is stored. */
  readonly reason?: object | null;
  /** A `settled` call is to follow, which needs the payload. */
  readonly owesCall?: boolean;
  /** A correction may follow, which needs it too. */
  readonly isCorrectable?: boolean;
}

/** How long an outcome that a person gave in the console can be corrected. */
export const CORRECTION_PERIOD = 30 * 24 * 60 * 60 * 1000;

/** The outcome of an effect that each way of closing a review did not expect. */
const UNEXPECTED: Partial<Record<HoldState, 'confirmed' | 'failed'>> = {
  happened: 'failed',
  dismissed: 'confirmed',
  authorized: 'confirmed',
};

/** An entry with its effects, and the changes to them that are still to be written. */
export class EditableEntry {
  entryChanges: Partial<IdempotencyEntry> = {};
  effectChanges = new Map<string, Partial<IdempotencyEffect>>();
  decisions: IdempotencyDecision[] = [];
  /** `now`, by `performance.now()`. */
  readonly readAt = performance.now();

  constructor(
    readonly entry: IdempotencyEntry,
    readonly effects: IdempotencyEffect[],
    /** The database's time when they were read. */
    readonly now: number,
    /** Where only some effects were read: the rest. */
    readonly others: readonly EffectGroup[] = [],
  ) {}

  get isChanged(): boolean {
    return Object.keys(this.entryChanges).length > 0 || this.effectChanges.size > 0;
  }

  change(changes: Partial<IdempotencyEntry>): void {
    Object.assign(this.entry, changes);
    Object.assign(this.entryChanges, changes);
  }

  changeEffect(effect: IdempotencyEffect, changes: Partial<IdempotencyEffect>): void {
    Object.assign(effect, changes);
    this.effectChanges.set(effect.id, { ...this.effectChanges.get(effect.id), ...changes });
  }

  settleEffect(
    effect: IdempotencyEffect,
    state: 'confirmed' | 'failed',
    reference?: string,
    { reason = null, owesCall = false, isCorrectable = false }: SettlementDetails = {},
  ): void {
    const { id, hold } = this.entry;
    const isReversal = isSettled(effect) && effect.state !== state;
    // A failed entry gave its business id up, and another may have its `permit` by now.
    if (isReversal && this.entry.state === 'failed') this.change({ permit: tagOf(id) });
    if (hold && UNEXPECTED[hold] === state && effect.state !== state)
      this.raise('contradicted', effect.id);
    this.changeEffect(effect, {
      state,
      ...referenceColumns(reference ?? (isReversal ? null : effect.reference)),
      settledAt: this.now,
      reason,
      token: null,
      dueAt: null,
      ...(owesCall && { settledCallTries: 0, settledCallDueAt: this.now }),
    });
    if (isCorrectable) this.keepCorrectable(effect);
    else this.makeFinal(effect);
  }

  keepCorrectable(effect: IdempotencyEffect): void {
    const correctableUntil = this.now + CORRECTION_PERIOD;
    this.changeEffect(effect, { correctableUntil });
    this.keepUntil(correctableUntil);
  }

  makeFinal(effect: IdempotencyEffect): void {
    this.changeEffect(effect, {
      ...(effect.correctableUntil !== null && { correctableUntil: null }),
      ...(!awaitsSettledCall(effect) && { payload: null }),
    });
  }

  /** Lists the entry for a person. `subject` is the effect that gives the cause. */
  raise(alert: Alert, subject: string): void {
    if (this.entry.alert !== 'paid_twice') this.change({ alert });
    this.keepUntil(this.now + this.entry.retention);
    this.addDecision(alert, {}, subject);
  }

  keepUntil(time: number): void {
    const { retainUntil } = this.entry;
    if (retainUntil !== null && retainUntil < time) this.change({ retainUntil: time });
  }

  addDecision(
    kind: DecisionKind,
    { by, reason }: Partial<AuthorAndReason> = {},
    subject?: string,
  ): void {
    this.decisions.push({
      ...this.nextDecision(kind),
      subject: subject ?? null,
      author: by ?? null,
      reason: reason ?? null,
    });
    this.change({ version: this.entry.version + 1 });
  }

  /** Its id is that of any decision which another process makes on the same facts. */
  nextDecision(kind: DecisionKind): IdempotencyDecision {
    const { id: entryId, acceptedAt, version: position } = this.entry;
    return {
      id: idOf('decision', entryId, acceptedAt, position),
      entryId,
      position,
      kind,
      subject: null,
      author: null,
      reason: null,
      decidedAt: this.now,
    };
  }

  /** Call it once the changes so far have been written. */
  forgetChanges(): void {
    this.entryChanges = {};
    this.effectChanges = new Map();
    this.decisions = [];
  }

  updateDerivedColumns(): void {
    this.change(deriveColumns(this.entry, [...this.effects, ...this.others], this.now));
  }
}
