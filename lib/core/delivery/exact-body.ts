import { parseExactJson } from '../../protocol/exact-json.js';
import type { HeaderFields } from './header-fields.js';

export interface RequestWithBody {
  headers?: HeaderFields;
  body?: unknown;
  /** Present where the app was created with `rawBody: true`. Some plugins keep it as text. */
  rawBody?: Buffer | string;
}

/** A view of the request. The app's own is left as it is. */
export function withBody<Request extends object>(request: Request, body: unknown): Request {
  return Object.create(request, { body: { value: body } }) as Request;
}

/** The JSON body with its large integers as bigints. `undefined` if it has none, or its text is gone. */
export function exactBodyOf({ rawBody, headers, body }: RequestWithBody): unknown {
  if (!rawBody || ArrayBuffer.isView(body) || typeof body === 'string') return undefined;
  if (!/^[^;]*[/+]json\s*(?:;|$)/i.test(String(headers?.['content-type']))) return undefined;
  return parseExactJson(rawBody.toString().replace(/^\uFEFF/, ''));
}
