import type { DecisionKind, IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { isInline } from '../status/derived-columns.js';
import type { ProviderAnswer } from './effect-handlers.js';

// Support staff read these, so they say "one-time code" for an intent and "receipt" for a reference.

/** What the author of each decision did. */
export const DECIDED: Record<DecisionKind, string> = {
  held: 'put the request on hold',
  resumed: 'ran the request again',
  admitted: 'ran the request',
  followed: 'ran the request after a declined one',
  released: 'noted that what the request made is gone',
  happened: 'closed it as done',
  dismissed: 'closed it, with nothing more to do',
  never_ran: 'let the customer send it again',
  reopened: 'reopened it',
  authorized: 'gave a one-time code',
  revoked: 'cancelled a one-time code',
  contradicted: 'found that the outcome differs from what was recorded',
  paid_twice: 'found that the customer may have paid twice',
  acknowledged: 'marked it as dealt with',
  payment_meant: 'recorded that the customer meant to pay again',
  payment_refunded: 'recorded that this payment was refunded',
  effect_checked: 'asked the provider',
  effect_retried: 'had it retried',
  effect_held_back: 'held it back, so that it is not sent',
  effect_confirmed: 'recorded that it went through',
  effect_failed: 'recorded that it did not go through',
  effect_overridden: 'went ahead without an answer from the provider',
  effect_corrected: 'corrected what had been recorded',
  effect_not_applied: 'could not act on the new outcome, since it no longer has the details',
};

const NOTICES: Partial<Record<DecisionKind, string>> = {
  effect_retried: 'It will be retried.',
  effect_confirmed: 'Saved: it went through.',
  effect_failed: 'Saved: it did not go through, and will not be sent.',
  happened: 'Closed as done.',
  dismissed: 'Closed. The request will not be run.',
  never_ran: 'The request will run when it is sent again.',
  reopened: 'It is open again.',
  authorized: 'The one-time code is ready.',
  revoked: 'The code is cancelled, and can no longer be used.',
};

export const ANSWERS: Record<ProviderAnswer['state'], string> = {
  confirmed: 'The provider says that it went through.',
  failed: 'The provider says that it was declined.',
  absent: 'The provider has no record of it, so it has not gone through.',
  early:
    'The provider does not show it as done, but it was sent so recently that it may still arrive.',
  unknown: 'The provider answered that it does not know yet.',
  unreachable: 'The provider could not be reached.',
};

export const RUNNING = 'A request for this is running right now. Wait a moment, and try again.';

export const BEING_SENT =
  'It is being sent right now. Wait a moment for the answer, and look again.';

export const PAID_TWICE =
  'There has been another try or charge, so the customer may have paid twice. It is listed until someone deals with that.';

export const UNVERIFIED = 'The provider has not confirmed this.';

export function noticeOf({ kind, reason }: IdempotencyDecision): string {
  return (kind === 'effect_checked' ? reason : NOTICES[kind]) ?? 'Saved.';
}

/** `since` has the decisions that the person did not see. */
export function outdatedMessage(since: IdempotencyDecision[], stands: string): string {
  const ordered = since.toSorted((a, b) => a.decidedAt - b.decidedAt);
  const latest = ordered.findLast(({ author }) => author !== null);
  const decided = latest && !stands.includes(tell(latest)) ? tell(latest) : '';
  return ['This has changed since you opened it, so nothing of yours was saved.', decided, stands]
    .filter(Boolean)
    .join(' ');
}

/** The outcome of a settled effect. */
export function outcomeOf({ state, reference }: IdempotencyEffect): string {
  const outcome = state === 'confirmed' ? 'it went through' : 'it did not go through';
  return reference === null ? outcome : `${outcome}, with receipt ${reference}`;
}

/** The outcome of a settled effect, and whose word it is. */
export function whatStands(effect: IdempotencyEffect, history: IdempotencyDecision[]): string {
  const decision = settlingDecision(effect, history);
  const source = isInline(effect) ? 'Our app recorded that.' : 'The provider said so.';
  return `What stands is that ${outcomeOf(effect)}. ${decision?.author ? tell(decision) : source}`;
}

/** The decision that gave a settled effect its present outcome, if one did. */
export function settlingDecision(
  { id, state, settledAt }: IdempotencyEffect,
  history: IdempotencyDecision[],
): IdempotencyDecision | undefined {
  return history.findLast(
    ({ subject, kind, decidedAt }) =>
      subject === id && kind === `effect_${state}` && decidedAt >= (settledAt ?? 0),
  );
}

function tell({ kind, author, reason }: IdempotencyDecision): string {
  return `${author} ${DECIDED[kind]}${reason ? `: “${reason}”` : '.'}`;
}
