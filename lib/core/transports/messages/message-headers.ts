import type { HeaderFields } from '../../delivery/header-fields.js';
import { hasMethod } from '../has-method.js';
import { isGrpcMetadata } from './grpc-errors.js';

/** Kafka's has `headers`, and RabbitMQ's has them in `properties`. */
interface BrokerMessage {
  headers?: object;
  properties?: { headers?: object };
}

/** A message's headers as text, under their names in lower case. */
export function headersOf(rpcContext: unknown): HeaderFields {
  const entries = Object.entries(givenHeaders(rpcContext) ?? {});
  return Object.fromEntries(
    entries
      .filter(([, value]) => value != null)
      .map(([name, value]) => [name.toLowerCase(), [value].flat().map(textOf)]),
  );
}

function givenHeaders(rpcContext: unknown): object | undefined {
  // Not `getMap`, which drops a repeated value.
  if (isGrpcMetadata(rpcContext)) return rpcContext.toJSON();
  const message = hasMethod(rpcContext, 'getMessage') && (rpcContext.getMessage() as BrokerMessage);
  if (message && message.properties) return message.properties.headers;
  const metadata = hasMethod(rpcContext, 'getMetadata') && (rpcContext.getMetadata() as object);
  return { ...(message && message.headers), ...metadata };
}

/** Every object would become "[object Object]", so it becomes empty text, which is not a valid key. */
function textOf(value: unknown): string {
  return typeof value === 'object' && !Buffer.isBuffer(value) ? '' : String(value);
}
