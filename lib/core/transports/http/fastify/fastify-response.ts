import { validateHeaderName, validateHeaderValue } from 'node:http';
import { pipeline, Readable, Transform } from 'node:stream';
import type { ReadableStream } from 'node:stream/web';
import type { StoredResponse } from '../../../operation/delivery.js';
import { isWebResponse, type InterceptedResponse } from '../intercepted-response.js';
import { BodyFile } from '../node/body-file.js';
import type { NodeResponse } from '../node/node-response.js';
import { StreamedNodeResponse } from '../node/streamed-node-response.js';
import { headersFor, type Head } from '../response-headers.js';
import { bytesOf, type ResponseRecorder } from '../response-recorder.js';
import {
  drop,
  ON_ERROR,
  resumeSending,
  SENDER,
  sendOnFastify,
  type Done,
  type FastifyReply,
} from './reply.js';

/** Intercepts a reply in its `onSend` hook, or at the Node response if the handler writes to that. */
export class FastifyResponse implements InterceptedResponse {
  readonly recorder: ResponseRecorder;
  private done?: Done;
  private source?: Readable;
  private completed?: Head & { body: Buffer | BodyFile };

  constructor(
    private readonly reply: FastifyReply,
    private readonly raw: NodeResponse,
  ) {
    this.recorder = raw.recorder;
    reply[SENDER] = (payload, done) => this.onSend(payload, done);
  }

  get isAnswering(): boolean {
    return this.raw.isAnswering;
  }

  onHandlerError(): void {
    // A stream that Fastify has been given is sent, whatever is thrown after it.
    if (!this.source) this.raw.onHandlerError();
  }

  onStreamError(error: unknown): void {
    this.raw.onStreamError(error);
  }

  flush(): void {
    const { completed, done } = this;
    this.raw.flush();
    if (!completed || !done) return;
    const { body } = completed;
    resumeSending(this.reply, completed, body instanceof BodyFile ? body.read() : body, done);
  }

  replace(stored: StoredResponse): void {
    const { raw, recorder, reply } = this;
    recorder.stop();
    raw.stopIntercepting();
    // `sent` is set for a hijacked reply, whose hooks no longer run.
    if (raw.isAnswering || reply.sent) return raw.replace(stored);
    this.source?.destroy();
    reply.raw.once('finish', () => raw.ignoreLateWrites());
    if (!this.done) return sendOnFastify(reply, stored, recorder.before);
    const head = { status: stored.status, headers: headersFor(stored, recorder.before) };
    resumeSending(reply, head, stored.body, this.done);
  }

  private onSend(payload: unknown, done: Done): void {
    if (this.done || this.source || this.recorder.isOver) return drop(payload);
    try {
      const { head, body } = this.unpack(payload);
      this.source = body instanceof Readable ? body : undefined;
      if (body instanceof Readable && this.raw instanceof StreamedNodeResponse) {
        return resumeSending(this.reply, head, this.recordWhileSent(body, head, this.raw), done);
      }
      this.done = done;
      this.hold(head, body).catch((error: unknown) => this.recorder.breakOff(error));
    } catch (error) {
      done(error as Error);
    }
  }

  private unpack(payload: unknown): { head: Head; body?: Buffer | Readable } {
    const head = { status: this.reply.statusCode, headers: this.reply.getHeaders() };
    if (!isWebResponse(payload)) return { head, body: bodyOf(payload) };
    const cookies = [head.headers['set-cookie'] ?? [], payload.headers.getSetCookie()].flat();
    head.status = payload.status;
    Object.assign(head.headers, Object.fromEntries(payload.headers));
    if (cookies.length > 0) head.headers['set-cookie'] = cookies;
    return { head, body: bodyOf(payload.body) };
  }

  private async hold(head: Head, body: Buffer | Readable | undefined): Promise<void> {
    const { recorder } = this;
    if (body instanceof Readable) {
      for await (const chunk of body as AsyncIterable<string | Uint8Array>) {
        if (!recorder.hold(bytesOf(chunk))) await recorder.drained();
        if (recorder.isOver) return;
      }
    }
    // Fastify leaves this check to Node, where it would fail only after the commit.
    for (const [name, value] of Object.entries(head.headers)) {
      validateHeaderName(name);
      validateHeaderValue(name, String(value));
    }
    const whole = recorder.complete(head, body instanceof Readable ? undefined : body);
    if (whole) this.completed = { ...head, body: whole };
  }

  /** The bytes are recorded here, before compression. The Node response holds back their end. */
  private recordWhileSent(source: Readable, head: Head, raw: StreamedNodeResponse): Readable {
    const { recorder, reply } = this;
    const recorded = new Transform({
      transform(chunk: Buffer, _encoding, done) {
        recorder.record(bytesOf(chunk));
        done(null, chunk);
      },
    });
    raw.recordedHead = head;
    // Fastify answers in the place of a stream that fails before its first byte.
    reply[ON_ERROR] = () => {
      if (recorder.isOver) return;
      recorded.destroy();
      recorder.clear();
      raw.onStreamError();
      raw.recordedHead = this.source = undefined;
      reply[SENDER] = (payload, done) => this.onSend(payload, done);
    };
    return pipeline(source, recorded, (error) => error && raw.onStreamError());
  }
}

function bodyOf(payload: unknown): Buffer | Readable | undefined {
  if (payload === undefined || payload === null) return undefined;
  if (typeof payload === 'string' || ArrayBuffer.isView(payload)) {
    return bytesOf(payload as string | Uint8Array);
  }
  if (payload instanceof Readable) return payload;
  const stream = payload as NodeJS.ReadableStream | ReadableStream;
  return 'getReader' in stream ? Readable.fromWeb(stream) : new Readable().wrap(stream);
}
