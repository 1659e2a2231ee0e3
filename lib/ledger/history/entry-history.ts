import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import { isRefused, stateOf } from '../status/derived-columns.js';
import type { RelatedFacts } from '../status/display-status.js';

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

export function isPaid({ effects }: EntryHistory): boolean {
  return effects.some(({ payment, state }) => payment && state === 'confirmed');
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

export function mayHaveActed({ entry, effects }: EntryHistory): boolean {
  return stateOf(entry, effects) !== 'failed' && !isRefused(effects);
}

/** What a person has said of its payment, since that last changed. */
export function explanationOf({
  effects,
  decisions,
}: EntryHistory): 'meant' | 'refunded' | undefined {
  const payments = effects.filter(({ payment }) => payment);
  const paidAt = Math.max(0, ...payments.map(({ settledAt }) => settledAt ?? 0));
  const wasListed = decisions.some(({ kind }) => kind === 'paid_twice');
  const last = decisions.findLast(
    ({ kind, subject, decidedAt }) =>
      decidedAt >= paidAt &&
      (kind === 'payment_meant' ||
        kind === 'payment_refunded' ||
        // This is how format 2 stored that a second payment had been dealt with.
        (kind === 'acknowledged' && subject === null && wasListed)),
  );
  return last && (last.kind === 'payment_refunded' ? 'refunded' : 'meant');
}

/**
 * The entries of an operation that have taken a payment which nobody has explained. More than one
 * means that it is paid twice. Once a correction has shown that a request was let through by
 * mistake, whatever may have acted counts too, since not every charge is a declared payment.
 */
export function unexplainedPayments<Entry extends EntryHistory>(all: readonly Entry[]): Entry[] {
  const wasMistaken = all.some(({ decisions }) =>
    decisions.some(({ kind }) => kind === 'paid_twice'),
  );
  const mayHavePaid = (it: Entry): boolean => {
    const payments = it.effects.filter(({ payment }) => payment);
    return payments.length > 0 ? !isRefused(payments) : mayHaveActed(it);
  };
  return all.filter((it) => (wasMistaken ? mayHavePaid(it) : isPaid(it)) && !explanationOf(it));
}

/** `all` has the entries of its operation, oldest first. */
export function relatedFactsOf(own: EntryHistory, all: readonly EntryHistory[]): RelatedFacts {
  const payments = unexplainedPayments(all);
  return {
    hasOthers: all.length > 1,
    isMadeGood: isMadeGood(own, all.slice(all.indexOf(own) + 1)),
    isPaidTwice: payments.length > 1,
    isLatestPayment: payments.at(-1) === own,
  };
}

/**
 * A later request may pay in another way. But where part of this one was done, an app may well skip
 * the rest the second time, as a shop that ships each order once does.
 */
function isMadeGood({ effects }: EntryHistory, later: readonly EntryHistory[]): boolean {
  const completed = later.filter((it) => stateOf(it.entry, it.effects) === 'completed');
  if (completed.length === 0) return false;
  const done = completed.flatMap((it) => it.effects.filter(({ state }) => state === 'confirmed'));
  const isLeftUndone = ({ state, payment, name }: IdempotencyEffect): boolean =>
    state === 'failed' && !payment && !done.some((it) => it.name === name);
  return isRefused(effects) || !effects.some(isLeftUndone);
}
