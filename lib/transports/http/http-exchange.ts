import { StreamableFile, type CallHandler } from '@nestjs/common';
import { HEADERS_METADATA } from '@nestjs/common/constants.js';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Subscription, type Observable, type Subscriber } from 'rxjs';
import type { StoredResponse } from '../../operation/delivery.js';
import type { Outcome } from '../../execution/attempt.js';
import { brokenOff, statusOfError, type Ending } from '../../execution/ending.js';
import { HandlerWatch } from '../../execution/handler-watch.js';
import type { Call } from '../../execution/transport.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { Answer } from '../../keys/claim-result.js';
import type { AttemptTransaction } from '../../transaction/attempt-transaction.js';
import { isWebResponse, type HeldResponse } from './held-response.js';
import { ReadyResponse } from './idempotency-exception.filter.js';
import { hold, rawOf, send, type PlatformResponse } from './platform.js';
import { spool, type Spool } from './spool.js';

/**
 * One request between Nest's pipeline and its attempt. The handler's value and errors flow on to
 * Nest as usual, and the attempt ends when Nest has turned them into a complete response.
 */
export class HttpExchange {
  readonly request: IncomingMessage;
  private readonly response: PlatformResponse;
  private readonly pipeline = new Subscription();
  private readonly handler = new HandlerWatch();
  private transaction?: AttemptTransaction;
  private held?: HeldResponse;
  /** Present while the attempt waits for its response. */
  private resolveWork?: (ending: Ending) => void;
  private thrown?: { error: unknown };
  private pipelineEnded = false;
  private spooled = false;
  private value?: unknown;

  constructor(
    private readonly call: Call,
    private readonly subscriber: Subscriber<unknown>,
  ) {
    const http = call.context.switchToHttp();
    this.request = rawOf<IncomingMessage>(http.getRequest());
    this.response = http.getResponse();
    subscriber.add(() => {
      // Nest lets go of an Observable handler when the client hangs up, and then sends nothing.
      if (!this.pipelineEnded && this.isWaiting) this.end(hungUp());
      this.pipeline.unsubscribe();
    });
  }

  get isHeld(): boolean {
    return this.held !== undefined;
  }

  private get isWaiting(): boolean {
    return this.resolveWork !== undefined;
  }

  private get isStreamed(): boolean {
    return isStream(this.value) || isStream(this.handler.result);
  }

  spool(): Promise<Spool> {
    this.spooled = true;
    const response = rawOf<ServerResponse>(this.response);
    return spool(this.request, response, this.call.operation.maxUploadBytes);
  }

  enter(handler: CallHandler): Observable<unknown> {
    return this.handler.run(this.transaction as AttemptTransaction, handler);
  }

  /** The attempt's work: holds the response, runs the pipeline, and waits for the response to be whole. */
  work(transaction: AttemptTransaction): Promise<Ending> {
    if (this.subscriber.closed) return Promise.resolve({ kind: 'abandoned' });
    return new Promise((resolve) => {
      this.transaction = transaction;
      this.resolveWork = resolve;
      const { operation, context } = this.call;
      const headers = Reflect.getMetadata(HEADERS_METADATA, context.getHandler()) as
        { name: string }[] | undefined;
      const declared = headers?.map(({ name }) => name.toLowerCase()) ?? [];
      this.held = hold(
        this.response,
        { limit: operation.maxResponseBytes, declared },
        {
          complete: (response) => this.end(this.endingOf(response)),
          fail: (error) => this.end({ kind: 'abandoned', error }),
        },
      );
      // Node destroys the request of a client that hangs up, and its reader would fail or wait for good.
      if (this.spooled) this.onHangUp(() => this.request.readableEnded || this.end(hungUp()));
      if (this.isWaiting) transaction.run(() => this.proceed());
    });
  }

  answer(outcome: Outcome, render: (answer: Answer) => StoredResponse): void {
    this.resolveWork = undefined;
    if (outcome.kind === 'committed' || outcome.kind === 'rolled_back') return this.held?.release();

    const response = render(outcome);
    if (!this.held) {
      return this.subscriber.error(new ReadyResponse(() => send(this.response, response)));
    }
    this.held.replace(response);
    this.subscriber.error(new ReadyResponse(() => undefined));
  }

  /** Subscribes to the rest of Nest's pipeline. */
  private proceed(): void {
    const subscription = this.call.next.handle().subscribe({
      next: (value) => this.subscriber.next((this.value = value)),
      error: (error: unknown) => {
        this.thrown = { error };
        this.onPipelineEnd();
        this.subscriber.error(error);
      },
      complete: () => {
        this.onPipelineEnd();
        if (this.isStreamed) this.watchStream();
        this.subscriber.complete();
      },
    });
    this.pipeline.add(subscription);
  }

  private end(ending: Ending): void {
    this.resolveWork?.(ending);
    this.resolveWork = undefined;
  }

  private watchStream(): void {
    // Nest drops a stream whose client is gone, and sends nothing in its place.
    this.onHangUp(() => this.end(hungUp()));
    if (!(this.value instanceof StreamableFile)) return;
    // Ahead of the file's error handler, whose 400 would pass for the handler's own answer.
    const stream = this.value.getStream();
    if (stream.errored) this.held?.breakOff(stream.errored);
    else stream.prependOnceListener('error', (error) => this.held?.breakOff(error));
  }

  private onHangUp(listener: () => void): void {
    const response = rawOf<ServerResponse>(this.response);
    if (response.destroyed || this.request.socket?.destroyed) listener();
    else response.once('close', listener);
  }

  private onPipelineEnd(): void {
    this.pipelineEnded = true;
    this.handler.onPipelineEnd();
    if (!this.isWaiting || !(this.thrown ?? this.handler.givenUp)) return;
    if (this.thrown) this.held?.restart();
    // Early, so that an exception filter which writes does not wait on the attempt that waits on it.
    if (this.handler.givenUp || !this.call.operation.keepWrites) {
      this.transaction?.undo().catch(() => undefined);
    }
  }

  private endingOf(response: StoredResponse): Ending {
    const isError = response.status >= 400;
    if (this.handler.givenUp) {
      return isError ? { kind: 'abandoned' } : brokenOff('The handler was not waited for');
    }
    const thrown = this.thrown ?? this.handler.thrown;
    if (!thrown && isError && this.isStreamed && !isOwnStatus(this.value, response.status)) {
      // What a stream throws before its first chunk goes to the filters, past every interceptor.
      return { kind: 'threw', response, status: response.status };
    }
    if (!thrown) return { kind: 'returned', response, result: this.handler.result };
    // It is about another key, and a recorded "in progress" would be replayed for the whole window.
    if (thrown.error instanceof IdempotencyError) return { kind: 'abandoned' };
    return {
      kind: 'threw',
      response,
      status: isError ? response.status : statusOfError(thrown.error),
    };
  }
}

function hungUp(): Ending {
  return brokenOff('The client hung up');
}

function isOwnStatus(value: unknown, status: number): boolean {
  return value instanceof StreamableFile || (isWebResponse(value) && value.status === status);
}

function isStream(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (
    value instanceof StreamableFile ||
    Symbol.asyncIterator in value ||
    (isWebResponse(value) && value.body !== null)
  );
}
