import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { EntryState, IdempotencyEntry, LocalState } from '../entities/entry.entity.js';

/** How long an effect may be pending before a person is shown it. */
const OVERDUE_AFTER = 5 * 60_000;

type EffectFacts = Pick<IdempotencyEffect, 'state' | 'dueAt'>;
type EntryFacts = Pick<IdempotencyEntry, 'local' | 'hold' | 'retainUntil' | 'attentionSince'>;

/** The columns of an entry that follow from its other columns and its effects. */
export interface DerivedColumns extends Pick<
  IdempotencyEntry,
  'state' | 'sweepAt' | 'attentionSince'
> {
  permit?: null;
}

export function isSettled({ state }: Pick<IdempotencyEffect, 'state'>): boolean {
  return state === 'confirmed' || state === 'failed';
}

/** An entry is `completed` or `failed` only if its own writes and all of its effects agree. */
export function stateOf(local: LocalState, effects: readonly EffectFacts[]): EntryState {
  if (local === 'unknown' || effects.some(({ state }) => state === 'unknown')) return 'unknown';
  if (local === 'committed') {
    return effects.every(({ state }) => state === 'confirmed') ? 'completed' : 'partial';
  }
  return effects.every(({ state }) => state === 'failed') ? 'failed' : 'partial';
}

/** Whether `resolve` has something to close: a hold, or an entry that cannot complete by itself. */
export function awaitsReview(entry: EntryFacts, effects: readonly EffectFacts[]): boolean {
  if (entry.hold !== null) return entry.hold === 'open';
  const state = stateOf(entry.local, effects);
  if (state === 'completed' || state === 'failed') return false;
  return entry.local !== 'committed' || effects.some((effect) => effect.state === 'failed');
}

export function deriveColumns(
  entry: EntryFacts,
  effects: readonly EffectFacts[],
  now: number,
): DerivedColumns {
  const state = stateOf(entry.local, effects);
  const unsettled = effects.filter((effect) => !isSettled(effect));
  const needsPerson =
    awaitsReview(entry, effects) ||
    unsettled.some((effect) => effect.state === 'unknown' || effect.dueAt === null);

  if (!needsPerson && unsettled.length === 0) {
    const finished = { state, sweepAt: entry.retainUntil, attentionSince: null };
    return state === 'failed' ? { ...finished, permit: null } : finished;
  }
  const due = needsPerson ? now : now + OVERDUE_AFTER;
  const attentionSince = Math.min(entry.attentionSince ?? due, due);
  return { state, sweepAt: null, attentionSince, ...(state === 'failed' && { permit: null }) };
}
