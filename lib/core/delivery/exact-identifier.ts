import { MAX_DEPTH } from '../../protocol/fingerprint.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { Operation } from '../operation/operation.js';
import { exactBodyOf, withBody, type RequestWithBody } from './exact-body.js';

const PROBLEMS = {
  key: 'invalid_idempotency_key',
  'business id': 'idempotency_business_id_invalid',
} as const;

/**
 * Calls the app's function for a key or a business id. JSON rounds an integer past 2^53, so two
 * events can arrive with one id. To see whether the result was made from such a number, the
 * function is called again with those numbers changed.
 */
export function readExactly(
  { handlerKind }: Operation,
  request: unknown,
  what: keyof typeof PROBLEMS,
  read: (request: unknown) => unknown,
): unknown {
  const value = read(request);
  const http = handlerKind === 'payload' ? undefined : (request as RequestWithBody);
  const body = http ? http.body : request;
  const changed = withRoundedNumbersChanged(body, 0);
  if (changed === body || read(http ? withBody(http, changed) : changed) === value) return value;

  // A mutation's body is its arguments, which the text of the request does not spell.
  const exactBody = http && handlerKind === 'route' ? exactBodyOf(http) : undefined;
  const exact = http && exactBody !== undefined ? tryToRead(read, withBody(http, exactBody)) : null;
  if (exact !== null && typeof exact !== 'number') return exact;
  throw new IdempotencyError(
    PROBLEMS[what],
    `The ${what} comes from a number of 2^53 or more, which JSON has rounded, so it could be ` +
      `another's too. Send that number as a string.` +
      (handlerKind === 'route'
        ? ' An app that is created with "rawBody: true" reads it exactly.'
        : ''),
  );
}

/** The function may not expect a bigint. */
function tryToRead(read: (request: unknown) => unknown, request: unknown): unknown {
  try {
    return read(request) ?? null;
  } catch {
    return null;
  }
}

/** Gives `value` itself if it holds no such number. */
function withRoundedNumbersChanged(value: unknown, depth: number): unknown {
  if (typeof value === 'number') {
    const isRounded = Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isRounded ? Math.sign(value) * Number.MAX_SAFE_INTEGER : value;
  }
  if (!isParsedJson(value) || depth > MAX_DEPTH) return value;

  let copy: Record<string, unknown> | undefined;
  for (const name of Object.keys(value)) {
    const member = withRoundedNumbersChanged(value[name], depth + 1);
    if (Object.is(member, value[name])) continue;
    copy ??= (Array.isArray(value) ? value.slice() : { ...value }) as Record<string, unknown>;
    copy[name] = member;
  }
  return copy ?? value;
}

function isParsedJson(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
}
