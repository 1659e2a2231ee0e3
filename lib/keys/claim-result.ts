import type { Sql } from '../database/sql.js';
import type { StoredResponse } from '../operation/delivery.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { IdempotencyProblemCode } from '../protocol/problems.js';
import type { OperationStatus } from '../protocol/status.js';
import type { Comparison } from './keyring.js';

/** An answer that a delivery gets without its handler running. */
export type Answer =
  | { kind: 'replayed'; response: StoredResponse }
  | { kind: 'reconciled'; status: OperationStatus }
  /** `writes` are committed before it is sent. */
  | { kind: 'refused'; error: IdempotencyError; writes?: Sql[] };

/** How an attempt ended, and what becomes of it. */
export interface CommitPlan {
  /** Present if the answer is recorded; otherwise the key is free. */
  readonly response?: StoredResponse;
  /** The error is one that is recorded, and is not only because a call is in doubt. */
  readonly isRecordable?: boolean;
  readonly keepsWrites: boolean;
  /** The answer is an error, whether thrown or returned. */
  readonly failed: boolean;
  readonly handlerEntered: boolean;
  readonly result?: unknown;
}

/** The handler is to run, and this is what its attempt writes. */
export interface Run {
  readonly kind: 'run';
  /** What commits before the handler starts. */
  readonly first: Sql[];
  /** Whether a thrown error may be the key's answer. It may not while an effect is in doubt. */
  readonly isCertain: boolean;
  /** What commits at the end, with the handler's writes or after they are undone. */
  writes(plan: CommitPlan): Sql[];
}

export type ClaimResult = Answer | Run;

export function refusal(
  code: IdempotencyProblemCode,
  detail: string,
): Answer & { kind: 'refused' } {
  return { kind: 'refused', error: new IdempotencyError(code, detail) };
}

export function inProgress(): Answer {
  return refusal(
    'idempotency_key_in_progress',
    'An earlier attempt at this operation is still running. Wait, then send it again with the same key.',
  );
}

export function busy(): Answer {
  return refusal(
    'idempotency_busy',
    'The server had no room for the request in time, and kept nothing of it. Send it again with the same key.',
  );
}

export function keyReused(): Answer {
  return refusal(
    'idempotency_key_reused',
    'This key was used for a different request. A corrected or new request takes a new key.',
  );
}

export interface LiveRecord {
  readonly fingerprint: Comparison;
  readonly response: StoredResponse | 'erased' | 'unreadable';
}

/**
 * The answer for a key inside its window. It does not ask who holds the lock: replays of one key
 * contend for that too, and must not give each other a 409.
 */
export function evaluateRecord({ fingerprint, response }: LiveRecord): Answer {
  if (fingerprint === 'unknown' || response === 'unreadable') {
    return refusal(
      'idempotency_record_unreadable',
      'This key has been used, but its record cannot be decrypted with the secrets that the server ' +
        'has, so the request was neither replayed nor run again.',
    );
  }
  if (fingerprint === 'different') return keyReused();
  if (response === 'erased') {
    return refusal(
      'idempotency_response_erased',
      'This request has been answered, and the stored answer has since been erased. It was not run again.',
    );
  }
  return { kind: 'replayed', response };
}
