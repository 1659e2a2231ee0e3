import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { isRefused, stateOf } from '../status/derived-columns.js';
import type { RelatedFacts } from '../status/display-status.js';
import { replacedPayments } from './backups.js';
import type { EntryHistory } from './entry-history.js';
import { unexplainedPayments } from './payments.js';

/** `all` has the entries of its operation, oldest first. */
export function relatedFactsOf(own: EntryHistory, all: readonly EntryHistory[]): RelatedFacts {
  const payments = unexplainedPayments(all);
  return {
    isRelated: all.length > 1 || replacedPayments(own).length > 0,
    isMadeGood: isMadeGood(own, all.slice(all.indexOf(own) + 1)),
    isPaidTwice: payments.length > 1,
    isLatestPayment: payments.at(-1)?.request === own,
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
