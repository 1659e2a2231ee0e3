import { idOf } from '../../protocol/identity.js';
import type { DecisionKind, IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { referenceColumns } from '../identities.js';
import type { Signature } from '../review/signature.js';
import { deriveColumns, type EffectFacts } from '../status/derived-columns.js';

/** Stands for any number of an entry's effects that are alike. `position` is their highest. */
export type EffectGroup = EffectFacts & Pick<IdempotencyEffect, 'entryId' | 'position'>;

interface SettlementDetails {
  /** As it is stored. */
  readonly reason?: object | null;
  /** A `settled` call is to follow, which needs the payload. */
  readonly owesCall?: boolean;
}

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
    { reason = null, owesCall = false }: SettlementDetails = {},
  ): void {
    this.changeEffect(effect, {
      state,
      ...referenceColumns(reference ?? effect.reference),
      settledAt: this.now,
      reason,
      token: null,
      dueAt: null,
      ...(owesCall ? { settledCallTries: 0, settledCallDueAt: this.now } : { payload: null }),
    });
  }

  addDecision(kind: DecisionKind, { by, reason }: Partial<Signature> = {}, subject?: string): void {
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
