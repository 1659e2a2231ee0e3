import type { CallHandler, ExecutionContext } from '@nestjs/common';
import type { Observable } from 'rxjs';
import type { Operation } from '../operation/operation.js';
import type { HandlerWatch } from './handler-watch.js';

/** One call of an `@Idempotent` method, as the two ends of its interceptor chain share it. */
export interface Call {
  readonly operation: Operation;
  readonly context: ExecutionContext;
  /** Every other interceptor, then the pipes and the handler. */
  readonly next: CallHandler;
  /** The innermost interceptor runs the pipes and the handler through this. */
  readonly handler: HandlerWatch;
}

/** Turns one kind of call into a delivery for the executor, and its outcome into an answer. */
export interface Transport {
  intercept(call: Call): Observable<unknown>;
}
