import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { StoredResponse } from '../../operation/delivery.js';
import { HeldFastifyResponse, sendOnFastify, type FastifyReply } from './fastify-response.js';
import { BodyCapture, type HeldResponse, type ResponseListener } from './held-response.js';
import { HeldNodeResponse, sendOnNode } from './node-response.js';

export type PlatformResponse = ServerResponse | FastifyReply;

/** Node's own request or response, which Fastify wraps and Express extends. */
export function rawOf<T extends { pipe: unknown }>(message: T | { raw: T }): T {
  return 'pipe' in message ? message : message.raw;
}

/** `declared` names the route's `@Header`s, which Nest has set by now but which are the handler's. */
export function hold(
  response: PlatformResponse,
  { limit, declared }: { limit: number; declared: readonly string[] },
  listener: ResponseListener,
): HeldResponse {
  const before: OutgoingHttpHeaders = response.getHeaders();
  for (const name of declared) delete before[name];
  for (const name in before) {
    const value = before[name];
    // A copy, since both platforms add a cookie to the list that is there.
    if (Array.isArray(value)) before[name] = [...value];
  }
  const capture = new BodyCapture(limit, before, listener);
  return 'raw' in response
    ? new HeldFastifyResponse(response, capture, before)
    : new HeldNodeResponse(response, capture, before);
}

/** Sends these bytes as they are, past every serializer. */
export function send(response: PlatformResponse, stored: StoredResponse): void {
  if ('raw' in response) sendOnFastify(response, stored);
  else sendOnNode(response, stored);
}
