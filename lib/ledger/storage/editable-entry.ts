import { idOf, tagOf } from '../../protocol/identity.js';
import type { HoldState } from '../../protocol/status.js';
import type { DecisionKind, IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { referenceColumns } from '../identities.js';
import type { AuthorAndReason } from '../review/signature.js';
import { awaitsSettledCall, isSettled, type EffectFacts } from '../status/derived-columns.js';
import { listColumnsOf, type RelatedFacts } from '../status/display-status.js';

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

/** How long an outcome that a person gave can be corrected. */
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
  private related?: RelatedFacts;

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
    const isUnexpected = hold && UNEXPECTED[hold] === state && effect.state !== state;
    // A review was closed on facts that no longer hold.
    if (isUnexpected || (isReversal && (hold === 'happened' || hold === 'dismissed')))
      this.raise('contradicted', effect.id);
    if (reference !== undefined && this.entry.isIndexed) this.change({ isIndexed: null });
    this.changeEffect(effect, {
      state,
      ...referenceColumns(reference ?? (isReversal ? null : effect.reference)),
      settledAt: this.now,
      reason,
      token: null,
      dueAt: null,
      ...(effect.sequence !== null && { sequencePosition: null, blockedSince: null }),
      ...(effect.heldSince !== null && { heldSince: null }),
      ...(owesCall && { settledCallTries: 0, settledCallDueAt: this.now }),
    });
    this.endLookups(effect);
    if (isCorrectable) this.keepCorrectable(effect);
    else this.makeFinal(effect);
  }

  keepCorrectable(effect: IdempotencyEffect): void {
    const correctableUntil = this.now + CORRECTION_PERIOD;
    this.changeEffect(effect, { correctableUntil });
    this.keepUntil(correctableUntil);
  }

  /** The provider could not confirm a person's decision, so the worker is to ask it again. */
  markUnverified(effect: IdempotencyEffect): void {
    this.changeEffect(effect, { unverifiedSince: this.now, lookupDueAt: this.now });
  }

  endLookups(effect: IdempotencyEffect): void {
    if (effect.lookupDueAt === null && effect.unverifiedSince === null) return;
    this.changeEffect(effect, { unverifiedSince: null, lookupDueAt: null });
  }

  makeFinal(effect: IdempotencyEffect): void {
    this.endLookups(effect);
    this.changeEffect(effect, {
      ...(effect.correctableUntil !== null && { correctableUntil: null }),
      ...(!awaitsSettledCall(effect) && { payload: null }),
    });
  }

  /** Lists the entry for a person. `subject` is the effect that gives the cause. */
  raise(alert: 'contradicted', subject: string): void {
    if (this.decisions.some((made) => made.kind === alert && made.subject === subject)) return;
    this.change({ alert });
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
    // Whoever does not work out its new status leaves that to `AttentionList`.
    this.change({ version: this.entry.version + 1, listedAs: null });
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
    this.change(this.derivedColumns());
  }

  /** For a caller that has locked the other entries of its operation too. */
  relate(related: RelatedFacts): void {
    this.related = related;
    const { permit: _permit, ...columns } = this.derivedColumns();
    const isOutdated = Object.entries(columns).some(
      ([name, value]) => this.entry[name as keyof IdempotencyEntry] !== value,
    );
    if (isOutdated) this.updateDerivedColumns();
  }

  private derivedColumns(): ReturnType<typeof listColumnsOf> {
    return listColumnsOf(this.entry, [...this.effects, ...this.others], this.now, this.related);
  }
}
