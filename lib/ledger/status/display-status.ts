import type { DisplayStatus, IdempotencyEntry } from '../entities/entry.entity.js';
import {
  awaitsReview,
  awaitsSettledCall,
  deriveColumns,
  isRefused,
  OVERDUE_AFTER,
  stateOf,
  type DerivedColumns,
  type EffectFacts,
} from './derived-columns.js';

/** The most pressing first. An operation has the first status that one of its requests has. */
export const STATUS_ORDER: readonly DisplayStatus[] = [
  'paid_twice',
  'contradicted',
  'running',
  'held',
  'unknown',
  'waiting',
  'not_saved',
  'finishing',
  'partial',
  'done',
  'may_run',
  'declined',
  'closed',
  'refused',
];

/** What the history of its whole operation adds to what an entry knows of itself. */
export interface RelatedFacts {
  /** Its operation has other entries, or one of its payments has a backup. */
  readonly isRelated: boolean;
  /** A later request has been completed, and has done what this one left undone. */
  readonly isMadeGood: boolean;
  /** The operation has a second payment that nobody has explained. */
  readonly isPaidTwice: boolean;
  /** Of the payments, this one is the latest, under which the operation is listed. */
  readonly isLatestPayment: boolean;
}

/** The one status of an entry, which lists, counts and pages all show. The first match wins. */
export function displayStatusOf(
  entry: IdempotencyEntry,
  effects: readonly EffectFacts[],
  related?: RelatedFacts,
  isRunning = false,
): DisplayStatus {
  const state = stateOf(entry, effects);
  const owed = effects.filter(awaitsSettledCall);
  const isInReview = awaitsReview(entry, effects, related?.isMadeGood);

  if (related?.isPaidTwice && related.isLatestPayment) return 'paid_twice';
  if (entry.alert === 'contradicted') return 'contradicted';
  if (isRunning) return 'running';
  if (entry.hold === 'open') return 'held';
  if (entry.hold === 'never_ran') return 'may_run';
  if (effects.some((effect) => effect.state === 'unknown')) return 'unknown';
  if (state === 'unknown' && isInReview) return 'unknown';
  if (effects.some((effect) => effect.state === 'pending')) return 'waiting';
  if (owed.some(({ settledCallDueAt }) => settledCallDueAt === null)) return 'not_saved';
  if (owed.length > 0) return 'finishing';
  if (state === 'completed') return 'done';
  if (isRefused(effects)) return 'declined';
  if (state === 'failed') return 'refused';
  return state === 'unknown' || (related?.isMadeGood && !isInReview) ? 'closed' : 'partial';
}

type ListColumns = DerivedColumns & Pick<IdempotencyEntry, 'listedAs' | 'isRelated'>;

/**
 * Whether, from when and as what an entry is listed. Workers and attempts lock only one entry, so
 * they have no `related` facts. They leave an entry that needs them without a status, and
 * `AttentionList` then works it out.
 */
export function listColumnsOf(
  entry: IdempotencyEntry,
  effects: readonly EffectFacts[],
  now: number,
  related?: RelatedFacts,
): ListColumns {
  const derived = deriveColumns(entry, effects, now, related?.isMadeGood);
  if (!related && dependsOnHistory(entry)) {
    const attentionSince = derived.attentionSince ?? now + OVERDUE_AFTER;
    return { ...derived, attentionSince, sweepAt: null, listedAs: null, isRelated: 1 };
  }
  if (related?.isPaidTwice) derived.sweepAt = null;
  if (related?.isPaidTwice && related.isLatestPayment)
    derived.attentionSince = Math.min(entry.attentionSince ?? now, now);
  return {
    ...derived,
    listedAs: derived.attentionSince === null ? null : displayStatusOf(entry, effects, related),
    ...(related && { isRelated: related.isRelated ? 1 : null }),
  };
}

/** `permit` is never read back, so it tells only of an entry that has just been given one. */
function dependsOnHistory({ isRelated, follows, permit }: IdempotencyEntry): boolean {
  return Boolean(isRelated) || follows !== null || (permit ?? '0') !== '0';
}
