import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';

/** Everything that the ledger stores about one entry. */
export interface EntryHistory {
  readonly entry: IdempotencyEntry;
  readonly effects: IdempotencyEffect[];
  /** Oldest first. */
  readonly decisions: IdempotencyDecision[];
  /** Those that were issued on it. */
  readonly intents: IdempotencyIntent[];
  readonly isRunning: boolean;
  /** The database's time when it was read. */
  readonly now: number;
}

export function isOpenIntent({ spentBy, expiresAt }: IdempotencyIntent, now: number): boolean {
  return spentBy === null && expiresAt > now;
}

/**
 * Whether its handler had written or called out when it failed or was cut short. Any other entry
 * whose own outcome is unknown has its date from a hold, or from the review of one.
 */
export function wasInterrupted({ entry, decisions }: EntryHistory): boolean {
  const datesIt = ({ kind, decidedAt }: IdempotencyDecision): boolean =>
    (kind === 'held' || kind === 'never_ran') && decidedAt === entry.acceptedAt;
  return entry.local === 'unknown' && !decisions.some(datesIt);
}

/**
 * Whether the provider, asked again by a worker, has denied a person's word that it happened. That
 * word stands until someone corrects it, since a failure could let the customer pay again.
 */
export function isDenied(effect: IdempotencyEffect, { decisions }: EntryHistory): boolean {
  const [asked, found] = decisions
    .filter(({ subject, kind }) => subject === effect.id && kind !== 'acknowledged')
    .slice(-2);
  return (
    effect.state === 'confirmed' &&
    effect.correctableUntil !== null &&
    asked?.kind === 'effect_checked' &&
    found?.kind === 'contradicted'
  );
}
