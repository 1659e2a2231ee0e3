import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { replacedPayments } from '../history/backups.js';
import { isDenied, isOpenIntent } from '../history/entry-history.js';
import { isRefused, isSettled, mayHaveActed, stateOf } from '../status/derived-columns.js';
import type { ActionTarget } from './command.js';
import { othersOf, type DecisionContext } from './decision-context.js';

/** What a person should know before an action that is allowed. */
export function warningsFor(target: ActionTarget, context: DecisionContext): string[] {
  const { action } = target;
  const effect = context.own.effects.find(({ id }) => id === target.effect);
  const warnings = [
    action === 'retry' && effect && riskOfSending(effect, context),
    action === 'fail' &&
      effect?.state === 'unknown' &&
      !needsAnswer(effect, context) &&
      'The provider cannot be asked from here, so look there first. If it did go through, the customer may pay twice.',
    action === 'correct' &&
      'Our app is told the new outcome. What it has already sent because of the old one is not called back.',
    action === 'acknowledge' &&
      context.own.effects.some((it) => isDenied(it, context.own)) &&
      'The provider says that it did not go through. Unless you correct that first, our records go on saying that it did.',
    ...(action === 'authorize' ? risksOfAuthorizing(context) : []),
  ];
  return warnings.filter((warning) => typeof warning === 'string');
}

/** Why only a person who has looked at the operation may have this effect sent. */
export function riskOfSending(effect: IdempotencyEffect, context: DecisionContext): string | false {
  const { own, all } = context;
  if (isSettled(effect)) return false;
  if (own.entry.hold === 'dismissed') return 'It has been closed, and a retry would send it.';
  if (replacedPayments(own).some(({ backups }) => backups.includes(effect)))
    return 'The charge that it replaces has gone through, so sending this too may make the customer pay twice.';
  const others = othersOf(context);
  // A shipment is no second payment, if the handlers have said which effects are payments.
  const declares = all.some(({ effects }) => effects.some(({ payment }) => payment));
  if (declares && !effect.payment && !others.some((it) => hasOwn(it.effects, effect))) return false;

  if (others.some(mayHaveActed))
    return 'Another try has gone through, or still may, so sending this too may make the customer pay twice.';
  return (
    all.some(({ intents, now }) => intents.some((intent) => isOpenIntent(intent, now))) &&
    'A one-time code for another try is open, so sending this too may make the customer pay twice.'
  );
}

/** Whether it may have happened, and its provider is one that can be asked. */
export function needsAnswer(effect: IdempotencyEffect, { handlers }: DecisionContext): boolean {
  const mayHaveHappened = effect.state === 'unknown' || effect.state === 'confirmed';
  return mayHaveHappened && handlers.lookupFor(effect) !== 'none';
}

function risksOfAuthorizing({ own, all }: DecisionContext): (string | false)[] {
  const states = all.flatMap(({ effects }) => effects.map(({ state }) => state));
  const ofEntries = all.map(({ entry, effects }) => stateOf(entry, effects));
  return [
    ofEntries.includes('unknown') &&
      'We do not know yet whether an earlier try went through, so the customer may pay twice. Find that out first.',
    states.includes('pending') &&
      'An earlier try is still waiting to be sent, so the customer may pay twice.',
    (states.includes('confirmed') || ofEntries.includes('completed')) &&
      'This has gone through once already, at least in part, and would be done a second time.',
    isRefused(own.effects) &&
      'The code repeats this try exactly, with the card or other details that were declined. It does not work with another card.',
    all.every(({ effects }) => isRefused(effects)) &&
      Boolean(own.entry.freeOnRefusal) &&
      'The customer needs no code to try again with another card.',
  ];
}

function hasOwn(effects: readonly IdempotencyEffect[], { name }: IdempotencyEffect): boolean {
  return effects.some((effect) => effect.name === name && effect.state !== 'failed');
}
