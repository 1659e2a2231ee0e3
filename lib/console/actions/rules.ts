import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import type { IdempotencyEntry } from '../../ledger/entities/entry.entity.js';
import type { IdempotencyIntent } from '../../ledger/entities/intent.entity.js';
import { isOpenIntent } from '../../ledger/review/intents.js';
import { mayNeverHaveRun } from '../../ledger/review/reviews.js';
import {
  awaitsReview,
  isInline,
  isOpen,
  isRefused,
  isSettled,
  neededOf,
} from '../../ledger/status/derived-columns.js';
import { isLeased } from '../../outbox/effect-machine.js';
import type { EffectReviews } from '../../outbox/effect-reviews.js';
import { EFFECT_ACTIONS, type Action } from './command.js';
import { UNDER_WAY } from './messages.js';

/** One try at a business id. */
export interface Try {
  readonly entry: IdempotencyEntry;
  readonly effects: readonly IdempotencyEffect[];
  readonly intents: readonly IdempotencyIntent[];
}

export interface Facts extends Try {
  readonly now: number;
  /** The other tries at its business id. */
  readonly others: readonly Try[];
  readonly handlers: Pick<EffectReviews, 'lookupFor' | 'canRetry'>;
}

/** A button, and the effect or intent that it is about. */
export interface Choice {
  readonly action: Action;
  readonly effect?: string;
  readonly intent?: string;
}

export interface Offer extends Choice {
  readonly takesReference?: true;
  /** It needs the provider's answer, or else an override. */
  readonly takesOverride?: true;
  readonly warnings: string[];
}

const ENTRY_ACTIONS = [
  'acknowledge',
  'happened',
  'dismiss',
  'allow',
  'reopen',
  'authorize',
] as const;

const SETTLED = 'Its outcome has been recorded already.';
const NOT_SENT = 'It is waiting to be sent, so it has not happened.';
const NO_REVIEW = 'There is no open review to close.';

/** The buttons that a page shows: those that `obstacleTo` lets through. */
export function offersFor(facts: Facts): Offer[] {
  const choices: Choice[] = [
    ...facts.effects.flatMap(({ id }) => EFFECT_ACTIONS.map((action) => ({ action, effect: id }))),
    ...ENTRY_ACTIONS.map((action) => ({ action })),
    ...issuedOn(facts).map(({ id }): Choice => ({ action: 'revoke', intent: id })),
  ];
  return choices.filter((choice) => !obstacleTo(choice, facts)).map((it) => offerOf(it, facts));
}

/** Why a button would not do what it says. It is asked again, under locks, when a form is posted. */
export function obstacleTo({ action, effect: id, intent }: Choice, facts: Facts): string | false {
  const { entry, effects, now } = facts;
  const effect = effects.find((each) => each.id === id);
  if (effect) return obstacleOnEffect(action, effect, facts);

  switch (action) {
    case 'happened': {
      if (!awaitsReview(entry, effects)) return NO_REVIEW;
      const states = neededOf(effects).map(({ state }) => state);
      if (states.includes('failed')) return 'It was declined, so it has not happened.';
      return states.includes('pending') && NOT_SENT;
    }
    case 'dismiss':
      if (!awaitsReview(entry, effects)) return NO_REVIEW;
      return (
        effects.some((each) => !isInline(each) && isOpen(each)) &&
        'Dismissing would not stop what may still be sent to the provider. Decide that first.'
      );
    case 'allow':
      return !mayNeverHaveRun(entry) && 'This request has run, or its review is closed.';
    case 'reopen':
      if (entry.hold === 'authorized' && isAuthorized(facts))
        return 'Its authorization is open, or has been used.';
      return (entry.hold ?? 'open') === 'open' && 'There is no closed review to take back.';
    case 'acknowledge':
      return entry.alert === null && 'There is nothing left to deal with.';
    case 'revoke': {
      const found = issuedOn(facts).find((each) => each.id === intent);
      if (found?.spentBy) return 'This authorization has been used, so it cannot be revoked.';
      return !(found && isOpenIntent(found, now)) && 'This authorization has ended already.';
    }
    default:
      // The entry of an operation without a ledger has no request that an intent could repeat.
      return entry.commitment === '' && 'This needs no authorization to be done again.';
  }
}

