import { HttpException } from '@nestjs/common';
import type { StoredResponse } from '../operation/delivery.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { CommitPlan } from '../keys/claim-result.js';
import type { Operation } from '../operation/operation.js';
import type { HandlerWatch } from './handler-watch.js';

/** Nothing may be kept: the handler was given up on, or `error` took its answer's place. */
export interface Abandoned {
  readonly kind: 'abandoned';
  readonly error?: IdempotencyError;
}

/** How a handler's run came to an end. */
export type Ending =
  | Abandoned
  | {
      readonly kind: 'returned' | 'threw';
      /** The answer's status, or the error's own if an interceptor turned it into a success. */
      readonly status: number;
      readonly result?: unknown;
      readonly answer: Pick<PipelineAnswer, 'toStored'>;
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

export interface Circumstances {
  readonly handlerEntered: boolean;
  /** False while a call to another system may or may not have acted. */
  readonly isCertain: boolean;
}

export function classifyEnding(handler: HandlerWatch, answer: PipelineAnswer): Ending {
  const reason = handler.givenUp ? 'The handler was not waited for' : answer.cancellation;
  if (reason) return answer.isError ? { kind: 'abandoned' } : abandon(reason);

  // An interceptor may have turned the handler's error into a value.
  const thrown = answer.thrown ?? handler.thrown;
  if (!thrown) return { kind: 'returned', status: answer.status, result: handler.result, answer };
  // This error is about another key, as when a run() in the handler finds its own in progress.
  // Recorded, it would be replayed for the whole window.
  if (thrown.error instanceof IdempotencyError) return { kind: 'abandoned' };
  const status = answer.isError ? answer.status : statusOfError(thrown.error);
  return { kind: 'threw', status, answer };
}

/** What becomes of an attempt's writes and of its key. `error` is sent in place of the answer. */
export function planCommit(
  ending: Ending,
  operation: Operation,
  { handlerEntered, isCertain }: Circumstances,
): CommitPlan & Pick<Abandoned, 'error'> {
  const free = { keepsWrites: false, failed: true, handlerEntered };
  if (ending.kind === 'abandoned') return { ...free, error: ending.error };

  const { status, result } = ending;
  const threw = ending.kind === 'threw';
  const failed = threw || status >= 400;
  if (threw && !operation.recordsThrown) return free;
  if (failed && !(handlerEntered && operation.record(status))) return free;
  if (threw && !isCertain) return { ...free, isRecordable: true };

  const response = ending.answer.toStored(status);
  if ('kind' in response) return { ...free, error: response.error };
  const keepsWrites = !threw || (operation.keepWrites?.(status) ?? false);
  return { response, keepsWrites, failed, handlerEntered, result };
}

export function statusOfError(error: unknown): number {
  return error instanceof HttpException ? error.getStatus() : 500;
}

/** An ending for an attempt whose answer will never come, or must not pass for a success. */
export function abandon(reason: string): Abandoned {
  const detail = `${reason}, so the attempt was rolled back. It is safe to send the request again with the same key.`;
  return { kind: 'abandoned', error: new IdempotencyError('idempotency_rolled_back', detail) };
}
