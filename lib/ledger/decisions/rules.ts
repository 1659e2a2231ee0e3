import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { isOpenIntent, wasInterrupted } from '../history/entry-history.js';
import { EXPLANATIONS, paymentsOf, paymentToExplain } from '../history/payments.js';
import { relatedFactsOf } from '../history/related-facts.js';
import { LedgerError } from '../ledger.error.js';
import { awaitsReview, isInline, isOpen, isSettled, neededOf } from '../status/derived-columns.js';
import { ACTIONS, EFFECT_ACTIONS, type Action, type ActionTarget } from './command.js';
import type { DecisionContext } from './decision-context.js';
import { BEING_SENT, RUNNING } from './messages.js';
import { needsAnswer, warningsFor } from './warnings.js';

/** An action that the rules allow now. */
export interface AvailableAction extends ActionTarget {
  /** What the person should know first. */
  warnings: string[];
  /** A `reference` would be kept. */
  takesReference: boolean;
  /** It needs the provider's answer, or else `override`. */
  takesOverride: boolean;
}

const NOT_SENT = 'It is waiting to be sent, so it has not gone through.';
const NO_REVIEW = 'There is nothing to close: it has been closed already, or was never open.';

/** The actions that `whyNotAllowed` lets through. */
export function availableActions(context: DecisionContext): AvailableAction[] {
  const { effects, intents } = context.own;
  const targets: ActionTarget[] = [
    ...effects.flatMap(({ id }) => EFFECT_ACTIONS.map((action) => ({ action, effect: id }))),
    ...ACTIONS.filter((action) => !EFFECT_ACTIONS.includes(action) && action !== 'revoke').map(
      (action) => ({ action }),
    ),
    ...intents.map(({ id }): ActionTarget => ({ action: 'revoke', intentId: id })),
  ];
  return targets
    .filter((target) => !reasonAgainst(target, context))
    .map((target) => describe(target, context));
}

/** Why an action would not do what it says. Every decision passes here, under its locks. */
export function whyNotAllowed(
  target: ActionTarget,
  context: DecisionContext,
): LedgerError | undefined {
  const reason = reasonAgainst(target, context);
  if (!reason) return undefined;
  const passes = reason === RUNNING || reason === BEING_SENT;
  return new LedgerError(passes ? 'in_progress' : 'conflict', reason);
}

function reasonAgainst(target: ActionTarget, context: DecisionContext): string | false {
  const { own, all } = context;
  const { entry, intents, now } = own;
  if (own.isRunning) return RUNNING;
  const effect = own.effects.find(({ id }) => id === target.effect);
  if (effect) return reasonOnEffect(target.action, effect, context);

  switch (target.action) {
    case 'happened':
    case 'dismiss':
    case 'never_ran':
    case 'reopen':
      return reasonOnReview(target.action, context);
    case 'acknowledge':
      return entry.alert !== 'contradicted' && 'There is nothing left to deal with.';
    case 'mark_meant':
    case 'mark_refunded': {
      const payment = paymentToExplain(own, all, EXPLANATIONS[target.action]);
      if (!payment) {
        const isSaid = paymentsOf(own).some(({ explanation }) => explanation);
        return isSaid ? 'That has been recorded already.' : 'This is not a second payment.';
      }
      if (payment.explanation) return false;
      return own.effects.some((it) => it.payment && !isSettled(it)) && 'It has not been paid yet.';
    }
    case 'revoke': {
      const intent = intents.find(({ id }) => id === target.intentId);
      if (intent?.spentBy) return 'This code has been used, so it cannot be cancelled.';
      return !(intent && isOpenIntent(intent, now)) && 'This code has ended already.';
    }
    case 'authorize':
      // The entry of an operation without a ledger has no request that an intent could repeat.
      return entry.commitment === '' && 'This needs no code to be done again.';
    default:
      return 'This request has no such effect.';
  }
}

function reasonOnReview(action: Action, { own, all }: DecisionContext): string | false {
  const { entry, effects, intents, now } = own;
  const isOpenReview = awaitsReview(entry, effects, relatedFactsOf(own, all).isMadeGood);
  if (action === 'reopen') {
    if (isOpenReview || entry.hold === null) return 'Nothing has been closed.';
    return (
      entry.hold === 'authorized' &&
      intents.some((intent) => intent.spentBy !== null || isOpenIntent(intent, now)) &&
      'Its one-time code is open, or has been used.'
    );
  }
  if (!isOpenReview) return NO_REVIEW;
  if (action === 'never_ran') {
    return (
      (entry.hold !== 'open' || entry.local !== 'unknown' || wasInterrupted(own)) &&
      'This request has run, so it cannot run again as it is. That takes a one-time code (an intent).'
    );
  }
  if (action === 'dismiss') {
    return (
      effects.some((effect) => !isInline(effect) && isOpen(effect)) &&
      'Closing it would not stop what may still be sent to the provider. Decide that first.'
    );
  }
  const states = neededOf(effects).map(({ state }) => state);
  if (states.includes('failed')) return 'It did not go through, so it is not done.';
  return states.includes('pending') && NOT_SENT;
}

function reasonOnEffect(
  action: Action,
  effect: IdempotencyEffect,
  { handlers, own: { now } }: DecisionContext,
): string | false {
  if (action === 'retry') {
    if (handlers.isBeingTried(effect, now)) return BEING_SENT;
    if (isSettled(effect) && !handlers.hasStalled(effect)) return 'It is finished.';
    if (effect.blockedSince !== null) return 'It is waiting for an earlier one, which goes first.';
    return !handlers.canRetry(effect, now) && 'It can no longer be sent again safely.';
  }
  if (action === 'correct') {
    if (effect.state === 'failed' && !isInline(effect) && effect.firstSentAt === null)
      return 'It was never sent to the provider, so it cannot have gone through.';
    return (
      (effect.correctableUntil ?? 0) <= now &&
      'Only what a person has recorded can be corrected, for 30 days, and not once the provider has answered.'
    );
  }
  const mayBeChecked = action === 'check' && effect.unverifiedSince !== null;
  if (isSettled(effect) && !mayBeChecked) return 'Its outcome has been recorded already.';
  if (action === 'fail') return false;
  if (effect.state === 'pending') return NOT_SENT;
  return (
    action === 'check' &&
    handlers.lookupFor(effect) !== 'here' &&
    'The provider cannot be asked from here.'
  );
}

function describe(target: ActionTarget, context: DecisionContext): AvailableAction {
  const { action } = target;
  const { entry, effects } = context.own;
  const effect = effects.find(({ id }) => id === target.effect);
  // The ledger takes a review's reference only for what it could not know itself.
  const takesReference =
    action === 'happened'
      ? entry.local === 'unknown' || openCalls(effects).length === 1
      : ['confirm', 'fail', 'correct'].includes(action) && effect?.state !== 'pending';
  const mayFail = action === 'fail' || action === 'correct';
  return {
    ...target,
    warnings: warningsFor(target, context),
    takesReference,
    takesOverride: mayFail && effect !== undefined && needsAnswer(effect, context),
  };
}

/** The external calls that `happened` would confirm. */
export function openCalls(effects: readonly IdempotencyEffect[]): IdempotencyEffect[] {
  return effects.filter((effect) => isInline(effect) && !isSettled(effect));
}
