import { HttpException } from '@nestjs/common';
import { IdempotencyError } from '../idempotency.error.js';
import type { CommitPlan } from '../keys/claim-result.js';
import type { StoredResponse } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import type { HandlerWatch } from './handler-watch.js';

/** Nothing may be kept. `error` takes the place of the answer, if there is one. */
export interface Abandoned {
  readonly kind: 'abandoned';
  readonly error?: IdempotencyError;
}

/** How a handler's run came to an end. */
export type Ending =
  | Abandoned
  | {
      /** `overtaken`: an interceptor answered while the handler was still running. */
      readonly kind: 'returned' | 'threw' | 'overtaken';
      /** The answer's status, or the error's own if an interceptor turned it into a success. */
      readonly status: number;
      readonly result?: unknown;
      readonly answer: Pick<PipelineAnswer, 'isError' | 'toStored'>;
    };

/** What came out of the interceptors and filters, and would be sent to the caller. */
export interface PipelineAnswer {
  readonly status: number;
  readonly isError: boolean;
  /** An error that got past every interceptor. */
  readonly thrown?: { error: unknown };
  /** Why the handler wants its work undone, if it does. */
  readonly cancellation?: string;
  /** Called only for an answer that is to be recorded, since encoding one can fail. */
  toStored(status: number): StoredResponse | Abandoned;
}

export interface AttemptFacts {
  readonly handlerEntered: boolean;
  /** False while a call to another system may or may not have acted. */
  readonly isCertain: boolean;
  /** It has done something that no rollback undoes. */
  readonly isSpent: boolean;
  /** A rollback would take something back. */
  readonly hasWritten: boolean;
}

/** `error` is sent in place of the answer. */
export type Plan = CommitPlan & Pick<Abandoned, 'error'>;

export function classifyEnding(handler: HandlerWatch, answer: PipelineAnswer): Ending {
  const { cancellation, isError } = answer;
  if (cancellation) return isError ? { kind: 'abandoned' } : abandon(cancellation);
  if (handler.givenUp) return { kind: 'overtaken', status: answer.status, answer };

  // An interceptor may have turned the handler's error into a value.
  const thrown = answer.thrown ?? handler.thrown;
  if (!thrown) return { kind: 'returned', status: answer.status, result: handler.result, answer };
  // This error is about another key, as when a run() in the handler finds its own in progress.
  // Recorded, it would be replayed for the whole window.
  if (thrown.error instanceof IdempotencyError && isError) return { kind: 'abandoned' };
  return { kind: 'threw', status: isError ? answer.status : statusOfError(thrown.error), answer };
}

/** What becomes of an attempt's writes and of its key. */
export function planCommit(ending: Ending, operation: Operation, facts: AttemptFacts): Plan {
  const { handlerEntered, isCertain, isSpent } = facts;
  const unrecorded = { keepsWrites: false, failed: true, handlerEntered, isSpent };
  if (ending.kind === 'abandoned') return { ...unrecorded, error: ending.error };

  const { kind, status, result, answer } = ending;
  const failed = kind !== 'returned' || status >= 400;
  const isRecordable =
    !failed || (kind !== 'overtaken' && handlerEntered && operation.record(status));
  const isInDoubt = kind !== 'returned' && !isCertain;
  const keepsWrites =
    isRecordable &&
    !isInDoubt &&
    (kind === 'returned' || (operation.keepWrites?.(status) ?? false));

  // A handler that was overtaken can write nothing more in its transaction either.
  const losesWrites = facts.hasWritten || (kind === 'overtaken' && operation.ambient);
  if (!answer.isError && !keepsWrites && losesWrites) {
    const reason = kind === 'threw' ? 'The handler failed' : 'The handler was not waited for';
    return { ...unrecorded, error: abandon(reason).error };
  }
  if (!isSpent && (!isRecordable || isInDoubt)) return { ...unrecorded, isRecordable };

  const response = answer.toStored(status);
  if ('kind' in response) return { ...unrecorded, error: response.error };
  // The app did not refuse the request: it broke off, after part of its work.
  const isUnknown = isSpent && (kind === 'overtaken' || status >= 500);
  return { response, keepsWrites, failed, handlerEntered, isSpent, isUnknown, result };
}

export function statusOfError(error: unknown): number {
  return error instanceof HttpException ? error.getStatus() : 500;
}

/** An ending for an attempt whose answer will never come, or must not pass for a success. */
export function abandon(reason: string): Abandoned {
  const detail = `${reason}, so the attempt was rolled back. It is safe to send the request again with the same key.`;
  return { kind: 'abandoned', error: new IdempotencyError('idempotency_rolled_back', detail) };
}
