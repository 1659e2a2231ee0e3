import type { OutgoingHttpHeader, OutgoingHttpHeaders } from 'node:http';
import { HEADERS } from '../../../protocol/headers.js';
import type { StoredResponse } from '../../operation/delivery.js';

export interface Head {
  status: number;
  headers: OutgoingHttpHeaders;
}

const EXPOSED = 'access-control-expose-headers';

/** These describe the body, so they are always stored. */
const DESCRIBING =
  /^(?:content-(?:type|disposition|encoding|language|location|range)|location|etag|last-modified)$/;

/** These belong to one request or connection, so they are never stored. */
const PER_REQUEST =
  /^(?:set-cookie2|access-control-.*|content-length|date|connection|keep-alive|transfer-encoding|te|trailer|upgrade|proxy-.*)$/;

/**
 * The headers that a replay repeats: those that describe the body, and those set since `before`.
 * What middleware set earlier, it sets again for the retry.
 */
export function storedHeaders(
  headers: OutgoingHttpHeaders,
  before: OutgoingHttpHeaders,
): StoredResponse['headers'] {
  const hopByHop =
    headers.connection === undefined
      ? []
      : String(headers.connection)
          .toLowerCase()
          .split(/\s*,\s*/);
  const stored: Record<string, string | string[]> = {};
  for (const name in headers) {
    const value = headers[name];
    if (value === undefined || PER_REQUEST.test(name) || hopByHop.includes(name)) continue;
    if (name === 'set-cookie') {
      const earlier = cookiesIn(before);
      const added = cookiesIn(headers).filter((cookie) => !earlier.includes(cookie));
      if (added.length > 0) stored[name] = added;
    } else if (DESCRIBING.test(name) || String(value) !== String(before[name])) {
      stored[name] = Array.isArray(value) ? value.map(String) : String(value);
    }
  }
  return stored;
}

/** The headers for `response`, on a request whose middleware has set `before`. */
export function headersFor(
  response: StoredResponse,
  before: OutgoingHttpHeaders,
): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  for (const [name, value] of Object.entries(before)) {
    if (!DESCRIBING.test(name) && name !== 'content-length') headers[name] = value;
  }
  Object.assign(headers, response.headers);
  // Without it, a page on another origin would take a problem in the app's format for the app's own.
  if (response.headers[HEADERS.problem.toLowerCase()]) {
    headers[EXPOSED] = [before[EXPOSED] ?? [], HEADERS.problem].flat().join(', ');
  }
  // The handler's come last, as they did the first time, so that they win.
  if (response.headers['set-cookie']) {
    headers['set-cookie'] = [...cookiesIn(before), ...cookiesIn(response.headers)];
  }
  return headers;
}

export function cookiesIn(headers: { 'set-cookie'?: OutgoingHttpHeader }): string[] {
  return [headers['set-cookie'] ?? []].flat().map(String);
}
