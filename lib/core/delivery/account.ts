import { Logger, type ExecutionContext } from '@nestjs/common';
import { ANONYMOUS } from '../../protocol/identity.js';
import { IdempotencyError } from '../idempotency.error.js';
import { textOf } from '../operation/identifier.js';
import type { Operation } from '../operation/operation.js';

/** The fields of `request.user` that hold the default account. The first that is set counts. */
const ID_FIELDS = ['id', 'sub', 'userId', 'uid', '_id'];

/** The operations whose developer has been told that `request.user` has no id. */
const warned = new WeakSet<object>();

type AccountTerms = Pick<Operation, 'account'>;

/** It throws if the request has none. It is synchronous where the app's function is. */
export function accountOf(
  terms: AccountTerms,
  request: unknown,
  context: ExecutionContext,
): string | Promise<string> {
  const found = optionalAccountOf(terms, request, context);
  return found instanceof Promise ? found.then(required) : required(found);
}

export function optionalAccountOf(
  terms: AccountTerms,
  request: unknown,
  context: ExecutionContext,
): string | undefined | Promise<string | undefined> {
  const { account } = terms;
  if (account === 'anonymous') return ANONYMOUS;
  const found = account ? account(request, context) : defaultAccountOf(terms, request);
  return typeof found === 'object' && found !== null
    ? Promise.resolve(found).then(accountIn)
    : accountIn(found);
}

export function checkedAccount(value: unknown): string {
  return required(accountIn(value));
}

/** On Fastify, Nest's middleware is given the raw request, and sets the user there. */
export function userOf(request: unknown): unknown {
  const { user, raw } = Object(request) as { user?: unknown; raw?: { user?: unknown } };
  return user ?? raw?.user;
}

export function userIdOf(user: unknown): unknown {
  for (const field of ID_FIELDS) {
    const id = (user as Record<string, unknown> | null | undefined)?.[field];
    if (id !== undefined && id !== null) return hexOfObjectId(id) ?? id;
  }
  return undefined;
}

/** The text of a MongoDB id. `undefined` for any other value. */
export function hexOfObjectId(value: unknown): string | undefined {
  return (value as { toHexString?: () => string }).toHexString?.();
}

function defaultAccountOf(terms: AccountTerms, request: unknown): unknown {
  const user = userOf(request);
  const id = userIdOf(user);
  if (user && id === undefined && !warned.has(terms)) {
    warned.add(terms);
    // The caller has authenticated already, so only the app's developer can fix this.
    new Logger('Idempotency').warn(
      `request.user has none of ${ID_FIELDS.join(', ')}, so it has no account. Give ` +
        `IdempotencyModule an "account" option, such as (request) => request.user.customerNumber.`,
    );
  }
  return id;
}

function accountIn(value: unknown): string | undefined {
  return value === undefined || value === null || value === ''
    ? undefined
    : textOf(value, 'The account');
}

function required(account: string | undefined): string {
  if (account !== undefined) return account;
  throw new IdempotencyError(
    'idempotency_account_required',
    'A key belongs to an account, and this request has none. Authenticate and send it again.',
  );
}
