import { textOf } from '../../core/operation/identifier.js';
import { oneOf } from '../../core/operation/option-values.js';
import type { DecisionKind } from '../entities/decision.entity.js';
import { assertSigned } from '../review/signature.js';

/**
 * What a person can do to an operation.
 *
 * - To an effect: `check` asks its provider, and `retry` sends it, or runs its `settled`, again.
 *   `confirm` and `fail` record its outcome, and `correct` changes what a person has recorded.
 * - To a review: `happened`, `dismiss` and `never_ran` close it as `resolve()` does, and `reopen`
 *   takes that back.
 * - `acknowledge` says that a contradicted decision has been dealt with.
 * - `mark_meant` and `mark_refunded` explain a second payment.
 * - `authorize` issues an intent, and `revoke` withdraws one.
 */
export type Action =
  | 'check'
  | 'retry'
  | 'confirm'
  | 'fail'
  | 'correct'
  | 'happened'
  | 'dismiss'
  | 'never_ran'
  | 'reopen'
  | 'acknowledge'
  | 'mark_meant'
  | 'mark_refunded'
  | 'authorize'
  | 'revoke';

/** An action, and the effect or intent that it is about. */
export interface ActionTarget {
  action: Action;
  /** The effect's key. */
  effect?: string;
  /** With `revoke`: the `id` that the history gives the intent. */
  intentId?: string;
}

export interface DecideOptions extends ActionTarget {
  /** The `id` of one of the requests in an operation's history. */
  id: string;
  by: string;
  /** Every action but `check` and `retry` needs one. */
  reason?: string;
  /** The request's `revision` as the person saw it. If it has changed since, nothing is decided. */
  revision?: string;
  /** With `correct`: the true outcome. */
  state?: 'confirmed' | 'failed';
  /** The provider's reference, or with `happened` that of the resource. */
  reference?: string;
  /** Record that it did not happen, although the provider gives no answer. */
  override?: boolean;
  /** With `authorize`: leave the open intents beside the new one, instead of revoking them. */
  keepOpenIntents?: boolean;
  /**
   * With `authorize`: the intent to issue, as 48 random hex digits. A call that is repeated with the
   * same one gives it again, for as long as it is open.
   */
  intent?: string;
}

export interface IssuedIntent {
  /** The value for `Idempotency-Intent`. It is not stored, and cannot be shown again. */
  intent: string;
  expiresAt: Date;
}

export interface DecisionResult {
  /** What was done, in words for the person. */
  message: string;
  issued?: IssuedIntent;
}

export interface Command extends Omit<DecideOptions, 'by'> {
  /** Only the app itself has an effect retried without a name. */
  by?: string;
  /** For `authorize`: milliseconds. */
  expiresIn?: number;
  /** For `authorize`: the hash of the approved parameters, by default the entry's own. */
  commitment?: string;
}

export const INTENT_LIFETIME = 24 * 60 * 60 * 1000;

/** The decision that each action records. That of `correct` depends on its `state`. */
const KINDS: Record<Action, DecisionKind> = {
  check: 'effect_checked',
  retry: 'effect_retried',
  confirm: 'effect_confirmed',
  fail: 'effect_failed',
  correct: 'effect_confirmed',
  happened: 'happened',
  dismiss: 'dismissed',
  never_ran: 'never_ran',
  reopen: 'reopened',
  acknowledge: 'acknowledged',
  mark_meant: 'payment_meant',
  mark_refunded: 'payment_refunded',
  authorize: 'authorized',
  revoke: 'revoked',
};

export const ACTIONS = Object.keys(KINDS) as Action[];

export const EFFECT_ACTIONS: readonly Action[] = ['check', 'retry', 'confirm', 'fail', 'correct'];

export function kindOf({ action, state }: Pick<Command, 'action' | 'state'>): DecisionKind {
  return action === 'correct' && state === 'failed' ? 'effect_failed' : KINDS[action];
}

export function needsReason(action: Action): boolean {
  return action !== 'check' && action !== 'retry';
}

export function isIntent(text: string | undefined): boolean {
  return /^[0-9a-f]{48}$/.test(text ?? '');
}

/** Checks a caller's options, and drops those that the action does not use. */
export function commandOf(options: DecideOptions): Command {
  const { by, revision, state, override, keepOpenIntents, intent } = options;
  const action = oneOf(options.action, ACTIONS, '"action" of a decision');
  const reason = needsReason(action) ? options.reason : undefined;
  assertSigned(options, needsReason(action));
  if (action === 'correct') oneOf(state, ['confirmed', 'failed'], '"state" of a correction');
  if (intent !== undefined && !isIntent(intent))
    throw new TypeError('"intent" must be 48 random hex digits. Leave it out to have one made.');

  const takesReference = ['confirm', 'fail', 'correct', 'happened'].includes(action);
  return {
    id: textOf(options.id, '"id" of a decision'),
    action,
    by,
    reason,
    revision,
    state,
    override,
    keepOpenIntents,
    effect: EFFECT_ACTIONS.includes(action) ? options.effect : undefined,
    reference: takesReference ? options.reference : undefined,
    intentId: action === 'revoke' ? options.intentId : undefined,
    intent: action === 'authorize' ? intent : undefined,
  };
}
