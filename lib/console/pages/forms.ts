import { newIntent } from '../../ledger/review/reviews.js';
import { isSettled } from '../../ledger/status/derived-columns.js';
import { MAX_REASON, MAX_REFERENCE, type Action, type Seen } from '../actions/command.js';
import type { Offer } from '../actions/rules.js';
import type { EntryDetails } from '../stories.js';
import { hidden, html, postForm, type Html } from './html.js';
import type { Refusal } from './layout.js';
import { isAnyCall } from './words.js';

export interface Try extends EntryDetails {
  readonly offers: Offer[];
  readonly seen: Seen;
}

/** A try's forms: where they are posted, and the one that has just been refused. */
export interface Target extends Try {
  readonly url: string;
  readonly refusal?: Refusal;
  /** On any try of its story. */
  readonly hasOpenIntent: boolean;
}

/** The heading that unfolds a form, what it will do, and its button. */
type Wording = [heading: string, explanation: string, button: string];

const WORDING: Record<Exclude<Action, 'check' | 'retry'>, Wording> = {
  confirm: [
    'It happened',
    'Use this if you have found it in the provider’s own records. It sends nothing to the provider.',
    'Record that it happened',
  ],
  fail: [
    'It did not happen',
    'It will not be sent again, and the customer may then be able to try again.',
    'Record that it did not happen',
  ],
  correct: [
    'Correct this decision',
    'Both the decision and its correction stay in the timeline.',
    'Save the correction',
  ],
  happened: [
    'Already happened',
    'The customer has what they asked for. This closes the review, and runs nothing.',
    'Close as already happened',
  ],
  dismiss: [
    'Dismiss the request',
    'This closes the review, and the request will not be run again. It undoes nothing that has been done.',
    'Dismiss: do not run it',
  ],
  allow: [
    'It never ran',
    'It will run when the customer sends it again. If it did run before, they may pay twice.',
    'Let it run',
  ],
  reopen: [
    'The review was wrong',
    'The earlier decision stays in the timeline.',
    'Reopen the review',
  ],
  acknowledge: [
    'I have dealt with it',
    'This takes it off the list. It refunds nothing, and sends nothing.',
    'Mark as dealt with',
  ],
  authorize: [
    'Allow it to be done again',
    'This is not a retry. It lets the same request be carried out once more, which can mean a second charge.',
    'Authorize a new operation',
  ],
  revoke: ['Take it back', 'It can then no longer be used.', 'Revoke the authorization'],
};

const CANCEL: Wording = [
  'Stop it',
  'It will never be sent, and the app is told that it did not happen.',
  'Do not send it',
];

/** Enter in a field presses the first button, and no decision should be made by default. */
const NO_DEFAULT = html`<button disabled hidden></button>`;

/** Whether the refused form is this offer's. */
export function wasPosted({ action, effect, intent }: Offer, { typed }: Refusal): boolean {
  return (
    typed('action') === action &&
    (effect === undefined || typed('effect') === effect) &&
    (intent === undefined || typed('intent') === intent)
  );
}

/** Checking and retrying take one click. Every other decision unfolds, and needs a reason. */
export function forms(target: Target, offers: Offer[], extra?: Html): Html {
  const quick = offers.filter(({ action }) => action === 'check' || action === 'retry');
  const warnings = quick.flatMap((offer) => offer.warnings);
  const promise =
    warnings.length === 0 &&
    `${quick.length > 1 ? 'Neither can' : 'This cannot'} make it happen twice.`;
  const buttons = html`${warningsOf(warnings)}
    <div class="buttons">
      ${quick.map((it) => quickForm(target, it))}<small>${promise}</small>
    </div>`;
  return html`${quick.length > 0 && buttons}${offers.map((it) => decisionForm(target, it, extra))}`;
}

