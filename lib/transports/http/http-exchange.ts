import { StreamableFile } from '@nestjs/common';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Subscriber } from 'rxjs';
import type { StoredResponse } from '../../operation/delivery.js';
import { abandon, classifyEnding, type Ending } from '../../execution/ending.js';
import type { Call } from '../../execution/transport.js';
import type { IdempotencyError } from '../../idempotency.error.js';
import type { AttemptTransaction } from '../../transaction/attempt-transaction.js';
import { declaredHeaders } from '../nest/handler-metadata.js';
import {
  isWebResponse,
  type BufferedResponse,
  type ResponseListener,
} from './buffered-response.js';
import { ReadyResponse } from './idempotency-exception.filter.js';
import { bufferResponse, rawOf, type PlatformResponse } from './platform.js';
import { preloadBody, type PreloadedBody } from './node/preload-body.js';

/**
 * One request between Nest's pipeline and its attempt. The handler's value and errors flow on to
 * Nest as usual, and the attempt ends when Nest has turned them into a complete response.
 */
export class HttpExchange implements ResponseListener {
  readonly request: IncomingMessage;
  private readonly response: PlatformResponse;
  private buffered?: BufferedResponse;
  /** Present while the attempt waits for its response. */
  private resolveWork?: (ending: Ending) => void;
  private thrown?: { error: unknown };
  private pipelineEnded = false;
  private isPreloaded = false;
  private value?: unknown;

  constructor(
    private readonly call: Call,
    private readonly subscriber: Subscriber<unknown>,
  ) {
    const [request, response] = call.context.getArgs<[IncomingMessage, PlatformResponse]>();
    this.request = rawOf(request);
    this.response = response;
    subscriber.add(() => {
      // Nest unsubscribes from an Observable handler when the client hangs up, and then sends nothing.
      if (!this.pipelineEnded && this.isWaiting) this.end(hungUp());
    });
  }

  get isBuffering(): boolean {
    return this.buffered !== undefined;
  }

  private get isWaiting(): boolean {
    return this.resolveWork !== undefined;
  }

  private get isStreamed(): boolean {
    return isStream(this.value) || isStream(this.call.handler.result);
  }

  preloadBody(): Promise<PreloadedBody> {
    this.isPreloaded = true;
    const response = rawOf<ServerResponse>(this.response);
    return preloadBody(this.request, response, this.call.operation.maxUploadBytes);
  }

  /** The attempt's work: buffers the response, runs the pipeline, and waits for the response to be whole. */
  work(transaction: AttemptTransaction): Promise<Ending> {
    if (this.subscriber.closed) return Promise.resolve({ kind: 'abandoned' });
    return new Promise((resolve) => {
      const { operation, context, handler } = this.call;
      handler.start(transaction);
      this.resolveWork = resolve;
      const declared = declaredHeaders(context.getHandler());
      this.buffered = bufferResponse(
        this.response,
        { limit: operation.maxResponseBytes, declared },
        this,
      );
      // Node destroys the request of a client that hangs up, and its reader would fail or wait for good.
      if (this.isPreloaded) this.onHangUp(() => this.request.readableEnded || this.end(hungUp()));
      if (this.isWaiting) transaction.run(() => this.runPipeline());
    });
  }

  onResponse(response: StoredResponse): void {
    const { status } = response;
    const isError = status >= 400;
    // What a stream throws before its first chunk goes to the filters, past every interceptor.
    const streamThrew = isError && this.isStreamed && !isOwnStatus(this.value, status);
    const { handler } = this.call;
    const thrown = this.thrown ?? handler.thrown ?? (streamThrew ? { error: null } : undefined);
    this.end(classifyEnding(handler, { status, isError, thrown, toStored: () => response }));
  }

  onFailure(error: IdempotencyError): void {
    this.end({ kind: 'abandoned', error });
  }

  /** Sends the app's own response. */
  flush(): void {
    this.resolveWork = undefined;
    this.buffered?.flush();
  }

  /** Sends a replay or a problem instead of the app's response. */
  send(response: StoredResponse): void {
    this.resolveWork = undefined;
    // Once the handler has started, Nest may be past its filters, so the buffer has to send it.
    this.buffered?.replace(response);
    this.subscriber.error(new ReadyResponse(this.buffered ? undefined : response));
  }

  private runPipeline(): void {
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
    this.subscriber.add(subscription);
  }

  private end(ending: Ending): void {
    this.resolveWork?.(ending);
    this.resolveWork = undefined;
  }

  private watchStream(): void {
    // Nest drops a stream whose client is gone, and sends nothing in its place.
    this.onHangUp(() => this.end(hungUp()));
    if (!(this.value instanceof StreamableFile)) return;
    // This must run before the file's own error handler, whose 400 would otherwise be recorded.
    const stream = this.value.getStream();
    if (stream.errored) this.buffered?.bodyBuffer.abort(stream.errored);
    else stream.prependOnceListener('error', (error) => this.buffered?.bodyBuffer.abort(error));
  }

  private onHangUp(listener: () => void): void {
    const response = rawOf<ServerResponse>(this.response);
    if (response.destroyed || this.request.socket?.destroyed) listener();
    else response.once('close', listener);
  }

  private onPipelineEnd(): void {
    this.pipelineEnded = true;
    this.call.handler.onPipelineEnd();
    if (!this.isWaiting || !(this.thrown ?? this.call.handler.givenUp)) return;
    if (this.thrown) this.buffered?.discardBody();
    // Roll back now. An exception filter that writes would otherwise wait for the attempt's locks,
    // while the attempt waits for the filter's response.
    const { transaction, givenUp } = this.call.handler;
    if (givenUp || !this.call.operation.keepWrites) void transaction?.undo();
    else transaction?.undoIfFilterWaits();
  }
}

function hungUp(): Ending {
  return abandon('The client hung up');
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
