import type { CallHandler } from '@nestjs/common';
import { AsyncResource } from 'node:async_hooks';
import { Observable } from 'rxjs';
import type { Attempt } from './attempt.js';

/** What the handler itself did, seen from inside every interceptor that might change its answer. */
export class HandlerWatch {
  result?: unknown;
  thrown?: { error: unknown };
  /** An interceptor stopped waiting, as one that times it out does. The handler may still be writing. */
  givenUp = false;
  /** Absent until the attempt has started, and for a request that runs unprotected. */
  attempt?: Attempt;
  private unanswered = 0;
  private onAnswered?: () => void;

  start(attempt: Attempt): void {
    this.attempt = attempt;
    // A message that waits for its duplicate makes several attempts in one call.
    this.result = this.thrown = undefined;
    this.givenUp = false;
  }

  /** Runs the pipes and the handler in the attempt, even if an interceptor has lost its context. */
  run(handler: CallHandler): Observable<unknown> {
    const { attempt } = this;
    if (!attempt) return handler.handle();
    // Early Nest 10 subscribes outside the async context that the app's interceptors have set.
    const context = new AsyncResource('IdempotentHandler');
    return new Observable((subscriber) => {
      // A slow interceptor may call the handler after a timeout, when a retry has the key.
      if (attempt.isUndone) throw new Error('The attempt has ended, so its handler was not run.');
      let answered = false;
      const answer = (): void => {
        if (!answered && --this.unanswered === 0) this.onAnswered?.();
        answered = true;
      };
      if (this.unanswered++ === 0) this.noteRunning(attempt);
      // An interceptor may retry the handler, and then the last try counts.
      this.thrown = undefined;
      const subscription = context.runInAsyncScope(() =>
        attempt.resume(() =>
          handler.handle().subscribe({
            next: (result) => {
              answer();
              if (subscriber.closed) return subscription.unsubscribe();
              this.result = result;
              subscriber.next(result);
            },
            error: (error: unknown) => {
              answer();
              if (!subscriber.closed) this.thrown = { error };
              subscriber.error(error);
            },
            complete: () => {
              answer();
              subscriber.complete();
            },
          }),
        ),
      );
      // Unsubscribing would not stop what the handler has begun, and would hide when that ends.
      return () => (answered ? subscription.unsubscribe() : void (this.givenUp = true));
    });
  }

  /** An interceptor that races promises answers in the handler's place without unsubscribing. */
  onPipelineEnd(): void {
    this.givenUp ||= this.unanswered > 0;
  }

  private noteRunning(attempt: Attempt): void {
    attempt.runningHandler = new Promise((resolve) => {
      this.onAnswered = () => resolve((attempt.runningHandler = undefined));
    });
  }
}
