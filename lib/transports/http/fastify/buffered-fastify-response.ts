import { isUtf8 } from 'node:buffer';
import {
  validateHeaderName,
  validateHeaderValue,
  type OutgoingHttpHeaders,
  type ServerResponse,
} from 'node:http';
import { Readable } from 'node:stream';
import type { StoredResponse } from '../../../operation/delivery.js';
import { isWebResponse, type BodyBuffer, type BufferedResponse } from '../buffered-response.js';
import { BufferedNodeResponse } from '../node/buffered-node-response.js';
import { headersFor } from '../response-headers.js';

/** Registered, since the filter and the hook may come from different copies of this package. */
const SENDER = Symbol.for('nestjs-typeorm-idempotency.sender');

/** The parts of Fastify's reply that are used here. */
export interface FastifyReply {
  readonly raw: ServerResponse;
  readonly sent: boolean;
  statusCode: number;
  getHeaders(): OutgoingHttpHeaders;
  header(name: string, value: unknown): unknown;
  removeHeader(name: string): unknown;
  send(payload?: unknown): unknown;
  /** Takes over the `onSend` hook for this reply. */
  [SENDER]?: (payload: unknown, done: Done) => void;
}

type Done = (error: null, payload?: unknown) => void;

interface Head {
  status: number;
  headers: OutgoingHttpHeaders;
}

const TEXT = /^(?:text\/|[^;]*[/+](?:json|xml)\s*(?:;|$))/i;

/**
 * The `onSend` hook. It sees a payload after serialization and before compression, which plugins
 * add to each route. It takes a callback: an async hook makes Fastify 4 send a redirect twice.
 */
export function onSend(_request: unknown, reply: FastifyReply, payload: unknown, done: Done): void {
  const sender = reply[SENDER];
  if (sender) sender(payload, done);
  else done(null, payload);
}

/** The `onError` hook. If a later `onSend` hook fails, Fastify's error response must not be dropped. */
export function onError(
  _request: unknown,
  reply: FastifyReply,
  _error: unknown,
  done: () => void,
): void {
  if (reply[SENDER] === drop) reply[SENDER] = undefined;
  done();
}

/** Fastify sends again, with nothing, when a handler returns before its reply has left. */
function drop(payload: unknown): void {
  if (payload instanceof Readable) payload.destroy();
}

export function sendOnFastify(
  reply: FastifyReply,
  stored: StoredResponse,
  before = reply.getHeaders(),
): void {
  const head = { status: stored.status, headers: headersFor(stored, before) };
  // The app's earlier hooks have already changed the stored bytes once, so their payload is ignored.
  reply[SENDER] = (_payload, done) => {
    const cookies = reply.getHeaders()['set-cookie'];
    const headers = cookies ? { ...head.headers, 'set-cookie': cookies } : head.headers;
    resumeSending(reply, { ...head, headers }, stored.body, done);
  };
  setHead(reply, head);
  reply.send(stored.body);
}

function resumeSending(reply: FastifyReply, head: Head, body: Buffer, done: Done): void {
  reply[SENDER] = drop;
  setHead(reply, head);
  if (body.length === 0) return done(null, null);
  // The app's later hooks expect what Fastify has serialized to be a string.
  const isText = TEXT.test(String(head.headers['content-type'])) && isUtf8(body);
  done(null, isText ? body.toString() : body);
}

function setHead(reply: FastifyReply, { status, headers }: Head): void {
  reply.statusCode = status;
  const current = reply.getHeaders();
  for (const name of Object.keys(current)) {
    if (current[name] === headers[name]) continue;
    reply.removeHeader(name);
    reply.raw.removeHeader(name);
  }
  for (const [name, value] of Object.entries(headers)) {
    if (value !== undefined && current[name] !== value) reply.header(name, value);
  }
}

/** Buffers a reply in its `onSend` hook, or at the Node response if the handler writes to that. */
export class BufferedFastifyResponse implements BufferedResponse {
  private readonly raw: BufferedNodeResponse;
  private done?: Done;
  private source?: Readable;
  private completed?: Head & { body: Buffer };

  constructor(
    private readonly reply: FastifyReply,
    readonly bodyBuffer: BodyBuffer,
    private readonly before: OutgoingHttpHeaders,
  ) {
    this.raw = new BufferedNodeResponse(reply.raw, bodyBuffer, before, () => ({
      ...before,
      ...reply.raw.getHeaders(),
    }));
    reply[SENDER] = (payload, done) => {
      if (this.done || bodyBuffer.isOver) return drop(payload);
      this.done = done;
      this.read(payload).catch((error: unknown) => bodyBuffer.abort(error));
    };
  }

  discardBody(): void {
    this.raw.discardBody();
  }

  flush(): void {
    this.raw.flush();
    if (this.completed && this.done)
      resumeSending(this.reply, this.completed, this.completed.body, this.done);
  }

  replace(stored: StoredResponse): void {
    this.bodyBuffer.stop();
    this.source?.destroy();
    // `sent` is set for a hijacked reply, whose hooks no longer run.
    if (this.raw.isComplete || this.reply.sent) return this.raw.replace(stored);
    this.raw.stopBuffering();
    this.reply.raw.once('finish', () => this.raw.ignoreLateWrites());
    if (!this.done) return sendOnFastify(this.reply, stored, this.before);
    const head = { status: stored.status, headers: headersFor(stored, this.before) };
    resumeSending(this.reply, head, stored.body, this.done);
  }

  private async read(payload: unknown): Promise<void> {
    const head = { status: this.reply.statusCode, headers: this.reply.getHeaders() };
    let body = payload;
    if (isWebResponse(payload)) {
      const cookies = [head.headers['set-cookie'] ?? [], payload.headers.getSetCookie()].flat();
      head.status = payload.status;
      Object.assign(head.headers, Object.fromEntries(payload.headers));
      if (cookies.length > 0) head.headers['set-cookie'] = cookies;
      body = payload.body;
    }

    if (typeof body === 'string' || ArrayBuffer.isView(body)) {
      this.bodyBuffer.add(body as string | Uint8Array);
    } else if (body) {
      this.source = body instanceof Readable ? body : Readable.from(body as AsyncIterable<unknown>);
      for await (const chunk of this.source as AsyncIterable<string | Uint8Array>) {
        if (!this.bodyBuffer.add(chunk)) return;
      }
    }
    // Fastify leaves this check to Node, where it would fail only after the commit.
    for (const [name, value] of Object.entries(head.headers)) {
      validateHeaderName(name);
      validateHeaderValue(name, String(value));
    }
    const whole = this.bodyBuffer.complete(head.status, head.headers);
    if (whole) this.completed = { ...head, body: whole };
  }
}
