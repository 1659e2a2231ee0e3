import type { ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import type { Head } from '../response-headers.js';
import type { ResponseRecorder } from '../response-recorder.js';
import {
  callbackIn,
  chunkIn,
  headersIn,
  NodeResponse,
  setHead,
  type Method,
} from './node-response.js';

/**
 * Under `ambient: false`: the response leaves as it is written. Only the call that would make it
 * complete for the client waits for the record.
 */
export class StreamedNodeResponse extends NodeResponse {
  /** Set where the body is recorded earlier on its way, with the head that it had there. */
  recordedHead?: Head;
  /** As the app wrote it, before any middleware changed it. */
  private writtenHead?: Head;
  private writtenBytes = 0;
  private held?: { head: Head; calls: (() => unknown)[] };
  private isEndHeld = false;

  constructor(response: ServerResponse, recorder: ResponseRecorder) {
    super(response, recorder);
    this.intercept('write', (args, write) => this.onWrite(args, write));
    this.interceptHead('writeHead', (args, writeHead) => this.onWriteHead(args, writeHead));
    this.interceptHead('flushHeaders', (_args, flushHeaders) => this.onFlushHeaders(flushHeaders));
    this.intercept('destroy', (args, destroy) => this.onDestroy(() => destroy(...args)));
    this.report('headersSent', () => recorder.isComplete);
    this.report('writableEnded', () => this.hasEnded);
    response.once('close', () => this.isAnswering && recorder.breakOff());
  }

  get isAnswering(): boolean {
    return (this.held ?? this.writtenHead ?? this.recordedHead) !== undefined;
  }

  /** With nothing held here, a complete response is a Fastify reply that waits in its hook. */
  private get hasEnded(): boolean {
    return this.held ? this.isEndHeld : this.recorder.isComplete;
  }

  private get head(): Head {
    const { response } = this;
    return this.writtenHead ?? { status: response.statusCode, headers: response.getHeaders() };
  }

  onHandlerError(): void {
    if (this.writtenHead) this.recorder.breakOff();
  }

  /** Before the head has left, the app can still answer in the stream's place. */
  onStreamError(): void {
    if (this.writtenHead || this.response.destroyed) this.recorder.breakOff();
    else this.recorder.hasStreamFailed = true;
  }

  flush(): void {
    this.stopIntercepting();
    if (!this.held) return;
    if (!this.response.headersSent) setHead(this.response, this.held.head);
    for (const call of this.held.calls) call();
  }

  protected onEnd(chunk: Buffer | undefined, end: Method): void {
    if (this.hasEnded) return;
    this.isEndHeld = true;
    this.hold(() => end(chunk), chunk);
  }

  protected override watch(source: Readable): void {
    super.watch(source);
    this.response.on('unpipe', (unpiped) => unpiped === source && this.forget(source));
    if (this.response.destroyed) this.recorder.breakOff();
  }

  private onWriteHead(args: unknown[], writeHead: Method): unknown {
    if (this.recorder.isComplete) return this.response;
    const headers = { ...this.response.getHeaders(), ...headersIn(args) };
    const result = writeHead(...args);
    this.writtenHead = { status: this.response.statusCode, headers };
    return result;
  }

  private onFlushHeaders(flushHeaders: Method): void {
    if (this.recorder.isComplete) return;
    if (this.isCompleteAfter(0)) this.hold(flushHeaders);
    else flushHeaders();
  }

  private onWrite(args: unknown[], write: Method): unknown {
    const chunk = chunkIn(args);
    const isWanted = this.state === 'intercepting' && !this.hasEnded;
    if (isWanted && !(chunk && this.isCompleteAfter(chunk.length))) {
      const { head } = this;
      const hasRoom = write(...args);
      this.writtenHead ??= head;
      this.writtenBytes += chunk?.length ?? 0;
      if (chunk && !this.recordedHead) this.recorder.record(chunk);
      return hasRoom;
    }

    const callback = callbackIn(args);
    if (callback) process.nextTick(callback);
    if (!isWanted || this.held) return isWanted && chunk?.length === 0;
    this.hold(() => write(chunk), chunk);
    return true;
  }

  private onDestroy(destroy: () => unknown): ServerResponse {
    if (this.state === 'replaced') return this.response;
    if (this.held) {
      this.held.calls.push(destroy);
    } else if (!this.recorder.isComplete) {
      destroy();
      this.recorder.breakOff();
    }
    return this.response;
  }

  /** A client that knows the body's length does not wait for `end()`. */
  private isCompleteAfter(bytes: number): boolean {
    const { status, headers } = this.head;
    const hasNoBody = status === 204 || status === 304 || this.response.req.method === 'HEAD';
    return hasNoBody || this.writtenBytes + bytes >= Number(headers['content-length']);
  }

  private hold(call: () => unknown, lastChunk?: Buffer): void {
    this.held ??= { head: this.head, calls: [] };
    this.held.calls.push(call);
    if (this.recordedHead) this.recorder.complete(this.recordedHead);
    else this.recorder.complete(this.held.head, lastChunk);
  }
}
