import { EventEmitter } from 'node:events';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import type { Head } from '../response-headers.js';
import type { ResponseRecorder } from '../response-recorder.js';
import { BodyFile } from './body-file.js';
import { callbackIn, chunkIn, headersIn, NodeResponse, setHead } from './node-response.js';

/** Under `ambient: true`: nothing of the response leaves before the commit. */
export class BufferedNodeResponse extends NodeResponse {
  private completed?: Head & { body: Buffer | BodyFile };
  private isFull = false;

  constructor(
    response: ServerResponse,
    recorder: ResponseRecorder,
    private readonly headersNow = (): OutgoingHttpHeaders => response.getHeaders(),
  ) {
    super(response, recorder);
    this.intercept('write', (args) => this.onWrite(args));
    this.interceptHead('writeHead', (args) => this.onWriteHead(args));
    this.interceptHead('flushHeaders', () => undefined);
    // `pipeline()` calls this when its source fails. The connection stays open for the error response.
    this.intercept('destroy', ([error]) => {
      recorder.breakOff(error);
      return response;
    });
    // Compression keeps these listeners for a stream of its own, which has not begun.
    this.intercept('on', ([event, listener], on) =>
      event === 'drain'
        ? EventEmitter.prototype.on.call(response, event, listener as () => void)
        : on(event, listener),
    );
    this.report('headersSent', () => recorder.hasBegun);
  }

  get isAnswering(): boolean {
    return this.completed !== undefined;
  }

  onHandlerError(): void {
    if (this.recorder.isOver) return;
    this.recorder.clear();
    this.dropSources();
  }

  onStreamError(error: unknown): void {
    this.recorder.breakOff(error);
  }

  override stopIntercepting(): void {
    super.stopIntercepting();
    this.dropSources();
  }

  flush(): void {
    this.stopIntercepting();
    if (!this.completed) return;
    const { response, completed } = this;
    setHead(response, completed);
    if (!(completed.body instanceof BodyFile)) return void response.end(completed.body);
    const body = completed.body.read();
    if (response.destroyed) body.destroy();
    else pipeline(body, response, () => undefined);
  }

  protected onEnd(chunk: Buffer | undefined): void {
    const head = { status: this.response.statusCode, headers: this.headersNow() };
    const body = this.recorder.complete(head, chunk);
    if (body) this.completed = { ...head, body };
  }

  protected override watch(source: Readable): void {
    // The module answers for a failed source, so its error must not end the process.
    source.on('error', () => undefined);
    this.response.on('unpipe', (unpiped) => {
      if (unpiped !== source || !this.forget(source)) return;
      source.destroy?.();
      this.recorder.breakOff();
    });
    super.watch(source);
  }

  private onWrite(args: unknown[]): boolean {
    const chunk = chunkIn(args);
    const callback = callbackIn(args);
    const hasRoom = !chunk || this.recorder.hold(chunk);
    if (hasRoom || this.recorder.isOver) {
      if (callback) process.nextTick(callback);
      return hasRoom;
    }
    if (callback) void this.recorder.drained().then(callback);
    if (!this.isFull) void this.emitDrain();
    return false;
  }

  private async emitDrain(): Promise<void> {
    this.isFull = true;
    await this.recorder.drained();
    this.isFull = false;
    this.response.emit('drain');
  }

  private onWriteHead([status, ...rest]: unknown[]): ServerResponse {
    const { response } = this;
    if (this.recorder.isOver) return response;
    response.statusCode = status as number;
    if (typeof rest[0] === 'string') response.statusMessage = rest[0];
    for (const [name, value] of Object.entries(headersIn(rest))) {
      response.setHeader(name, value as string);
    }
    return response;
  }
}
