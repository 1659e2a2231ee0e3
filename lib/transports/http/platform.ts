import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { StoredResponse } from '../../operation/delivery.js';
import {
  BufferedFastifyResponse,
  sendOnFastify,
  type FastifyReply,
} from './fastify/buffered-fastify-response.js';
import { BodyBuffer, type BufferedResponse, type ResponseListener } from './buffered-response.js';
import { BufferedNodeResponse, sendOnNode } from './node/buffered-node-response.js';

export type PlatformResponse = ServerResponse | FastifyReply;

/** Node's own request or response, which Fastify wraps and Express extends. */
export function rawOf<T extends { pipe: unknown }>(message: T | { raw: T }): T {
  return 'pipe' in message ? message : message.raw;
}

/** `declared` names the route's `@Header`s. Nest has already set them, but they must be recorded. */
export function bufferResponse(
  response: PlatformResponse,
  { limit, declared }: { limit: number; declared: readonly string[] },
  listener: ResponseListener,
): BufferedResponse {
  const before: OutgoingHttpHeaders = response.getHeaders();
  for (const name of declared) delete before[name];
  for (const name in before) {
    const value = before[name];
    // A copy, since both platforms add a cookie to the list that is there.
    if (Array.isArray(value)) before[name] = [...value];
  }
  const bodyBuffer = new BodyBuffer(limit, before, listener);
  return 'raw' in response
    ? new BufferedFastifyResponse(response, bodyBuffer, before)
    : new BufferedNodeResponse(response, bodyBuffer, before);
}

/** Sends these bytes as they are, past every serializer. */
export function send(response: PlatformResponse, stored: StoredResponse): void {
  if ('raw' in response) sendOnFastify(response, stored);
  else sendOnNode(response, stored);
}
