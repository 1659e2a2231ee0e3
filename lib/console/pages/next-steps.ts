import type { Action } from '../../ledger/decisions/command.js';
import type { OperationHistory, RequestHistory } from '../../ledger/history/operation-history.js';

/** What could still make another payment is said whatever else is open. */
export function nextSteps(operation: OperationHistory): string {
  const { requests, status, timesPaid } = operation;
  const lead = requests.findLast((request) => request.status === status);
  const mayStillPay = ({ isPaid, effects, ...request }: RequestHistory): boolean =>
    (!isPaid || request.status === 'paid_twice') &&
    effects.some((it) => it.isPayment && it.state === 'pending');
  const steps = [
    timesPaid > 0 &&
      requests.some(mayStillPay) &&
      'Another charge has not been sent yet. Stop it below, unless the customer means to pay again.',
    requests.some(isNotApplied) &&
      'Our app has not acted on the new outcome, and will not. Put the order right by hand, or ask your developers to.',
    lead && nextStep(lead, operation),
    requests.some(({ intents }) => intents.some(({ state }) => state === 'open')) &&
      'A one-time code is still open. Cancel it if the customer no longer needs it.',
  ].filter(Boolean);
  return steps.join(' ') || 'Nothing.';
}

function nextStep(lead: RequestHistory, { requests, timesPaid }: OperationHistory): string {
  const { effects } = lead;
  const waits = effects.map(({ waitsFor }) => waitsFor);
  switch (lead.status) {
    case 'paid_twice':
      return timesPaid > 1
        ? 'Ask the customer whether they meant to pay again. If not, refund one payment. Then record below which it was.'
        : 'Look at the provider’s records. If there are two payments, refund one, and record that below.';
    case 'contradicted':
      return effects.some(({ unverified }) => unverified?.isDenied)
        ? 'Correct what was recorded, below, unless you know that the provider is wrong. Then mark this as dealt with.'
        : 'Read the timeline, and tell the customer what stands now. Then mark this as dealt with.';
    case 'running':
      return 'Wait a moment. Nothing can be decided until the request ends.';
    case 'held':
      return nextStepOnHold(lead);
    case 'unknown':
      if (canAsk(lead)) return 'Ask the provider. That only asks, and sends nothing.';
      if (effects.length === 0)
        return 'Find out how much of it was done, and put the rest right with the customer. Then close it below.';
      return waits.includes('person') || waits.includes('release')
        ? 'Look it up in the provider’s own records, and record below what you find.'
        : 'Wait: our app is still trying to find out.';
    case 'waiting':
      if (waits.includes('release')) return 'Decide below whether to send it or to stop it.';
      if (waits.includes('earlier_effect'))
        return 'See to the earlier one. This then goes out by itself.';
      return waits.includes('person')
        ? 'Our app has stopped trying. Retry once the provider works again.'
        : 'Our app will send it by itself.';
    case 'not_saved':
      return 'Retry below. If it keeps failing, tell your developers.';
    case 'finishing':
      return effects.some(({ settledCall }) => settledCall === 'failing')
        ? 'Wait: our app keeps trying. If this stays, tell your developers.'
        : '';
    default:
      if (requests.some((request) => offers(request, 'dismiss')))
        return 'Put right with the customer whatever was not done, and then close it below.';
      return lead.status === 'declined' && requests.every(({ isFreeToFollow }) => isFreeToFollow)
        ? 'The customer can try again by themselves.'
        : '';
  }
}

function nextStepOnHold(lead: RequestHistory): string {
  if (lead.isCompleted)
    return 'Tell the customer that it was done the first time, and close it as done below.';
  if (canAsk(lead)) return 'Ask the provider first. Then close it below.';
  const isOpenAtProvider = lead.effects.some(
    ({ state, call }) => !call && (state === 'pending' || state === 'unknown'),
  );
  return isOpenAtProvider
    ? 'Deal with what is still open at the provider, below. Then close it.'
    : 'Find out whether the customer already has what they asked for, and close it below.';
}

/** Whether the app could not be told of a new outcome, and nobody has dealt with that. */
function isNotApplied({ decisions }: RequestHistory): boolean {
  const last = decisions.findLast(
    ({ kind }) => kind === 'effect_not_applied' || kind === 'acknowledged',
  );
  return last?.kind === 'effect_not_applied';
}

/** Whether the provider can be asked about something that is unknown. */
function canAsk({ actions, effects }: RequestHistory): boolean {
  const unknown = effects.flatMap(({ key, state }) => (state === 'unknown' ? key : []));
  return actions.some(({ action, effect = '' }) => action === 'check' && unknown.includes(effect));
}

function offers({ actions }: RequestHistory, wanted: Action): boolean {
  return actions.some(({ action }) => action === wanted);
}
