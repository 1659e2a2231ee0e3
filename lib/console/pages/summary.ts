import type { LocalState } from '../../ledger/entities/entry.entity.js';
import { isOpenIntent } from '../../ledger/review/intents.js';
import {
  awaitsReview,
  awaitsSettledCall,
  isInline,
  isSettled,
  stateOf,
} from '../../ledger/status/derived-columns.js';
import type { HoldState } from '../../protocol/status.js';
import type { EntryDetails } from '../stories.js';
import type { Try } from './forms.js';
import { facts, html, type Html } from './html.js';
import { leadOf, standingOf, timesPaid, type Standing } from './standing.js';
import { isPayment, nameOf, sentenceFor } from './words.js';

const LOCAL: Record<LocalState, string> = {
  committed: 'The app carried the request out.',
  refused: 'The app refused the request.',
  unfinished: 'The app accepted the request, but saved nothing of its own.',
  unknown: 'The app has no record of whether it ever carried this request out.',
};

const HOLD: Record<HoldState, string> = {
  open: 'The request arrived too late to be repeated safely, so it was held, and not run.',
  happened: 'A review found that it had already happened.',
  dismissed: 'A review dismissed the request.',
  never_ran: 'A review found that the request never ran.',
  authorized: 'A review ended with an authorization to do it again.',
};

const HELD_REPEAT =
  'The same request came again, too late to be repeated safely, so it was held, and not run again.';

const MEANING: Record<Standing, string> = {
  paid_twice: 'They may have paid twice, and be owed a refund.',
  contradicted: 'What they were told after the review may be wrong.',
  running: 'Their request is being carried out right now.',
  held: 'The held request did nothing, and they are waiting for an answer.',
  unknown: 'They should not try again until we know.',
  waiting: 'They need not do anything.',
  'follow-up': 'The app may not show them the outcome yet.',
  partial: 'Only part of what they asked for was done.',
  done: 'What they asked for is done.',
  allowed: 'Nothing was done yet. They can send the same request again.',
  declined: 'What they asked for was not done.',
  failed: 'What they asked for was not done.',
  closed: 'This request will not be run.',
};

/** What a page leads with. */
export function summary(tries: readonly Try[]): Html {
  const lines = tries.map(
    (it, index) =>
      html`<p>
        ${tries.length > 1 && html`<b>Try ${index + 1}:</b>`} ${whatHappened(it).join(' ')}
      </p>`,
  );
  const lead = leadOf(tries);
  return html`<section class="card" aria-label="Summary">
    ${facts(
      {
        'What happened': lines,
        'What it means for the customer': `${moneyOf(tries)} ${MEANING[standingOf(lead)]}`,
        'What to do next': nextSteps(lead, tries),
      },
      'summary',
    )}
  </section>`;
}

function whatHappened(details: EntryDetails): string[] {
  const { entry, effects, isRunning } = details;
  if (isRunning) return ['The request is running, and we do not know yet how it will end.'];
  const goesWithoutSaying =
    entry.hold === 'never_ran' ||
    (entry.local === 'committed' && (effects.length > 0 || entry.responseStatus === null));
  const isRepeat = entry.hold === 'open' && entry.local !== 'unknown';
  return [
    ...(goesWithoutSaying ? [] : [LOCAL[entry.local]]),
    ...new Set(effects.map((effect) => sentenceFor(effect, details))),
    ...effects
      .filter(awaitsSettledCall)
      .map((effect) => `The app has not yet acted on the outcome of ${nameOf(effect)}.`),
    ...(entry.hold ? [isRepeat ? HELD_REPEAT : HOLD[entry.hold]] : []),
  ];
}

function moneyOf(tries: readonly Try[]): string {
  const effects = tries.flatMap((it) => it.effects);
  const states = effects.filter(isPayment).map(({ state }) => state);
  if (states.length === 0) return '';
  // A try that the app never saw, or a call in line, may have been a charge too.
  const isInDoubt =
    states.includes('unknown') ||
    tries.some(
      ({ entry, effects: own }) =>
        own.length === 0 && (entry.local === 'unknown' || entry.hold === 'happened'),
    ) ||
    effects.some((effect) => isInline(effect) && !isPayment(effect) && effect.state !== 'failed');
  const paid = timesPaid(tries);
  if (paid > 0) {
    const again = isInDoubt ? ', and may have been charged again' : '';
    return `They have paid ${paid === 1 ? 'once' : `${paid} times`}${again}.`;
  }
  if (isInDoubt) return 'They may have been charged.';
  return `They have not been charged${states.includes('pending') ? ' yet' : ''}.`;
}

/** What could still make another payment is said whatever else is open. */
function nextSteps(lead: Try, tries: readonly Try[]): string {
  const mayStillPay = (it: Try): boolean =>
    it.effects.some((effect) => isPayment(effect) && effect.state === 'pending');
  const steps = [
    timesPaid(tries) > 0 &&
      tries.some((it) => timesPaid([it]) === 0 && mayStillPay(it)) &&
      'Another charge is waiting to be sent. Stop it below, unless the customer means to pay again.',
    nextStep(lead, tries),
    tries.some(({ intents, now }) => intents.some((intent) => isOpenIntent(intent, now))) &&
      'An authorization is still open. Revoke it if the customer no longer needs it.',
  ].filter(Boolean);
  return steps.join(' ') || 'Nothing.';
}

function nextStep(lead: Try, tries: readonly Try[]): string {
  const offers = (action: string): boolean => lead.offers.some((it) => it.action === action);
  const isTried = lead.effects.every((effect) => isSettled(effect) || effect.dueAt !== null);
  switch (standingOf(lead)) {
    case 'paid_twice':
      return 'Look at the provider’s records, and refund any second payment. Then mark this as dealt with.';
    case 'contradicted':
      return 'Read the timeline, and tell the customer what stands. Then mark this as dealt with.';
    case 'running':
      return 'Reload this page in a moment. Nothing can be decided until the request ends.';
    case 'held':
      if (stateOf(lead.entry.local, lead.effects) === 'completed')
        return 'Tell the customer that it was done the first time, and choose “Already happened” below.';
      return offers('happened') || offers('dismiss')
        ? 'Find out whether the customer already has what they asked for, and close the review below.'
        : 'Deal with what is still open at the provider, below. Then close the review.';
    case 'unknown':
      if (offers('check')) return 'Check with the provider. That only asks, and sends nothing.';
      return isTried
        ? 'Wait: the app is still trying to find out.'
        : 'Look it up in the provider’s own records, and record below what you find.';
    case 'waiting':
      return isTried
        ? 'The app will send it by itself.'
        : 'The app has stopped trying. Retry once the provider works again.';
    case 'follow-up':
      return 'Retry below. If it keeps failing, tell your developers.';
    default:
      return nextStepOnceSettled(lead, tries);
  }
}

function nextStepOnceSettled(lead: Try, tries: readonly Try[]): string {
  if (tries.some(({ entry, effects }) => awaitsReview(entry, effects)))
    return 'Put right with the customer whatever was not done, and close the review below.';
  const isDealtWith = tries.some(({ decisions }) =>
    decisions.some(({ kind }) => kind === 'acknowledged'),
  );
  if (timesPaid(tries) > 1 && !isDealtWith)
    return 'If the customer did not mean to pay again, refund them.';
  const mayTryAgain = ['declined', 'failed'].includes(standingOf(lead)) && lead.entry.freeOnRefusal;
  return mayTryAgain ? 'The customer can try again by themselves.' : '';
}
