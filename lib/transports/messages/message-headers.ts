import type { HeaderFields } from '../../execution/delivery-fields.js';
import { hasMethod } from '../has-method.js';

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
  // The context of a gRPC call is its `Metadata`, whose `getMap` drops a repeated value.
  if (hasMethod(rpcContext, 'getMap') && hasMethod(rpcContext, 'toJSON')) {
    return rpcContext.toJSON() as object;
  }
  const message = hasMethod(rpcContext, 'getMessage') && (rpcContext.getMessage() as BrokerMessage);
  if (message && message.properties) return message.properties.headers;
  const metadata = hasMethod(rpcContext, 'getMetadata') && (rpcContext.getMetadata() as object);
  return { ...(message && message.headers), ...metadata };
}

/** Every object would become "[object Object]", so it becomes empty text, which is not a valid key. */
function textOf(value: unknown): string {
  return typeof value === 'object' && !Buffer.isBuffer(value) ? '' : String(value);
}
