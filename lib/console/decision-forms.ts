import { BULK_ACTIONS, type DecideAllOptions } from '../ledger/decisions/bulk-decisions.js';
import {
  ACTIONS,
  isIntent,
  needsReason,
  type Action,
  type DecideOptions,
} from '../ledger/decisions/command.js';
import type { DisplayStatus } from '../ledger/entities/entry.entity.js';
import { STATUS_ORDER } from '../ledger/status/display-status.js';

export const MAX_REASON = 2000;
export const MAX_REFERENCE = 255;

/** Gives a field of a query or a posted form, trimmed. An empty one is `undefined`. */
export type Fields = (name: string) => string | undefined;

const INCOMPLETE = 'The form did not arrive whole. Open the page again, and use its buttons.';

export function statusIn(field: Fields): DisplayStatus | undefined {
  return STATUS_ORDER.find((status) => status === field('status'));
}

/** What a form on an operation's page asks for, or what is wrong with it. */
export function decisionIn(field: Fields, id: string, by: string): DecideOptions | string {
  const action = ACTIONS.find((each) => each === field('action'));
  const state = (['confirmed', 'failed'] as const).find((each) => each === field('state'));
  const [revision, reference, intent] = ['revision', 'reference', 'intent'].map(field);
  if (!action || !revision) return INCOMPLETE;
  if (action === 'correct' && !state) return 'Choose whether it went through or not.';
  const fault = faultOfReason(action, field);
  if (fault) return fault;
  if (action === 'authorize' && !isIntent(intent)) return INCOMPLETE;
  if (action === 'authorize' && field('confirmed') !== 'yes')
    return 'Confirm that you know the customer may pay twice.';
  if (reference && reference.length > MAX_REFERENCE)
    return `A receipt has at most ${MAX_REFERENCE} characters.`;

  return {
    id,
    action,
    by,
    revision,
    state,
    reference,
    reason: field('reason'),
    effect: field('effect'),
    intentId: field('intentId'),
    intent: action === 'authorize' ? intent : undefined,
    override: field('override') === 'yes',
    keepOpenIntents: field('keep') === 'yes',
  };
}

/** The same for a form on the first page. */
export function bulkDecisionIn(field: Fields, by: string): DecideAllOptions | string {
  const status = statusIn(field);
  const action = status && BULK_ACTIONS[status]?.find((each) => each === field('action'));
  const shownAt = field('shownAt') ?? '';
  if (!action || !/^\d{1,15}$/.test(shownAt)) return INCOMPLETE;
  const listedBy = new Date(Number(shownAt));
  return faultOfReason(action, field) || { status, action, by, reason: field('reason'), listedBy };
}

function faultOfReason(action: Action, field: Fields): string | false {
  const length = field('reason')?.length ?? 0;
  return (
    needsReason(action) &&
    (length === 0 || length > MAX_REASON) &&
    'This decision is kept with its reason. Give one, of up to 2,000 characters.'
  );
}