function obstacleOnEffect(
  action: Action,
  effect: IdempotencyEffect,
  { handlers, now }: Facts,
): string | false {
  if (action === 'retry') {
    if (handlers.canRetry(effect, now)) return false;
    if (isLeased(effect, now)) return UNDER_WAY;
    return isSettled(effect) ? 'It is finished.' : 'It can no longer be resent safely.';
  }
  if (action === 'correct') {
    if (effect.state === 'failed' && !isInline(effect) && effect.firstSentAt === null)
      return 'It was never sent to the provider, so it cannot have happened.';
    return (
      (effect.correctableUntil ?? 0) <= now &&
      'Only a decision made here can be corrected, for 30 days, and not once the provider has answered.'
    );
  }
  if (isSettled(effect)) return SETTLED;
  if (action === 'fail') return false;
  if (effect.state === 'pending') return NOT_SENT;
  return (
    action === 'check' &&
    handlers.lookupFor(effect) !== 'here' &&
    'The provider cannot be asked from here.'
  );
}

export function offerOf(choice: Choice, facts: Facts): Offer {
  const { action } = choice;
  const { entry, effects } = facts;
  const effect = effects.find(({ id }) => id === choice.effect);
  const mayFail =
    (action === 'fail' || action === 'correct') && effect && needsAnswer(effect, facts);
  // The ledger takes a review's reference only for what it could not know itself.
  const takesReference =
    action === 'happened'
      ? entry.local === 'unknown' || openCalls(effects).length === 1
      : ['confirm', 'fail', 'correct'].includes(action) && effect?.state !== 'pending';
  const warnings = effect
    ? warningsOnEffect(action, effect, facts)
    : warningsOnEntry(action, facts);
  return {
    ...choice,
    ...(takesReference && { takesReference }),
    ...(mayFail && { takesOverride: true }),
    warnings: warnings.filter((warning) => warning !== false),
  };
}

function warningsOnEffect(
  action: Action,
  effect: IdempotencyEffect,
  facts: Facts,
): (string | false)[] {
  const sends = action === 'retry' && !isSettled(effect);
  return [
    sends &&
      isAuthorized(facts) &&
      'A new operation has been authorized, so sending this too may make the customer pay twice.',
    sends &&
      facts.others.some(mayHaveActed) &&
      'Another try has gone through, or still may, so sending this too may make the customer pay twice.',
    sends &&
      facts.entry.hold === 'dismissed' &&
      'It has been dismissed, and a retry would send it after all.',
    action === 'fail' &&
      effect.state === 'unknown' &&
      !needsAnswer(effect, facts) &&
      'The provider cannot be asked from here, so look there first. If it did happen, the customer may pay twice.',
    action === 'correct' &&
      'The app is told the new outcome. What it has already sent because of the old one is not called back.',
  ];
}

function warningsOnEntry(action: Action, facts: Facts): (string | false)[] {
  if (action !== 'authorize') return [];
  const tries = [facts, ...facts.others];
  const states = tries.flatMap(({ effects }) => effects.map(({ state }) => state));
  const isInDoubt =
    states.includes('unknown') || tries.some(({ entry }) => entry.local === 'unknown');
  return [
    isInDoubt &&
      'We do not know yet whether an earlier try went through, so the customer may pay twice. Check with the provider first.',
    states.includes('pending') &&
      'An earlier try is still waiting to be sent, so the customer may pay twice.',
    (states.includes('confirmed') || tries.some(({ entry }) => entry.state === 'completed')) &&
      'This has gone through once already, so it would be done a second time.',
  ];
}

/** Whether it may have happened, and its provider is one that can be asked. */
export function needsAnswer(
  effect: IdempotencyEffect,
  { handlers }: Pick<Facts, 'handlers'>,
): boolean {
  const mayHaveHappened = effect.state === 'unknown' || effect.state === 'confirmed';
  return mayHaveHappened && handlers.lookupFor(effect) !== 'none';
}

/** The calls in line that "already happened" would confirm. */
export function openCalls(effects: readonly IdempotencyEffect[]): IdempotencyEffect[] {
  return effects.filter((effect) => isInline(effect) && !isSettled(effect));
}

export function mayHaveActed({ entry, effects }: Try): boolean {
  return entry.state !== 'failed' && entry.hold !== 'never_ran' && !isRefused(effects);
}

/** Whether an intent has led from this try to another, or one on any of the tries still can. */
function isAuthorized(facts: Facts): boolean {
  return (
    issuedOn(facts).some(({ spentBy }) => spentBy !== null) ||
    [facts, ...facts.others].flatMap(issuedOn).some((intent) => isOpenIntent(intent, facts.now))
  );
}

function issuedOn({ entry, intents }: Try): IdempotencyIntent[] {
  return intents.filter(({ entryId }) => entryId === entry.id);
}
