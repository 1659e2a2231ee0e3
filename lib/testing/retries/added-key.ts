import type { ExecutionContext } from '@nestjs/common';
import { randomBytes, randomUUID } from 'node:crypto';
import { optionalAccountOf } from '../../core/delivery/account.js';
import { headerOf } from '../../core/delivery/header-fields.js';
import type { Operation } from '../../core/operation/operation.js';
import { requestForOptions, type HttpRequest } from '../../core/transports/http/request-content.js';
import { isKey } from '../../protocol/key.js';

/** A key for a request that has none, unless a key would change the answer that its test expects. */
export async function keyFor(
  operation: Operation,
  context: ExecutionContext,
): Promise<{ key?: string; lacksAccount?: boolean }> {
  const request = context.getArgByIndex<HttpRequest>(0);
  const hasKey = headerOf(request.headers, operation.header) !== undefined;
  if (hasKey || operation.key || operation.required) return {};

  try {
    const view = requestForOptions(request, undefined);
    const account = await optionalAccountOf(operation, view, context);
    if (account === undefined && !operation.forGuests) return { lacksAccount: true };
  } catch {
    // Such as `request.user.id`, with no user.
    return { lacksAccount: true };
  }
  const candidates = [randomUUID(), randomBytes(16).toString('hex')];
  return { key: candidates.find((each) => isKey(each, operation.keyPattern)) };
}
