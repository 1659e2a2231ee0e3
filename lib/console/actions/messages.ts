import type { DecisionKind, IdempotencyDecision } from '../../ledger/entities/decision.entity.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { isInline } from '../../ledger/status/derived-columns.js';
import type { Verdict } from '../../outbox/effect-reviews.js';

/** What the author of each decision did. */
export const DECIDED: Record<DecisionKind, string> = {
  held: 'held the request for review',
  resumed: 'ran the request again',
  admitted: 'ran the request',
  followed: 'ran the request after a declined one',
  released: 'released it',
  happened: 'recorded that it had already happened',
  dismissed: 'dismissed it',
  never_ran: 'recorded that it never ran',
  reopened: 'reopened the review',
  authorized: 'authorized a new operation',
  revoked: 'revoked an authorization',
  contradicted: 'found that the outcome is not what had been decided',
  paid_twice: 'found that the customer may have paid twice',
  acknowledged: 'marked it as dealt with',
  effect_checked: 'asked the provider',
  effect_retried: 'had it tried again',
  effect_confirmed: 'recorded that it happened',
  effect_failed: 'recorded that it did not happen',
  effect_overridden: 'went ahead without an answer from the provider',
  effect_corrected: 'corrected an earlier decision',
};

const NOTICES: Partial<Record<DecisionKind, string>> = {
  effect_retried: 'It will be tried again, which cannot make it happen twice.',
  effect_confirmed: 'Saved: it happened.',
  effect_failed: 'Saved: it did not happen, and will not be sent.',
  happened: 'Saved: it had already happened.',
  dismissed: 'Dismissed. The request will not be run.',
  never_ran: 'The request will run when it is sent again.',
  reopened: 'The review is open again.',
  authorized: 'A new operation is authorized.',
  revoked: 'The authorization is revoked, and can no longer be used.',
};

export const ANSWERS: Record<Verdict, string> = {
  confirmed: 'The provider says that it happened.',
  failed: 'The provider says that it was declined.',
  absent: 'The provider has no record of it, so it has not happened.',
  early:
    'The provider does not show it as done, but it was sent so recently that it may still arrive.',
  unknown: 'The provider answered that it does not know yet.',
  unreachable: 'The provider could not be reached, so we do not know yet.',
};

export const RUNNING = 'A request for this is running right now. Wait a moment, and try again.';

export const UNDER_WAY =
  'It is being sent right now. Wait a moment for the answer, and look again.';

/** What to say once a command has made `decisions`. */
export function noticeOf(own: IdempotencyDecision, decisions: IdempotencyDecision[]): string {
  const notice = own.kind === 'effect_checked' ? own.reason : NOTICES[own.kind];
  return `${notice ?? 'Saved.'}${afterword(decisions)}`;
}

export function afterword(decisions: IdempotencyDecision[]): string {
  return decisions.some(({ kind }) => kind === 'paid_twice')
    ? ' There has been another try, so the customer may have paid twice. It is listed until someone deals with it.'
    : '';
}

/** `since` has the decisions that the page did not show. */
export function conflictOf(since: IdempotencyDecision[], stands: string): string {
  const ordered = since.toSorted((a, b) => a.decidedAt - b.decidedAt);
  const latest = ordered.findLast(({ author }) => author !== null);
  const decided = latest && !stands.includes(tell(latest)) ? tell(latest) : '';
  return [
    'This has changed since you opened it, so nothing of yours was saved.',
    decided,
    stands || 'This page shows how it stands now.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Who decided what, and when. */
function tell({ kind, author, reason, decidedAt }: IdempotencyDecision): string {
  const who = author ?? (kind === 'effect_confirmed' ? 'the provider' : 'the app');
  return `On ${timeOf(decidedAt)}, ${who} ${DECIDED[kind]}${reason ? `: “${reason}”` : '.'}`;
}

/** The outcome of a settled effect. */
export function outcomeOf({ state, reference }: IdempotencyEffect): string {
  const outcome = state === 'confirmed' ? 'it happened' : 'it did not happen';
  return reference === null ? outcome : `${outcome}, with reference ${reference}`;
}

/** The outcome of a settled effect, and whose word it is. */
export function whatStands(effect: IdempotencyEffect, history: IdempotencyDecision[]): string {
  const settledAt = effect.settledAt ?? 0;
  const decision = history.findLast(
    ({ subject, kind, decidedAt }) =>
      subject === effect.id && kind === `effect_${effect.state}` && decidedAt >= settledAt,
  );
  const how = isInline(effect) ? 'That was recorded' : 'The provider said so';
  const source = decision ? tell(decision) : `${how} on ${timeOf(settledAt)}.`;
  return `What stands is that ${outcomeOf(effect)}. ${source}`;
}

function timeOf(milliseconds: number): string {
  const iso = new Date(milliseconds).toISOString();
  return `${iso.slice(0, 10)} at ${iso.slice(11, 19)} UTC`;
}
