import type { DisplayStatus } from '../../ledger/entities/entry.entity.js';
import type {
  EffectHistory,
  OperationHistory,
  RequestHistory,
} from '../../ledger/history/operation-history.js';
import type { HoldState } from '../../protocol/status.js';
import { facts, html, type Html } from './html.js';
import { nextSteps } from './next-steps.js';
import { nameOf, sentenceFor } from './words.js';

const OUTCOMES: Record<RequestHistory['outcome'], string> = {
  committed: 'Our app carried the request out.',
  refused: 'Our app refused the request.',
  unfinished: 'Our app accepted the request, but saved nothing of its own.',
  interrupted:
    'Our app had begun to carry the request out when it failed or was interrupted. We do not know how much of it was done.',
  unknown: 'Our app has no record of whether it ever carried this request out.',
};

const HOLDS: Record<HoldState, string> = {
  open: 'The request arrived too late to be repeated safely, so it was put on hold, and not run.',
  happened: 'It was closed as done.',
  dismissed: 'It was closed, with nothing more to do.',
  never_ran: 'Someone found that our app never carried it out.',
  authorized: 'A one-time code was given to repeat it.',
};

const HELD_REPEAT =
  'The same request came again, too late to be repeated safely, so it was put on hold, and not run again.';

const MEANINGS: Record<DisplayStatus, string> = {
  paid_twice: 'They may be owed a refund.',
  contradicted: 'What they were told may be wrong.',
  running: 'Their request is being carried out right now.',
  held: 'The request on hold did nothing, and they are waiting for an answer.',
  unknown: 'They should not try again until we know.',
  waiting: 'They need not do anything.',
  not_saved: 'Our app does not show them the outcome yet.',
  finishing: 'Our app is about to show them the outcome.',
  partial: 'Only part of what they asked for was done.',
  done: 'What they asked for is done.',
  may_run: 'Nothing was done yet. They can send the same request again.',
  declined: 'What they asked for was not done.',
  closed: 'This request will not be run.',
  refused: 'Nothing was done.',
};

const CHARGES = {
  no: 'They have not been charged.',
  not_yet: 'They have not been charged yet.',
  maybe: 'They may have been charged.',
};

/** What a page leads with. */
export function summary(operation: OperationHistory): Html {
  const { requests, status } = operation;
  const lines = requests.map(
    (request, index) =>
      html`<p>
        ${requests.length > 1 && html`<b>Try ${index + 1}:</b>`} ${whatHappened(request).join(' ')}
      </p>`,
  );
  return html`<section class="card" aria-label="Summary">
    ${facts(
      {
        'What happened': lines,
        'What it means for the customer': `${moneyOf(operation)} ${MEANINGS[status]}`,
        'What to do next': nextSteps(operation),
      },
      'summary',
    )}
  </section>`;
}

function whatHappened(request: RequestHistory): string[] {
  const { status, outcome, hold, effects, responseStatus, explanation, isPaidAgain } = request;
  if (status === 'running')
    return ['The request is running, and we do not know yet how it will end.'];
  const goesWithoutSaying =
    hold === 'never_ran' ||
    (outcome === 'committed' && (effects.length > 0 || responseStatus === undefined));
  const isRepeat = hold === 'open' && outcome !== 'unknown';
  return [
    ...(goesWithoutSaying ? [] : [OUTCOMES[outcome]]),
    ...new Set(effects.map(describeEffect)),
    ...(hold ? [isRepeat ? HELD_REPEAT : HOLDS[hold]] : []),
    ...(explanation ? [`${isPaidAgain ? 'A second' : 'This'} payment was ${explanation}.`] : []),
  ];
}

function describeEffect(effect: EffectHistory): string {
  const isStuck = effect.settledCall === 'failing' || effect.settledCall === 'stopped';
  return [
    sentenceFor(effect),
    effect.unverified &&
      (effect.unverified.isDenied
        ? 'The provider has since said that it did not.'
        : 'The provider has not confirmed that.'),
    isStuck && `Our app has so far failed to act on the outcome of ${nameOf(effect)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function moneyOf({ timesPaid, mayBeCharged, requests }: OperationHistory): string {
  if (timesPaid === 0) return mayBeCharged ? CHARGES[mayBeCharged] : '';
  const paid = `have paid${timesPaid > 1 ? ` ${timesPaid} times` : ''}`;
  const again = mayBeCharged === 'maybe' ? ', and may have been charged again' : '';
  const isUnverified = requests.some(({ effects }) =>
    effects.some((it) => it.isPayment && it.state === 'confirmed' && it.unverified),
  );
  return isUnverified
    ? `By our records they ${paid}${again}, but the provider has not confirmed it.`
    : `They ${paid}${again}.`;
}
