import type { Action } from '../../ledger/decisions/command.js';
import { newIntent } from '../../ledger/decisions/intents.js';
import type { AvailableAction } from '../../ledger/decisions/rules.js';
import type { OperationHistory, RequestHistory } from '../../ledger/history/operation-history.js';
import { MAX_REFERENCE } from '../decision-forms.js';
import { hidden, html, postForm, type Html } from './html.js';
import { checkbox, confirmation, NO_DEFAULT, radio, reasonInput, textInput } from './inputs.js';
import type { Refusal, View } from './layout.js';
import { isAnyCall } from './words.js';

/** A request, as part of its operation's page. */
export interface FormContext {
  readonly view: View;
  readonly operation: OperationHistory;
  readonly request: RequestHistory;
}

/** The heading that unfolds a form, what it will do, and its button. */
type Wording = [heading: string, explanation: string, button: string];

const WORDING: Record<Exclude<Action, 'check' | 'retry'>, Wording> = {
  confirm: [
    'It went through',
    'Use this if you have found it in the provider’s own records. Nothing is sent or charged.',
    'Record that it went through',
  ],
  fail: [
    'It did not go through',
    'It will not be sent again, and the customer may then be able to try again.',
    'Record that it did not go through',
  ],
  correct: [
    'Correct what was recorded',
    'Both the first note and its correction stay in the timeline.',
    'Save the correction',
  ],
  happened: [
    'Close: the customer has what they asked for',
    'Nothing is run. If something is still unknown, the provider is asked first.',
    'Close as done',
  ],
  dismiss: [
    'Close: do nothing more',
    'The request will not be run again. This undoes nothing that has been done.',
    'Close without running it',
  ],
  never_ran: [
    'Let the customer send it again',
    'Use this if you have found that our app never carried it out. If it did, the customer may pay twice.',
    'Let it be sent again',
  ],
  reopen: ['It was closed by mistake', 'The earlier decision stays in the timeline.', 'Reopen it'],
  acknowledge: [
    'I have dealt with it',
    'This says that you have seen the new outcome. It refunds nothing, and sends nothing.',
    'Mark as dealt with',
  ],
  mark_meant: [
    'The customer meant to pay again',
    'This payment then no longer counts as a second one.',
    'Record that it was meant',
  ],
  mark_refunded: [
    'This payment has been refunded',
    'Refund it at the provider first: this only records that you have.',
    'Record that it was refunded',
  ],
  authorize: [
    'Give a one-time code to repeat it',
    'The code lets exactly the same request be carried out once more, which can mean a second charge. If any detail differs, such as the card or the amount, the request is refused.',
    'Make the one-time code',
  ],
  revoke: ['Cancel this code', 'It can then no longer be used.', 'Cancel the code'],
};

const STOP: Wording = [
  'Stop it',
  'It will never be sent, and our app is told that it did not go through.',
  'Do not send it',
];

/** The refusal, if it was of this action's form. */
export function refusalOf(
  { view: { refusal }, operation, request }: FormContext,
  { action, effect, intentId }: AvailableAction,
): Refusal | undefined {
  const wasPosted =
    request.id === operation.id &&
    refusal?.typed('action') === action &&
    (effect === undefined || refusal.typed('effect') === effect) &&
    (intentId === undefined || refusal.typed('intentId') === intentId);
  return wasPosted ? refusal : undefined;
}

/** Asking and retrying take one click. Every other decision unfolds, and needs a reason. */
export function forms(context: FormContext, actions: AvailableAction[]): Html | false {
  if (!context.view.canDecide) return false;
  const quick = actions.filter(({ action }) => action === 'check' || action === 'retry');
  const warnings = quick.flatMap((it) => it.warnings);
  const promise =
    warnings.length === 0 &&
    `${quick.length > 1 ? 'Neither can' : 'This cannot'} make it happen twice.`;
  const buttons = html`${warningsOf(warnings)}
    <div class="buttons">
      ${quick.map((it) => quickForm(context, it))}<small>${promise}</small>
    </div>`;
  return html`${quick.length > 0 && buttons}${actions.map((it) => decisionForm(context, it))}`;
}

function quickForm(context: FormContext, available: AvailableAction): Html {
  const effect = context.request.effects.find(({ key }) => key === available.effect);
  const send = effect?.waitsFor === 'release' ? 'Send it after all' : 'Retry sending it';
  const retry = effect?.settledCall ? 'Retry finishing it' : send;
  const isCheck = available.action === 'check';
  const content = button(available, isCheck ? 'Ask the provider' : retry, isCheck ? 'primary' : '');
  return form(context, available, content);
}

function decisionForm(context: FormContext, available: AvailableAction): Html | false {
  const { action, warnings } = available;
  if (action === 'check' || action === 'retry') return false;
  const effect = context.request.effects.find(({ key }) => key === available.effect);
  const isStop = action === 'fail' && effect?.state === 'pending';
  const [heading, explanation, label] = isStop ? STOP : WORDING[action];
  const refusal = refusalOf(context, available);
  const isOpen = refusal !== undefined || (action === 'acknowledge' && warnings.length === 0);
  const isRisky = action === 'authorize' || action === 'never_ran';

  const content = html`${NO_DEFAULT}${inputs(context, available, refusal)}
  ${button(available, label, isRisky ? 'danger' : '')}`;
  return html`<details class="decision" ${isOpen && 'open'}>
    <summary>${heading}</summary>
    <p>
      ${explanation}
      ${effect && isAnyCall(effect) && 'If anything that this request sent was accepted, it went through.'}
    </p>
    ${warningsOf(warnings)} ${form(context, available, content)}
  </details>`;
}

function inputs(
  { operation }: FormContext,
  { action, takesReference, takesOverride }: AvailableAction,
  refusal?: Refusal,
): (Html | false)[] {
  const typed = refusal?.typed;
  const hasOpenCode = operation.requests.some(({ intents }) =>
    intents.some(({ state }) => state === 'open'),
  );
  // Shown only once the provider has given no answer, so that it is not ticked out of habit.
  const showsOverride = takesOverride && Boolean(refusal?.needsOverride || typed?.('override'));
  return [
    action === 'correct' &&
      html`<fieldset>
        <legend>What is true?</legend>
        ${radio('state', 'confirmed', 'It went through', typed)}
        ${radio('state', 'failed', 'It did not go through', typed)}
      </fieldset>`,
    reasonInput(typed),
    takesReference && textInput('reference', 'Receipt, if there is one', MAX_REFERENCE, typed),
    showsOverride &&
      checkbox('override', 'Go ahead without the provider’s answer, in my name', typed),
    action === 'authorize' &&
      hasOpenCode &&
      checkbox('keep', 'Keep the open codes too, instead of replacing them', typed),
    action === 'authorize' && confirmation('I understand that the customer may pay twice'),
  ];
}

function form({ view, request }: FormContext, available: AvailableAction, content: Html): Html {
  const { action, effect, intentId } = available;
  // The intent is made into the form, so that a second click or a reload shows the same one.
  const intent = action === 'authorize' ? newIntent() : undefined;
  const fields = hidden({ revision: request.revision, effect, intentId, intent });
  const draft = [request.id, action, effect ?? intentId ?? ''].join(' ');
  return postForm(view.operation(request.id), html`${fields}${content}`, draft);
}

function button({ action }: AvailableAction, label: string, className: string): Html {
  return html`<button class="${className}" name="action" value="${action}">${label}</button>`;
}

function warningsOf(warnings: string[]): Html[] {
  return warnings.map((warning) => html`<p class="warning">${warning}</p>`);
}