export function quickForm(target: Target, offer: Offer, text?: string): Html {
  const effect = target.effects.find(({ id }) => id === offer.effect);
  const retry = effect && isSettled(effect) ? 'Retry updating the app' : 'Retry sending it';
  const label = text ?? (offer.action === 'check' ? 'Check with the provider' : retry);
  return form(target, offer, button(offer, label, offer.action === 'check' ? 'primary' : ''));
}

/** `extra` goes between an authorization's warnings and its form. */
function decisionForm(target: Target, offer: Offer, extra?: Html): Html | false {
  const { action } = offer;
  if (action === 'check' || action === 'retry') return false;
  const effect = target.effects.find(({ id }) => id === offer.effect);
  const isCancel = action === 'fail' && effect?.state === 'pending';
  const [heading, explanation, label] = isCancel ? CANCEL : WORDING[action];
  const refusal = target.refusal && wasPosted(offer, target.refusal) ? target.refusal : undefined;
  const isRisky = action === 'authorize' || action === 'allow';
  const isOpen = refusal !== undefined || action === 'acknowledge';

  const content = html`${NO_DEFAULT}${inputs(target, offer, refusal)}
  ${button(offer, label, isRisky ? 'danger' : '')}`;
  return html`<details class="decision" ${isOpen && 'open'}>
    <summary>${heading}</summary>
    <p>
      ${explanation}
      ${effect && isAnyCall(effect) && 'If anything that was sent under its key went through, it happened.'}
    </p>
    ${warningsOf(offer.warnings)} ${action === 'authorize' && extra} ${form(target, offer, content)}
  </details>`;
}

function inputs(target: Target, offer: Offer, refusal?: Refusal): (Html | false | undefined)[] {
  const typed = (name: string): string | undefined => refusal?.typed(name);
  const text = (name: string, label: string, maxLength: number): Html =>
    html`<label
      >${label}
      <input
        type="text"
        name="${name}"
        value="${typed(name)}"
        maxlength="${maxLength}"
        autocomplete="off"
        ${name === 'reason' && 'required'}
      />
    </label>`;
  const choice = (type: string, name: string, value: string, label: string, needed = false): Html =>
    html`<label class="choice">
      <input
        type="${type}"
        name="${name}"
        value="${value}"
        ${needed && 'required'}
        ${typed(name) === value && name !== 'confirmed' && 'checked'}
      />
      ${label}
    </label>`;
  const isAuthorize = offer.action === 'authorize';
  // Shown only once the provider has given no answer, so that it is not ticked out of habit.
  const showsOverride = offer.takesOverride && (refusal?.needsOverride ?? typed('override'));

  return [
    offer.action === 'correct' &&
      html`<fieldset>
        <legend>What is true?</legend>
        ${choice('radio', 'state', 'confirmed', 'It happened', true)}
        ${choice('radio', 'state', 'failed', 'It did not happen', true)}
      </fieldset>`,
    text('reason', 'Reason', MAX_REASON),
    offer.takesReference && text('reference', 'Reference, if there is one', MAX_REFERENCE),
    Boolean(showsOverride) &&
      choice('checkbox', 'override', 'yes', 'Go ahead without the provider’s answer, in my name'),
    isAuthorize &&
      target.hasOpenIntent &&
      choice(
        'checkbox',
        'keep',
        'yes',
        'Keep the open authorizations too, instead of replacing them',
      ),
    isAuthorize &&
      choice('checkbox', 'confirmed', 'yes', 'I understand that the customer may pay twice', true),
  ];
}

function form(target: Target, { action, effect, intent }: Offer, content: Html): Html {
  const fields = {
    ...target.seen,
    effect,
    // Generated into the form, so that a second click shows the same one.
    intent: action === 'authorize' ? newIntent() : intent,
  };
  return postForm(target.url, html`${hidden(fields)}${content}`);
}

function button({ action }: Offer, label: string, className: string): Html {
  return html`<button class="${className}" name="action" value="${action}">${label}</button>`;
}

function warningsOf(warnings: string[]): Html[] {
  return warnings.map((warning) => html`<p class="warning">${warning}</p>`);
}
