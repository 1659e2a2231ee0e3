import { isDeepStrictEqual } from 'node:util';
import type { Operation } from './operation.js';
import type { OperationContract } from '../../protocol/contract.js';
import { HEADERS } from '../../protocol/headers.js';
import { KEY_PATTERN } from '../../protocol/key.js';

/** What an operation promises, worked out from the options that it really runs with. */
export function contractOf(operation: Operation): OperationContract {
  const { ledger, header, keyPattern, wait } = operation;
  const { source, flags } = keyPattern;
  const external = ledger?.external;
  return {
    scope: operation.account === 'anonymous' ? ['operation'] : ['account', 'operation'],
    ...(operation.forGuests && { acceptsGuests: true }),
    keyRequired: operation.required,
    ...(header !== HEADERS.key && { header }),
    ...(keyPattern !== KEY_PATTERN && { keyPattern: { source, flags } }),
    window: { startsAt: 'commit', duration: operation.window },
    fingerprint: fingerprintParts(operation),
    recordedErrors: recordedErrors(operation),
    ambient: operation.ambient,
    spentKey: {
      recordedErrors: [[400, 599]],
      unanswered: { status: 500, code: 'idempotency_interrupted' },
    },
    concurrent: { status: 409, code: 'idempotency_key_in_progress', ...(wait > 0 && { wait }) },
    afterWindow: ledger?.afterWindow ?? 'execute',
    retention: ledger?.retention ?? null,
    businessId: ledger?.id !== undefined,
    external: external ? { authority: external.authority, window: external.window } : null,
  };
}

/** Two versions of a route may share an operation, and with it their keys and their contract. */
export function assertConsistent(
  operation: Operation,
  known: Operation | undefined,
  owner: string,
): void {
  if (known?.name !== operation.name) return;
  // A caller sends the header that the contract names, and a route that reads another sees no key.
  const areRequests = operation.handlerKind !== 'payload' && known.handlerKind !== 'payload';
  const terms = ({ window, ledger, account, header }: Operation): unknown[] => [
    account === 'anonymous',
    areRequests && header.toLowerCase(),
    window,
    ledger?.afterWindow,
    ledger?.retention,
    ledger?.external?.authority,
    ledger?.external?.window,
  ];
  if (isDeepStrictEqual(terms(operation), terms(known))) return;
  throw new Error(
    `${owner} declares "${operation.name}" with another window or ledger than an earlier method or ` +
      `job does, or another header or kind of account, so its keys would have two contracts. Give ` +
      `both the same options, or rename one.`,
  );
}

function fingerprintParts({
  handlerKind,
  fingerprint,
}: Operation): OperationContract['fingerprint'] {
  if (handlerKind !== 'route') return [fingerprint ? 'selection' : 'body'];
  return fingerprint
    ? ['method', 'params', 'selection', 'files']
    : ['method', 'params', 'query', 'body', 'files'];
}

function recordedErrors({ record }: Operation): [number, number][] {
  const ranges: [number, number][] = [];
  for (let status = 400; status < 600; status++) {
    if (!record(status)) continue;
    const last = ranges.at(-1);
    if (last?.[1] === status - 1) last[1] = status;
    else ranges.push([status, status]);
  }
  return ranges;
}
