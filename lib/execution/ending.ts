import { HttpException } from '@nestjs/common';
import type { StoredResponse } from '../operation/delivery.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { CommitPlan } from '../keys/claim-result.js';
import type { Operation } from '../operation/operation.js';

/** How a handler's run came to an end, as its transport saw it. */
export type Ending =
  | { kind: 'returned'; response: StoredResponse; result: unknown }
  /** `status` judges the error; it is the response's, unless the app dressed that as a success. */
  | { kind: 'threw'; response: StoredResponse; status: number }
  /** Nothing may be kept: the handler was given up on, or `error` took its answer's place. */
  | { kind: 'abandoned'; error?: IdempotencyError };

export interface Circumstances {
  readonly handlerEntered: boolean;
  /** False while a call to another system may or may not have acted. */
  readonly isCertain: boolean;
}

/** What becomes of an attempt's writes and of its key. The first line that matches decides. */
export function planCommit(
  ending: Ending,
  operation: Operation,
  attempt: Circumstances,
): CommitPlan {
  const { handlerEntered, isCertain } = attempt;
  const free = { keepsWrites: false, failed: true, handlerEntered };
  if (ending.kind === 'abandoned') return free;

  const { response } = ending;
  if (ending.kind === 'returned') {
    const failed = response.status >= 400;
    if (failed && !(handlerEntered && operation.record(response.status))) return free;
    return { response, keepsWrites: true, failed, handlerEntered, result: ending.result };
  }

  if (!handlerEntered || !isCertain) return free;
  if (!operation.recordsThrown || !operation.record(ending.status)) return free;
  return {
    response,
    keepsWrites: operation.keepWrites?.(ending.status) ?? false,
    failed: true,
    handlerEntered,
  };
}

/** The status by which a thrown error is judged. */
export function statusOfError(error: unknown): number {
  return error instanceof HttpException ? error.getStatus() : 500;
}

/** An ending for an attempt whose answer will never come, or must not pass for a success. */
export function brokenOff(reason: string): Ending {
  const detail = `${reason}, so the attempt was rolled back. It is safe to send the request again with the same key.`;
  return { kind: 'abandoned', error: new IdempotencyError('idempotency_rolled_back', detail) };
}
