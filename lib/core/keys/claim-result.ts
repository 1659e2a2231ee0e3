import type { Changes, Write } from '../dialects/session.js';
import type { StoredResponse } from '../operation/delivery.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { IdempotencyProblemCode } from '../../protocol/problems.js';
import type { OperationStatus } from '../../protocol/status.js';
import type { Comparison } from './keyring.js';

/** An answer that a delivery gets without its handler running. */
export type Answer =
  | { kind: 'replayed'; response: StoredResponse }
  | { kind: 'reconciled'; status: OperationStatus }
  /** `writes` are committed before it is sent. */
  | { kind: 'refused'; error: IdempotencyError; writes?: Write[] };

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
  /** The attempt has done something that no rollback undoes. */
  readonly isSpent: boolean;
  /** It is spent, and its answer does not say how much was done. */
  readonly isUnknown?: boolean;
  readonly result?: unknown;
}

/** The two ways to note durably that a key is spent. Neither waits for the pool. */
export interface SpendableLease {
  readonly ids: readonly string[];
  /** Keeps every other attempt from these of its ids, by default the key's, for `duration`. */
  spend(duration: number, ids?: readonly string[]): Promise<void>;
  commit(writes: readonly Write[]): Promise<void>;
}

/** The handler is to run, and this is what its attempt writes. */
export interface Run {
  readonly kind: 'run';
  /** What commits before the handler starts. */
  readonly first: Write[];
  /** Whether a thrown error may be the key's answer. It may not while an effect is in doubt. */
  readonly isCertain: boolean;
  /** `canChangeRows`: the attempt's commit will be able to change a row that is stored now. */
  markSpent(lease: SpendableLease, canChangeRows: boolean): Promise<void>;
  /** What commits at the end, with the handler's writes or after they are undone. */
  changes(plan: CommitPlan): Changes;
}

export type ClaimResult = Answer | Run;

export function refusal(
  code: IdempotencyProblemCode,
  detail: string,
): Answer & { kind: 'refused' } {
  return { kind: 'refused', error: new IdempotencyError(code, detail) };
}

export function isRefusal(result: { kind: string }, code: IdempotencyProblemCode): boolean {
  return result.kind === 'refused' && (result as ReturnType<typeof refusal>).error.code === code;
}

export function isInProgress(result: { kind: string }): boolean {
  return isRefusal(result, 'idempotency_key_in_progress');
}

export function interrupted(): Answer {
  return refusal(
    'idempotency_interrupted',
    'An attempt under this key was interrupted after work that cannot be rolled back, so it may ' +
      'have taken effect, in whole or in part. It is not run again. Find out what happened before ' +
      'you send it under a new key.',
  );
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
 * The answer for a key inside its window. It does not ask who has the lease: replays of one key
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
      'This request has run, but its answer was not kept, as when it is too large or has been ' +
        'erased. It was not run again.',
    );
  }
  return { kind: 'replayed', response };
}
