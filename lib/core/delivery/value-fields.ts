import type { ExecutionContext } from '@nestjs/common';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import { digestOf } from './digests.js';
import type { HeaderFields } from './header-fields.js';
import { ledgerFields } from './ledger-fields.js';
import { originPartsOf } from './origin-parts.js';

/** The rest of a delivery whose whole content is one value: a payload, or a mutation's arguments. */
export function valueFields(
  operation: Operation,
  request: unknown,
  value: unknown,
  headers: HeaderFields,
  context: ExecutionContext,
): Omit<Delivery, 'account' | 'key'> {
  const body = operation.fingerprint ? operation.fingerprint(request) : value;
  const origin = { parts: originPartsOf(operation, request, headers, context) };
  return { operation, origin, ...digestOf({ body }), ...ledgerFields(operation, request, headers) };
}
