import type { IncomingMessage } from 'node:http';
import { Stream } from 'node:stream';
import type { Operation } from '../../operation/operation.js';
import { exactBodyOf, withBody } from '../../delivery/exact-body.js';
import type { Content, HashedBytes } from '../../../protocol/fingerprint.js';
import type { Form } from './uploads/form.js';

/** The part of a request's body that is not in `request.body`. */
export interface Upload {
  form?: Form;
  /** A body of another type, which no parser has read. */
  bytes?: HashedBytes;
}

/** What Express's and Fastify's requests have in common. */
export interface HttpRequest extends Pick<IncomingMessage, 'headers' | 'method'> {
  params?: unknown;
  query?: unknown;
  body?: unknown;
  /** The parameters of a controller's `host`. */
  hosts?: Record<string, string | undefined>;
  /** Before version 5, Fastify leaves the port in it. */
  hostname?: string;
  /** The route that matched, on Express and on Fastify. */
  route?: { path: string };
  routeOptions?: { url?: string };
  /** Present where the app was created with `rawBody: true`. Some plugins keep it as text. */
  rawBody?: Buffer | string;
}

export function contentOf(request: HttpRequest, operation: Operation, upload: Upload): Content {
  const { method, params, query } = request;
  const { form, bytes } = upload;
  const exact = exactBodyOf(request);
  if (operation.fingerprint) {
    const body = operation.fingerprint(exact === undefined ? request : withBody(request, exact));
    // The option cannot see an unparsed body, so that is always part of the fingerprint.
    return { method, params, body, files: bytes ? [bytes] : form?.files };
  }
  return {
    method,
    params,
    query,
    body: form?.fields ?? bytes ?? exact ?? parsedBody(request),
    files: form?.files,
  };
}

/** The request as the options' functions see it. The app's own is left as it is. */
export function requestForOptions(request: HttpRequest, formFields: unknown): HttpRequest {
  if (formFields) return withBody(request, formFields);
  // They run before any pipe, so `request.body.sku` would turn a forgotten body into a 500.
  return request.body === undefined && !request.rawBody?.length ? withBody(request, {}) : request;
}

function parsedBody({ body, rawBody }: HttpRequest): unknown {
  if (body !== undefined && !(body instanceof Stream)) return body;
  return rawBody?.length ? rawBody : undefined;
}
