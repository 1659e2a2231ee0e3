import type { DecisionKind } from '../../ledger/entities/decision.entity.js';
import { intentIdOf } from '../../ledger/identities.js';
import type { IssuedIntent } from '../../ledger/review/reviews.js';

export const MAX_REASON = 2000;
export const MAX_REFERENCE = 255;

/** The decision that each button records. That of `correct` depends on its `state`. */
const KINDS = {
  check: 'effect_checked',
  retry: 'effect_retried',
  confirm: 'effect_confirmed',
  fail: 'effect_failed',
  correct: 'effect_confirmed',
  happened: 'happened',
  dismiss: 'dismissed',
  allow: 'never_ran',
  reopen: 'reopened',
  acknowledge: 'acknowledged',
  authorize: 'authorized',
  revoke: 'revoked',
} as const satisfies Record<string, DecisionKind>;

export type Action = keyof typeof KINDS;

export const EFFECT_ACTIONS: readonly Action[] = ['check', 'retry', 'confirm', 'fail', 'correct'];

/** Gives a field of a posted form, trimmed. An empty one is `undefined`. */
export type Fields = (name: string) => string | undefined;

/** A try as a page showed it. */
export interface Seen {
  readonly version: number;
  readonly states: string;
  /** A hash of how the other tries stood. Empty if there were none. */
  readonly others: string;
  readonly shownAt: number;
}

/** A submitted form. Fields that its action does not use are absent. */
export interface Command {
  readonly action: Action;
  readonly kind: DecisionKind;
  readonly entryId: string;
  /** A group's action has no page, so it heeds every warning. */
  readonly seen?: Seen;
  readonly by: string;
  /** Empty for `check` and `retry`. */
  readonly reason: string;
  readonly effect?: string;
  readonly reference?: string;
  /** For `authorize` the new intent, and for `revoke` an intent's id. */
  readonly intent?: string;
  /** Record a failure although the provider gives no answer. */
  readonly override?: boolean;
  /** Leave the open intents beside the new one. */
  readonly keep?: boolean;
}

/** What the person is told. A 409 can follow a change, if the provider's answer was recorded. */
export interface Outcome {
  readonly status: 200 | 400 | 404 | 409;
  readonly message: string;
  readonly issued?: IssuedIntent;
  readonly needsOverride?: true;
}

export const INCOMPLETE =
  'The form did not arrive whole. Open the page again, and use its buttons.';

export function refused(message: string): Outcome {
  return { status: 409, message };
}

export function groupCommand(
  action: 'check' | 'retry',
  entryId: string,
  effect: string,
  by: string,
): Command {
  return { action, kind: KINDS[action], entryId, effect, by, reason: '' };
}

/** The effect or intent that the command's decision is about. */
export function subjectOf({ action, effect, intent }: Command): string | undefined {
  return action === 'authorize' ? intentIdOf(intent ?? '') : (effect ?? intent);
}

/** Parses a form into a command, or returns what is wrong with it. */
export function commandOf(entryId: string, field: Fields, by: string): Command | string {
  const [name = '', version = '', state, reference] = [
    'action',
    'version',
    'state',
    'reference',
  ].map(field);
  if (!Object.hasOwn(KINDS, name) || !/^\d{1,9}$/.test(version)) return INCOMPLETE;
  const action = name as Action;

  const effect = EFFECT_ACTIONS.includes(action) ? (field('effect') ?? '') : undefined;
  const intent =
    action === 'authorize' || action === 'revoke' ? (field('intent') ?? '') : undefined;
  if (action === 'correct' && state !== 'confirmed' && state !== 'failed')
    return 'Choose whether it happened or did not happen.';

  const needsReason = action !== 'check' && action !== 'retry';
  const reason = (needsReason && field('reason')) || '';
  if (needsReason && !(reason && reason.length <= MAX_REASON))
    return 'This decision is kept with its reason. Give one, of up to 2,000 characters.';
  if (action === 'authorize') {
    if (!/^[0-9a-f]{48}$/.test(intent ?? '')) return INCOMPLETE;
    if (field('confirmed') !== 'yes') return 'Confirm that you know the customer may pay twice.';
  }
  if (reference && reference.length > MAX_REFERENCE)
    return `A reference has at most ${MAX_REFERENCE} characters.`;

  const takesReference = ['confirm', 'fail', 'correct', 'happened'].includes(action);
  return {
    action,
    kind: action === 'correct' && state === 'failed' ? 'effect_failed' : KINDS[action],
    entryId,
    seen: {
      version: Number(version),
      states: field('states') ?? '',
      others: field('others') ?? '',
      shownAt: Number(field('shownAt') ?? 0),
    },
    by,
    reason,
    effect,
    reference: takesReference ? reference : undefined,
    intent,
    override: field('override') === 'yes',
    keep: field('keep') === 'yes',
  };
}
