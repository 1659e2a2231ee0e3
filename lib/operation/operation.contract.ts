import { isDeepStrictEqual } from 'node:util';
import type { Operation } from './operation.js';
import type { OperationContract } from '../protocol/contract.js';

/** What an operation promises, worked out from the options that it really runs with. */
export function contractOf(operation: Operation): OperationContract {
  const { ledger } = operation;
  const external = ledger?.external;
  return {
    scope: ['account', 'operation'],
    keyRequired: operation.required,
    window: { startsAt: 'commit', duration: operation.window },
    fingerprint: fingerprintParts(operation),
    recordedErrors: recordedErrors(operation),
    concurrent: { status: 409, code: 'idempotency_key_in_progress' },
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
  const terms = ({ window, ledger }: Operation): unknown[] => [
    window,
    ledger?.afterWindow,
    ledger?.retention,
    ledger?.external?.authority,
    ledger?.external?.window,
  ];
  if (!known || isDeepStrictEqual(terms(operation), terms(known))) return;
  throw new Error(
    `${owner} declares "${operation.name}" with another window or ledger than an earlier method or ` +
      `job does, so its keys would have two contracts. Give both the same options, or rename one.`,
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

function recordedErrors({ record, recordsThrown }: Operation): [number, number][] {
  const ranges: [number, number][] = [];
  for (let status = 400; recordsThrown && status < 600; status++) {
    if (!record(status)) continue;
    const last = ranges.at(-1);
    if (last?.[1] === status - 1) last[1] = status;
    else ranges.push([status, status]);
  }
  return ranges;
}
