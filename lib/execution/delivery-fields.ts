import { Logger, type ExecutionContext } from '@nestjs/common';
import { IdempotencyError } from '../idempotency.error.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import { originOf } from '../operation/origin.js';
import { digestContent, MAX_DEPTH, TooDeepError, type Content } from '../protocol/fingerprint.js';
import { HEADERS } from '../protocol/headers.js';
import { parseHttpDate } from '../protocol/http-date.js';
import { ANONYMOUS } from '../protocol/identity.js';
import { MIN_ANONYMOUS_KEY_LENGTH, parseKey, syntaxOf } from '../protocol/key.js';
import { isIdentifier, textOf } from '../operation/identifier.js';

export type HeaderFields = Readonly<Record<string, string | string[] | undefined>>;

function header(headers: HeaderFields, name: string): string | undefined {
  const value = headers[name.toLowerCase()];
  return Array.isArray(value) ? value.join(', ') : value;
}

/** The key from the operation's `key` option, or else the header. `undefined` if it is optional. */
export function keyOf(
  operation: Operation,
  request: unknown,
  context: ExecutionContext,
  headers: HeaderFields,
): string | undefined {
  const key = operation.key
    ? checkedKey(operation.key(request, context))
    : headerKey(operation, headers);
  if (key === undefined && operation.required) {
    const where = operation.key ? 'a key in the request' : `the ${operation.header} header`;
    throw new IdempotencyError('idempotency_key_required', `This operation needs ${where}.`);
  }
  if (operation.account === 'anonymous' && key && key.length < MIN_ANONYMOUS_KEY_LENGTH) {
    throw new IdempotencyError(
      'invalid_idempotency_key',
      `This operation has no accounts, so a key that others can guess or repeat would be theirs ` +
        `too. Send a random one of at least ${MIN_ANONYMOUS_KEY_LENGTH} characters, such as a UUID.`,
    );
  }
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

function headerKey(operation: Operation, headers: HeaderFields): string | undefined {
  const value = header(headers, operation.header);
  if (value === undefined) return undefined;
  const key = parseKey(value, operation.keyPattern);
  if (key !== undefined) return key;
  throw new IdempotencyError(
    'invalid_idempotency_key',
    `The ${operation.header} header must appear once, and hold ${syntaxOf(operation.keyPattern)}.`,
  );
}

export function accountOf(
  { account = userId }: Pick<Operation, 'account'>,
  request: unknown,
  context: ExecutionContext,
): string | Promise<string> {
  if (account === 'anonymous') return ANONYMOUS;
  const found = account(request, context);
  return typeof found === 'object'
    ? Promise.resolve(found).then(checkedAccount)
    : checkedAccount(found);
}

export async function optionalAccountOf(
  { account = userId }: Operation,
  request: unknown,
  context: ExecutionContext,
): Promise<string | undefined> {
  return account === 'anonymous' ? ANONYMOUS : accountIn(await account(request, context));
}

export function checkedAccount(value: unknown): string {
  const account = accountIn(value);
  if (account !== undefined) return account;
  throw new IdempotencyError(
    'idempotency_account_required',
    'A key belongs to an account, and this request has none. Authenticate and send it again.',
  );
}

function accountIn(value: unknown): string | undefined {
  return value === undefined || value === null || value === ''
    ? undefined
    : textOf(value, 'The account');
}

function userId(request?: { user?: { id?: string; sub?: string } }): string | undefined {
  const id = request?.user?.id ?? request?.user?.sub;
  if (request?.user && id === undefined) {
    // The caller has authenticated already, so only the app's developer can fix this.
    new Logger('Idempotency').warn(
      `request.user has neither "id" nor "sub", so it has no account. Give IdempotencyModule an ` +
        `"account" option, such as (request) => request.user.userId.`,
    );
  }
  return id;
}

export function digestOf(content: Content): Pick<Delivery, 'digest' | 'inputError'> {
  try {
    let inputError: TypeError | undefined;
    const digest = digestContent(content, (value) => (inputError ??= hiddenStateError(value)));
    return { digest, inputError };
  } catch (error) {
    if (!(error instanceof TooDeepError)) throw error;
    throw new IdempotencyError(
      'idempotency_body_too_deep',
      `The body is nested more than ${MAX_DEPTH} levels deep.`,
    );
  }
}

function hiddenStateError(value: object | symbol): TypeError {
  return new TypeError(
    `The input holds a ${value.constructor.name}, whose state is not all in its properties, so a ` +
      `retry could not be told from another input. It was not run. Pass plain data, or give the ` +
      `class a toJSON().`,
  );
}

/** The rest of a delivery whose whole content is one value: a payload, or a mutation's arguments. */
export function valueFields(
  operation: Operation,
  request: unknown,
  value: unknown,
  headers: HeaderFields,
): Omit<Delivery, 'account' | 'key'> {
  const body = operation.fingerprint ? operation.fingerprint(request) : value;
  const origin = originOf(operation, []);
  return { operation, origin, ...digestOf({ body }), ...ledgerFields(operation, request, headers) };
}

/** What the ledger reads from a request. Without a ledger, none of it is looked at. */
export function ledgerFields(
  { ledger }: Operation,
  request: unknown,
  headers: HeaderFields,
): Pick<Delivery, 'businessId' | 'describe' | 'intent' | 'firstSent'> {
  if (!ledger) return {};
  return {
    businessId: checkedBusinessId(ledger.id?.(request)),
    describe: () => ledger.describe?.(request),
    intent: header(headers, HEADERS.intent)?.replace(/^"(.*)"$/, '$1'),
    firstSent: firstSentOf(header(headers, HEADERS.firstSent)),
  };
}

export function checkedBusinessId(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (isIdentifier(value)) return String(value);
  throw new IdempotencyError(
    'idempotency_business_id_invalid',
    'The business id must be text of 1 to 255 printable characters, or a whole number below 2^53.',
  );
}

function firstSentOf(value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  const time = parseHttpDate(value);
  if (time !== undefined) return time;
  throw new IdempotencyError(
    'idempotency_first_sent_invalid',
    `The ${HEADERS.firstSent} header must appear once, and hold an HTTP date such as ` +
      `"Sun, 06 Nov 1994 08:49:37 GMT".`,
  );
}
