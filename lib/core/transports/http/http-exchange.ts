import { StreamableFile } from '@nestjs/common';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Subscriber, Subscription } from 'rxjs';
import type { Attempt } from '../../attempt/attempt.js';
import { abandon, classifyEnding, type Ending } from '../../attempt/ending.js';
import type { Call } from '../../attempt/transport.js';
import type { StoredResponse } from '../../operation/delivery.js';
import { declaredHeaders } from '../nest/handler-metadata.js';
import { ReadyResponse } from './idempotency-exception.filter.js';
import { isWebResponse, type InterceptedResponse } from './intercepted-response.js';
import { deferHangUp } from './node/hang-up.js';
import { preloadBody, type PreloadedBody } from './node/preload-body.js';
import { interceptResponse, rawOf, type PlatformResponse } from './platform.js';
import type { ResponseListener } from './response-recorder.js';

/** How long an attempt waits for its response once the client has gone. */
const MAX_WAIT_WITHOUT_CLIENT = 10 * 60_000;

/**
 * One request between Nest's pipeline and its attempt. The handler's value and errors flow on to
 * Nest as usual, and the attempt ends when Nest has turned them into a complete response.
 */
export class HttpExchange implements ResponseListener {
  readonly request: IncomingMessage;
  private readonly response: PlatformResponse;
  private readonly allowHangUp: () => void;
  private intercepted?: InterceptedResponse;
  private pipeline?: Subscription;
  /** Present while the attempt waits for its response. */
  private resolveWork?: (ending: Ending) => void;
  private giveUpTimer?: NodeJS.Timeout;
  private thrown?: { error: unknown };
  private preloaded?: PreloadedBody;
  private value?: unknown;

  constructor(
    private readonly call: Call,
    private readonly subscriber: Subscriber<unknown>,
  ) {
    const [request, response] = call.context.getArgs<[IncomingMessage, PlatformResponse]>();
    this.request = rawOf(request);
    this.response = response;
    this.allowHangUp = deferHangUp(this.request, () => this.giveUpLater());
    subscriber.add(() => this.intercepted ?? this.finish());
  }

  get isBuffering(): boolean {
    return this.intercepted !== undefined;
  }

  private get isWaiting(): boolean {
    return this.resolveWork !== undefined;
  }

  private get isClosed(): boolean {
    return rawOf<ServerResponse>(this.response).destroyed || this.request.socket?.destroyed;
  }

  private get isStreamed(): boolean {
    return isStream(this.value) || isStream(this.call.handler.result);
  }

  async preloadBody(): Promise<PreloadedBody> {
    const response = rawOf<ServerResponse>(this.response);
    const { maxUploadBytes } = this.call.operation;
    return (this.preloaded = await preloadBody(this.request, response, maxUploadBytes));
  }

  /** The attempt's work: runs the pipeline, and waits for the response to be whole. */
  work(attempt: Attempt): Promise<Ending> {
    if (this.subscriber.closed) return Promise.resolve({ kind: 'abandoned' });
    return new Promise((resolve) => {
      const { context, handler } = this.call;
      handler.start(attempt);
      this.resolveWork = resolve;
      const declared = declaredHeaders(context.getHandler());
      this.intercepted = interceptResponse(this.response, attempt.operation, declared, this);
      // No retry can ask for this response, so a stream may stop when its client leaves.
      if (!attempt.accepted && !attempt.isAmbient) this.allowHangUp();
      this.onClose(() => {
        // Node has destroyed the request, and its reader would fail or wait for good.
        if (this.preloaded?.length && !this.request.readableEnded) this.end(connectionClosed());
        else if (this.isWaiting) this.giveUpLater();
      });
      if (this.isWaiting) attempt.run(() => this.runPipeline());
    });
  }

