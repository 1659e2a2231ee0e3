import type { IncomingMessage } from 'node:http';
import { Stream } from 'node:stream';
import type { Operation } from '../../../operation/operation.js';
import { hashOf, isForm, parseForm } from './form.js';
import { parsedForm } from './parsed-form.js';
import type { HttpRequest, Upload } from '../request-content.js';
import type { PreloadedBody } from '../node/preload-body.js';

/** Whether there is a body, and it is all still in the request's stream. */
export function isUnread(request: IncomingMessage): boolean {
  const { headers, httpVersionMajor, method } = request;
  const length = headers['content-length'];
  // HTTP/2 frames a body of unknown length without any header.
  const mayBeChunked =
    'transfer-encoding' in headers ||
    (httpVersionMajor > 1 && !['GET', 'HEAD'].includes(method ?? ''));
  const hasBody = length === undefined ? mayBeChunked : Number(length) > 0;
  return hasBody && !request.readableDidRead && !request.readableEnded && !request.readableFlowing;
}

export async function preloadedUpload(
  { headers }: HttpRequest,
  body: PreloadedBody,
): Promise<Upload> {
  return isForm(headers)
    ? { form: await parseForm(body.open(), headers) }
    : { bytes: await hashOf(body.open()) };
}

/** For a body that was read before its route. It throws if the content is no longer there to hash. */
export function parsedUpload(
  request: HttpRequest,
  raw: IncomingMessage,
  operation: Operation,
): Upload | Promise<Upload> {
  if (!raw.readableDidRead && !raw.readableFlowing) return {};
  if (isForm(request.headers)) return formUpload(request, operation);

  const body = request.body ?? request.rawBody;
  const isLost = body instanceof Stream || (body === undefined && request.body !== null);
  if (!isLost || operation.fingerprint) return {};
  throw new Error(
    `A body sent to "${operation.name}" was read before its route and is not in request.body, so ` +
      `it cannot be told from another body and was not run. Leave it to the handler, put it in ` +
      `request.body, or select it with the "fingerprint" option.`,
  );
}

async function formUpload(request: HttpRequest, operation: Operation): Promise<Upload> {
  const form = await parsedForm(request);
  if (form) return { form };
  throw new Error(
    `An upload to "${operation.name}" was read before its route and its files were not kept, so ` +
      `it cannot be told from another upload and was not run. Read it in an interceptor, such as ` +
      `FileInterceptor, or in the handler.`,
  );
}
