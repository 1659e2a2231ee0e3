import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Agent, type ClientRequest } from 'node:http';
import type { Socket } from 'node:net';
import { isSafeMethod } from '../../protocol/methods.js';
import { announce } from './activity.js';
import { currentContext } from './context.js';
import type { Overrides } from './typeorm/overrides.js';

/** Stripe's SDK makes a key up for its own retries, which a retried handler does not repeat. */
const MADE_UP_KEY = /^stripe-node-retry-/;

interface UndiciRequest {
  readonly method: string;
  /** Names and values in turn, or in early versions the lines that it sends. */
  readonly headers: string | unknown[];
}

type AddRequest = (this: Agent, request: ClientRequest, ...options: unknown[]) => void;

/** Resolves when a request may leave, or with the reason why it must not. It never rejects. */
type Mark = Promise<Error | undefined>;

const marks = new WeakMap<UndiciRequest, Mark>();

const LISTENERS: Record<string, (message: never) => void> = {
  'http.client.request.start': ({ request }: { request: ClientRequest }) =>
    void onCall(request.method, () => request.getHeader('idempotency-key')),
  'undici:request:create': ({ request }: { request: UndiciRequest }) => {
    const lines = (): string => [request.headers].flat().join('\n');
    const key = (): unknown => /^idempotency-key(?:: |\n)(.*)/im.exec(lines())?.[1];
    const mark = heldFor(onCall(request.method, key));
    if (mark) marks.set(request, mark);
  },
  'undici:client:sendHeaders': ({
    request,
    socket,
  }: {
    request: UndiciRequest;
    socket: Socket;
  }) => {
    const mark = marks.get(request);
    if (!mark) return;
    socket.cork();
    void mark.then((refusal) => (refusal ? socket.destroy(refusal) : socket.uncork()));
  },
  'http2.client.stream.start': ({ headers }: { headers: Record<string, string | undefined> }) =>
    void onCall(headers[':method'] ?? 'GET', () => headers['idempotency-key']),
};

/** Tells attempts of the HTTP requests that a retry would repeat. The result stops that. */
export function watchOutgoingCalls(overrides: Overrides): () => void {
  const listeners = Object.entries(LISTENERS) as [string, (message: unknown) => void][];
  for (const [name, listener] of listeners) subscribe(name, listener);
  holdAgentRequests(overrides);
  return () => {
    for (const [name, listener] of listeners) unsubscribe(name, listener);
  };
}

/** Node tells of a request only once it has left. Here it waits as it would for a free socket. */
function holdAgentRequests(overrides: Overrides): void {
  const prototype = Agent.prototype as Agent & { addRequest: AddRequest };
  const { addRequest } = prototype;
  const held: AddRequest = function (request, ...options) {
    const send = (): void => addRequest.call(this, request, ...options);
    if (!currentContext()?.attempt?.key || isSafeMethod(request.method)) return send();
    // Its maker may yet set a key.
    Promise.resolve()
      .then(() => heldFor(markFor(request.method, () => request.getHeader('idempotency-key'))))
      .then((refusal) => (refusal ? Promise.reject(refusal) : send()))
      .catch((error: unknown) => request.emit('error', error));
  };
  overrides.set(prototype, 'addRequest', held);
}

function onCall(method: string, keyOf: () => unknown): Mark | undefined {
  announce({ kind: 'call', method });
  return markFor(method, keyOf);
}

/** Present if the request spends a key. */
function markFor(method: string, keyOf: () => unknown): Mark | undefined {
  const attempt = currentContext()?.attempt;
  if (!attempt || isSafeMethod(method)) return undefined;
  const key = keyOf();
  if (key && !MADE_UP_KEY.test(String(key))) return undefined;
  return attempt.noteOutgoingCall?.();
}

/** For a request that a refusal really stops, and that has then spent nothing. */
function heldFor(mark: Mark | undefined): Mark | undefined {
  const key = currentContext()?.attempt?.key;
  return mark?.then((refusal) => {
    if (refusal) key?.withdraw();
    return refusal;
  });
}