  onResponse(response: StoredResponse): void {
    const { handler } = this.call;
    const isError = response.status >= 400;
    // A file that cannot be read is the server's fault, though Nest answers it with 400.
    const streamFailed = isError && this.intercepted?.recorder.hasStreamFailed;
    const status = streamFailed ? 500 : response.status;
    // What a stream throws before its first chunk goes to the filters, past every interceptor.
    const streamThrew =
      streamFailed || (isError && this.isStreamed && !isOwnStatus(this.value, status));
    const thrown = this.thrown ?? handler.thrown ?? (streamThrew ? { error: null } : undefined);
    this.end(classifyEnding(handler, { status, isError, thrown, toStored: () => response }));
  }

  onBrokenOff(): void {
    const { attempt } = this.call.handler;
    // With nothing to undo, what has begun to leave ends as the app ends it.
    const isAppsOwn =
      this.intercepted?.isAnswering &&
      attempt?.isAmbient === false &&
      !attempt.hasWritten &&
      attempt.root.participants.length === 0;
    this.end(isAppsOwn ? { kind: 'abandoned' } : abandon('The response broke off before its end'));
  }

  onUnholdable(): void {
    // The handler has done its work, and a retry would do it again only to end here too.
    void this.call.handler.attempt?.key?.spendAtOnce();
    this.end(abandon('The response was too large to hold until the commit'));
  }

  /** Sends the app's own response. */
  flush(): void {
    this.intercepted?.flush();
    this.finish();
  }

  /** Sends a replay or a problem instead of the app's response. */
  send(response: StoredResponse): void {
    this.finish();
    // Once the handler has started, Nest may be past its filters, and cannot be left to send it.
    this.intercepted?.replace(response);
    this.subscriber.error(new ReadyResponse(this.intercepted ? undefined : response));
    this.pipeline?.unsubscribe();
  }

  private runPipeline(): void {
    this.pipeline = this.call.next.handle().subscribe({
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
  }

  private onPipelineEnd(): void {
    this.call.handler.onPipelineEnd();
    if (this.isWaiting && this.subscriber.closed) return this.endWithoutResponse();
    if (!this.isWaiting || !(this.thrown ?? this.call.handler.givenUp)) return;
    if (this.thrown) this.intercepted?.onHandlerError();
    // Roll back now. An exception filter that writes would otherwise wait for the attempt's locks,
    // while the attempt waits for the filter's response.
    const { attempt, givenUp } = this.call.handler;
    if (givenUp || !this.call.operation.keepWrites) void attempt?.rollBack();
    else attempt?.rollBackIfFilterWaits();
  }

  /**
   * Nest makes no response of an Observable whose connection has closed. The work is done all the
   * same, so it commits, with a record that has no body.
   */
  private endWithoutResponse(): void {
    if (this.thrown || this.isStreamed) return this.end(connectionClosed());
    const status = this.response.statusCode;
    this.onResponse({ status, headers: {}, body: Buffer.alloc(0), isTooLarge: true });
  }

  private watchStream(): void {
    // Nest drops a stream whose connection has closed, and sends nothing in its place.
    this.onClose(() => this.end(connectionClosed()));
    if (!(this.value instanceof StreamableFile)) return;
    // This must run before the file's own error handler, whose 400 would otherwise be recorded.
    const stream = this.value.getStream();
    if (stream.errored) this.intercepted?.onStreamError(stream.errored);
    else stream.prependOnceListener('error', (error) => this.intercepted?.onStreamError(error));
  }

  /** For a connection that closes although a hang-up is deferred, or had closed before. */
  private onClose(listener: () => void): void {
    if (this.isClosed) listener();
    else rawOf<ServerResponse>(this.response).once('close', listener);
  }

  private giveUpLater(): void {
    this.giveUpTimer ??= setTimeout(
      () => this.end(abandon('The client hung up, and no response came')),
      MAX_WAIT_WITHOUT_CLIENT,
    ).unref();
  }

  private end(ending: Ending): void {
    if (!this.resolveWork) return;
    if (ending.kind === 'abandoned' && this.isClosed) this.call.handler.attempt?.cutShort();
    this.resolveWork(ending);
    this.resolveWork = undefined;
  }

  private finish(): void {
    this.resolveWork = undefined;
    clearTimeout(this.giveUpTimer);
    this.allowHangUp();
  }
}

function connectionClosed(): Ending {
  return abandon('The connection closed');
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
