import type { IdempotencyError } from '../../idempotency.error.js';
import { hasMethod } from '../has-method.js';

/** The context of a gRPC call. An app may not have `@grpc/grpc-js`, so its class is taken from this. */
export interface GrpcMetadata {
  add(name: string, value: string | Buffer): void;
  toJSON(): Entries;
}

type Entries = Record<string, (string | Buffer)[]>;

const INVALID_ARGUMENT = 3;
const ALREADY_EXISTS = 6;
const FAILED_PRECONDITION = 9;
const ABORTED = 10;
const INTERNAL = 13;
const UNAVAILABLE = 14;

export function isGrpcMetadata(value: unknown): value is GrpcMetadata {
  return hasMethod(value, 'getMap') && hasMethod(value, 'toJSON');
}

/** gRPC's own `code` is a number, so the problem's goes in a trailer, and in the text for a reader. */
export function grpcErrorFor(error: IdempotencyError, sample: GrpcMetadata): object {
  const { code, message, operationStatus } = error;
  const metadata = metadataOf(sample, {
    'idempotency-code': [code],
    'idempotency-status-bin': operationStatus ? [Buffer.from(JSON.stringify(operationStatus))] : [],
  });
  return { code: grpcStatusOf(error), message: `${code}: ${message}`, metadata };
}

/** A recorded `RpcException` has its metadata as plain data, which grpc-js cannot send. */
export function restoreGrpcMetadata(error: unknown, sample: GrpcMetadata): void {
  if (!hasMethod(error, 'getError')) return;
  const payload = error.getError() as { metadata?: unknown } | undefined;
  if (payload?.metadata && !isGrpcMetadata(payload.metadata)) {
    payload.metadata = metadataOf(sample, payload.metadata as Entries);
  }
}

function grpcStatusOf(error: IdempotencyError): number {
  const status = error.getStatus();
  if (error.code === 'idempotency_operation_exists') return ALREADY_EXISTS;
  if (status === 400) return INVALID_ARGUMENT;
  if (status === 409) return ABORTED;
  if (status === 503) return UNAVAILABLE;
  return status < 500 ? FAILED_PRECONDITION : INTERNAL;
}

function metadataOf(sample: GrpcMetadata, entries: Entries): GrpcMetadata {
  const metadata = new (sample.constructor as new () => GrpcMetadata)();
  for (const [name, values] of Object.entries(entries)) {
    for (const value of [values].flat()) metadata.add(name, value);
  }
  return metadata;
}
