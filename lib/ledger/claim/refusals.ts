import {
  inProgress,
  interrupted,
  keyReused,
  refusal,
  type Answer,
} from '../../core/keys/claim-result.js';
import type { HoldCause, LedgerAction } from './ledger-action.js';

export function held(): Answer & { kind: 'refused' } {
  return refusal(
    'idempotency_operation_held',
    'This request may have run before, so it was not run, and now waits for a person to review ' +
      'it. Do not send it under a new key.',
  );
}

export const REFUSALS: Record<
  Exclude<LedgerAction, 'run' | 'resume' | 'reconcile' | object>,
  () => Answer
> = {
  'in-progress': inProgress,
  reused: keyReused,
  held,
  interrupted,
  expired: () =>
    refusal(
      'idempotency_key_expired',
      'This key can no longer be replayed, and the request may have run before, so it was not run. ' +
        'Ask for its status before you send anything under a new key.',
    ),
  exists: () =>
    refusal(
      'idempotency_operation_exists',
      'An operation with this business id exists under another key. A second one needs an intent.',
    ),
  'intent-invalid': () =>
    refusal(
      'idempotency_intent_invalid',
      'This intent is unknown, spent or expired, or was issued for another operation or other parameters.',
    ),
};

/** The reason that a hold's decision is stored with. */
export const HOLD_REASONS: Record<HoldCause, string> = {
  late: 'The same request arrived again after its record was gone.',
  unrecognized: 'The request is older than anything the ledger can vouch for.',
  gap: 'The request may have run during a span that the database has lost.',
  'provider-window': 'The provider may have acted, and may no longer recognize a repeat.',
  interrupted: 'The request was interrupted, and may have been carried out in part.',
  authority: 'The provider may have acted, and the operation now calls another one.',
};
