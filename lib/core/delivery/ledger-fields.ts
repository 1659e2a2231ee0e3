import { HEADERS } from '../../protocol/headers.js';
import { parseHttpDate } from '../../protocol/http-date.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { Delivery } from '../operation/delivery.js';
import { isIdentifier } from '../operation/identifier.js';
import type { Operation } from '../operation/operation.js';
import { readExactly } from './exact-identifier.js';
import { headerOf, type HeaderFields } from './header-fields.js';

/** What the ledger reads from a request. Without a ledger, none of it is looked at. */
export function ledgerFields(
  operation: Operation,
  request: unknown,
  headers: HeaderFields,
): Pick<Delivery, 'businessId' | 'describe' | 'intent' | 'firstSent'> {
  const { ledger } = operation;
  if (!ledger) return {};
  return {
    businessId: businessIdOf(operation, request),
    describe: () => ledger.describe?.(request),
    intent: headerOf(headers, HEADERS.intent)?.replace(/^"(.*)"$/, '$1'),
    firstSent: firstSentOf(headerOf(headers, HEADERS.firstSent)),
  };
}

export function businessIdOf(operation: Operation, request: unknown): string | undefined {
  const read = operation.ledger?.id;
  const value = read && readExactly(operation, request, 'business id', read);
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
