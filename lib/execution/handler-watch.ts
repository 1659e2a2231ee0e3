import type { CallHandler } from '@nestjs/common';
import { AsyncResource } from 'node:async_hooks';
import { Observable, type Subscription } from 'rxjs';
import type { AttemptTransaction } from '../transaction/attempt-transaction.js';

/** What the handler itself did, seen from inside every interceptor that might change its answer. */
export class HandlerWatch {
  result?: unknown;
  thrown?: { error: unknown };
  /** An interceptor stopped waiting, as one that times it out does. The handler may still be writing. */
  givenUp = false;
  /** Absent until the attempt has started, and for a request that runs unprotected. */
  transaction?: AttemptTransaction;
  private unanswered = 0;

  start(transaction: AttemptTransaction): void {
    this.transaction = transaction;
    // A message that waits for its duplicate makes several attempts in one call.
    this.result = this.thrown = undefined;
    this.givenUp = false;
  }

  /** Runs the pipes and the handler in the attempt, even if an interceptor has lost its context. */
  run(handler: CallHandler): Observable<unknown> {
    const { transaction } = this;
    if (!transaction) return handler.handle();
    // Early Nest 10 subscribes outside the async context that the app's interceptors have set.
    const context = new AsyncResource('IdempotentHandler');
    return new Observable((subscriber) => {
      let answered = false;
      const answer = (): void => {
        if (!answered) this.unanswered--;
        answered = true;
      };
      this.unanswered++;
      // An interceptor may retry the handler, and then the last try counts.
      this.thrown = undefined;
      subscriber.add(() => (this.givenUp ||= !answered));
      const subscribe = (): Subscription =>
        handler.handle().subscribe({
          next: (result) => {
            answer();
            this.result = result;
            subscriber.next(result);
          },
          error: (error: unknown) => {
            answer();
            this.thrown = { error };
            subscriber.error(error);
          },
          complete: () => {
            answer();
            subscriber.complete();
          },
        });
      return context.runInAsyncScope(() => transaction.resume(subscribe));
    });
  }

  /** An interceptor that races promises answers in the handler's place without unsubscribing. */
  onPipelineEnd(): void {
    this.givenUp ||= this.unanswered > 0;
  }
}
