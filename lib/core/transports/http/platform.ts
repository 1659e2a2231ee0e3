import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { StoredResponse } from '../../operation/delivery.js';
import type { Operation } from '../../operation/operation.js';
import { sendCookiesToHeader } from './fastify/cookies.js';
import { FastifyResponse } from './fastify/fastify-response.js';
import { sendOnFastify, type FastifyReply } from './fastify/reply.js';
import type { InterceptedResponse } from './intercepted-response.js';
import { BufferedNodeResponse } from './node/buffered-node-response.js';
import { sendOnNode } from './node/node-response.js';
import { StreamedNodeResponse } from './node/streamed-node-response.js';
import { ResponseRecorder, type ResponseListener } from './response-recorder.js';

export type PlatformResponse = ServerResponse | FastifyReply;

/** Node's own request or response, which Fastify wraps and Express extends. */
export function rawOf<T extends { pipe: unknown }>(message: T | { raw: T }): T {
  return 'pipe' in message ? message : message.raw;
}

/** `declared` names the route's `@Header`s. Nest has already set them, but they must be recorded. */
export function interceptResponse(
  response: PlatformResponse,
  { ambient, maxResponseBytes }: Operation,
  declared: readonly string[],
  listener: ResponseListener,
): InterceptedResponse {
  if ('raw' in response) sendCookiesToHeader(response);
  const before: OutgoingHttpHeaders = response.getHeaders();
  for (const name of declared) delete before[name];
  for (const name in before) {
    const value = before[name];
    // A copy, since both platforms add a cookie to the list that is there.
    if (Array.isArray(value)) before[name] = [...value];
  }
  const recorder = new ResponseRecorder(maxResponseBytes, before, listener);
  if (!('raw' in response)) {
    return ambient
      ? new BufferedNodeResponse(response, recorder)
      : new StreamedNodeResponse(response, recorder);
  }
  const { raw } = response;
  return new FastifyResponse(
    response,
    ambient
      ? new BufferedNodeResponse(raw, recorder, () => ({ ...before, ...raw.getHeaders() }))
      : new StreamedNodeResponse(raw, recorder),
  );
}

/** Sends these bytes as they are, past every serializer. */
export function send(response: PlatformResponse, stored: StoredResponse): void {
  if (!('raw' in response)) return sendOnNode(response, stored);
  sendCookiesToHeader(response);
  sendOnFastify(response, stored);
}
