import { isUtf8 } from 'node:buffer';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import type { StoredResponse } from '../../../operation/delivery.js';
import { cookiesIn, headersFor, type Head } from '../response-headers.js';
import { withFreshCookies } from './cookies.js';

/** Registered, since the filter and the hook may come from different copies of this package. */
export const SENDER = Symbol.for('nestjs-typeorm-idempotency.sender');
export const ON_ERROR = Symbol.for('nestjs-typeorm-idempotency.on-error');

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
  [ON_ERROR]?: () => void;
}

export type Done = (error: Error | null, payload?: unknown) => void;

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
  reply[ON_ERROR]?.();
  done();
}

/** Fastify sends again, with nothing, when a handler returns before its reply has left. */
export function drop(payload: unknown): void {
  if (payload instanceof Readable) payload.destroy();
}

export function sendOnFastify(
  reply: FastifyReply,
  stored: StoredResponse,
  before = reply.getHeaders(),
): void {
  const head = { status: stored.status, headers: headersFor(stored, before) };
  const replayed = cookiesIn(head.headers);
  // The app's earlier hooks have already changed the stored bytes once, so their payload is ignored.
  reply[SENDER] = (_payload, done) => {
    const cookies = withFreshCookies(replayed, reply.getHeaders());
    const headers = cookies.length > 0 ? { ...head.headers, 'set-cookie': cookies } : head.headers;
    resumeSending(reply, { ...head, headers }, stored.body, done);
  };
  setHead(reply, head);
  reply.send(stored.body);
}

export function resumeSending(
  reply: FastifyReply,
  head: Head,
  body: Buffer | Readable,
  done: Done,
): void {
  reply[SENDER] = drop;
  setHead(reply, head);
  if (body instanceof Readable) return done(null, body);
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
