import type { ExecutionContext } from '@nestjs/common';
import { ANONYMOUS } from '../../../protocol/identity.js';
import { scopeOfRoute } from '../../../protocol/route-scope.js';
import { accountOf, optionalAccountOf } from '../../delivery/account.js';
import { digestOf } from '../../delivery/digests.js';
import { exactBodyOf } from '../../delivery/exact-body.js';
import { assertFitsGuest, keyOf } from '../../delivery/key.js';
import { ledgerFields } from '../../delivery/ledger-fields.js';
import type { Delivery } from '../../operation/delivery.js';
import { isIdentifier } from '../../operation/identifier.js';
import type { Operation } from '../../operation/operation.js';
import type { HttpExchange } from './http-exchange.js';
import { contentOf, requestForOptions, type HttpRequest } from './request-content.js';
import { originOfRequest } from './request-origin.js';
import { isUnread, parsedUpload, preloadedUpload } from './uploads/upload.js';

/**
 * Resolves once the whole request is in, so that no transaction waits for a client. Gives `undefined`
 * if the request has no key. A guest's delivery has the operation's terms for guests.
 */
export async function receiveDelivery(
  declared: Operation,
  context: ExecutionContext,
  exchange: Pick<HttpExchange, 'request' | 'preloadBody'>,
): Promise<Delivery | undefined> {
  const request = context.getArgByIndex<HttpRequest>(0);
  const { headers } = request;
  // A bad header is refused before the upload. The `key` option may need a field of it.
  const headerKey = declared.key ? undefined : keyOf(declared, request, context, headers);
  const mayHaveKey = headerKey !== undefined || declared.key !== undefined;
  const mustWait = (mayHaveKey || declared.ambient) && isUnread(exchange.request);
  const preloaded = mustWait ? await exchange.preloadBody() : undefined;
  if (!mayHaveKey) return undefined;

  const reading = preloaded
    ? preloadedUpload(request, preloaded)
    : parsedUpload(request, exchange.request, declared);
  // An ordinary JSON request has nothing to wait for here, and each `await` has a cost.
  const upload = reading instanceof Promise ? await reading : reading;
  const view = requestForOptions(request, preloaded && upload.form?.fields);
  const key = headerKey ?? keyOf(declared, view, context, headers);
  if (key === undefined) return undefined;

  const { forGuests } = declared;
  const finding = (forGuests ? optionalAccountOf : accountOf)(declared, view, context);
  const found = finding instanceof Promise ? await finding : finding;
  if (found === undefined) assertFitsGuest(key);
  const operation = (found === undefined && forGuests) || declared;

  const ledger = ledgerFields(operation, view, headers);
  return {
    operation,
    account: found ?? ANONYMOUS,
    key,
    scope: scopeOfPath(operation, request),
    origin: originOfRequest(operation, view, context),
    rounded: roundedIdsOf(operation, view, context),
    ...digestOf(contentOf(view, operation, upload)),
    ...ledger,
  };
}

/** Of an unnamed route's paths, the one that was asked for. Its keys outlive the other paths. */
function scopeOfPath({ name, scopes }: Operation, request: HttpRequest): string | undefined {
  if (!name.startsWith(`${request.method} `)) return undefined;
  const scope = scopeOfRoute(
    `${request.method} ${request.route?.path ?? request.routeOptions?.url}`,
  );
  // Nest rewrites a bare wildcard for Express.
  return [scope, scope.replace('{*}', '*')].find((each) => scopes.includes(each));
}

function roundedIdsOf(
  { key, ledger }: Operation,
  request: HttpRequest,
  context: ExecutionContext,
): Delivery['rounded'] {
  if (!(key ?? ledger?.id) || exactBodyOf(request) === undefined) return undefined;
  const textOf = (id: unknown): string | undefined => (isIdentifier(id) ? String(id) : undefined);
  return { key: textOf(key?.(request, context)), businessId: textOf(ledger?.id?.(request)) };
}
