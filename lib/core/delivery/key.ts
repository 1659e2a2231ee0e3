import type { ExecutionContext } from '@nestjs/common';
import { MIN_ANONYMOUS_KEY_LENGTH, parseKey, syntaxOf } from '../../protocol/key.js';
import { IdempotencyError } from '../idempotency.error.js';
import { isIdentifier } from '../operation/identifier.js';
import type { Operation } from '../operation/operation.js';
import { readExactly } from './exact-identifier.js';
import { headerOf, type HeaderFields } from './header-fields.js';

/** The key from the operation's `key` option, or else the header. `undefined` if it is optional. */
export function keyOf(
  operation: Operation,
  request: unknown,
  context: ExecutionContext,
  headers: HeaderFields,
): string | undefined {
  const read = operation.key;
  const key = read
    ? checkedKey(readExactly(operation, request, 'key', (each) => read(each, context)))
    : headerKey(operation, headers);
  if (key === undefined && operation.required) {
    const where = read ? 'a key in the request' : `the ${operation.header} header`;
    throw new IdempotencyError('idempotency_key_required', `This operation needs ${where}.`);
  }
  if (key !== undefined && operation.account === 'anonymous') assertFitsGuest(key);
  return key;
}

/** A key that did not come from the header, such as an event id, may contain any printable text. */
export function checkedKey(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (isIdentifier(value)) return String(value);
  throw new IdempotencyError(
    'invalid_idempotency_key',
    'The key must be text of 1 to 255 printable characters, or a whole number below 2^53.',
  );
}

export function assertFitsGuest(key: string): void {
  if (key.length >= MIN_ANONYMOUS_KEY_LENGTH) return;
  throw new IdempotencyError(
    'invalid_idempotency_key',
    `This request has no account, so a key that others can guess or repeat would be theirs ` +
      `too. Send a random one of at least ${MIN_ANONYMOUS_KEY_LENGTH} characters, such as a UUID.`,
  );
}

function headerKey(operation: Operation, headers: HeaderFields): string | undefined {
  const value = headerOf(headers, operation.header);
  if (value === undefined) return undefined;
  const key = parseKey(value, operation.keyPattern);
  if (key !== undefined) return key;
  throw new IdempotencyError(
    'invalid_idempotency_key',
    `The ${operation.header} header must appear once, and hold ${syntaxOf(operation.keyPattern)}.`,
  );
}
