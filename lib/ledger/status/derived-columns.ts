import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { EntryState, IdempotencyEntry } from '../entities/entry.entity.js';

/** How long an effect may be pending before a person is shown it. */
export const OVERDUE_AFTER = 5 * 60_000;

/** All that an entry's columns may depend on. Of the numbers, only the lowest and null may matter. */
export type EffectFacts = Pick<
  IdempotencyEffect,
  'mode' | 'state' | 'dueAt' | 'failingSince' | 'settledCallTries' | 'settledCallDueAt'
>;
type EntryFacts = Pick<
  IdempotencyEntry,
  'local' | 'hold' | 'retainUntil' | 'attentionSince' | 'freeOnRefusal' | 'alert'
>;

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

/** Whether the route's own handler makes the call. */
export function isInline({ mode }: Pick<IdempotencyEffect, 'mode'>): boolean {
  return mode !== 'outbox';
}

/** Whether other systems were asked to act, and none did. */
export function isRefused(effects: readonly EffectFacts[]): boolean {
  return effects.length > 0 && effects.every(({ state }) => state === 'failed');
}

/** True from an effect's settlement until its `settled` call has committed. */
export function awaitsSettledCall(effect: Pick<IdempotencyEffect, 'settledCallTries'>): boolean {
  return effect.settledCallTries !== null;
}

/** Whether a worker or a person still has something to do about it. */
export function isOpen(effect: EffectFacts): boolean {
  return !isSettled(effect) || awaitsSettledCall(effect);
}

/** Whether the app turned the request down, so that its id and title are only the caller's claims. */
export function wasRefused(
  { local }: Pick<IdempotencyEntry, 'local'>,
  effects: readonly unknown[],
): boolean {
  return local === 'refused' && effects.length === 0;
}

/** An entry is `completed` or `failed` only if its own writes and all of its effects agree. */
export function stateOf(
  { local }: Pick<IdempotencyEntry, 'local'>,
  effects: readonly EffectFacts[],
): EntryState {
  if (local === 'unknown' || effects.some(({ state }) => state === 'unknown')) return 'unknown';
  if (local === 'committed') {
    return neededOf(effects).every(({ state }) => state === 'confirmed') ? 'completed' : 'partial';
  }
  return effects.every(({ state }) => state === 'failed') ? 'failed' : 'partial';
}

export function mayHaveActed({
  entry,
  effects,
}: {
  entry: Pick<IdempotencyEntry, 'local'>;
  effects: readonly EffectFacts[];
}): boolean {
  return stateOf(entry, effects) !== 'failed' && !isRefused(effects);
}

/**
 * Whether a person has something to close: a hold, or an entry that cannot complete by itself. An
 * intent answers a hold, but mends nothing until a later entry has been completed (`isMadeGood`).
 */
export function awaitsReview(
  entry: EntryFacts,
  effects: readonly EffectFacts[],
  isMadeGood = false,
): boolean {
  if (entry.hold !== null && entry.hold !== 'authorized') return entry.hold === 'open';
  const state = stateOf(entry, effects);
  if (state === 'completed' || state === 'failed' || isMadeGood) return false;
  if (entry.local !== 'committed') return true;
  if (entry.freeOnRefusal && isRefused(effects)) return false;
  return neededOf(effects).some((effect) => effect.state === 'failed');
}

/** A handler that succeeded through one call in line did without those that were refused. */
export function neededOf(effects: readonly EffectFacts[]): readonly EffectFacts[] {
  if (!effects.some((effect) => isInline(effect) && effect.state === 'confirmed')) return effects;
  return effects.filter((effect) => !isInline(effect) || effect.state !== 'failed');
}

export function deriveColumns(
  entry: EntryFacts,
  effects: readonly EffectFacts[],
  now: number,
  isMadeGood = false,
): DerivedColumns {
  const state = stateOf(entry, effects);
  const open = effects.filter(isOpen);
  const needsPerson =
    entry.alert === 'contradicted' ||
    awaitsReview(entry, effects, isMadeGood) ||
    open.some(isDoubtfulOrStopped);
  // A `settled` call may still enqueue an effect, so the business id stays taken until it commits.
  const freed = state === 'failed' && open.length === 0 && { permit: null };

  if (!needsPerson && open.length === 0) {
    return { state, sweepAt: entry.retainUntil, attentionSince: null, ...freed };
  }
  if (!needsPerson && open.every((effect) => isDelayed(effect, now))) {
    const firstDue = open.reduce((first, { dueAt }) => Math.min(first, dueAt ?? now), Infinity);
    return { state, sweepAt: null, attentionSince: firstDue + OVERDUE_AFTER };
  }
  const due = needsPerson ? now : now + OVERDUE_AFTER;
  const attentionSince = Math.min(entry.attentionSince ?? due, due);
  return { state, sweepAt: null, attentionSince, ...freed };
}

function isDoubtfulOrStopped({ state, dueAt, settledCallDueAt }: EffectFacts): boolean {
  return state === 'unknown' || (dueAt ?? settledCallDueAt) === null;
}

function isDelayed({ dueAt, failingSince }: EffectFacts, now: number): boolean {
  return failingSince === null && (dueAt ?? now) > now;
}
