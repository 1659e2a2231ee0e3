import { types } from 'node:util';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { hasHiddenState } from '../../protocol/hidden-state.js';
import { detached } from '../dialects/detached.js';
import type { HeldCall, Publisher } from './publisher.js';

interface ClientProxy {
  connect(): Promise<unknown>;
}

type Emit = (pattern: unknown, data: unknown) => Observable<unknown>;

export const clientProxy: Publisher<ClientProxy> = {
  signature: ['emit', 'send', 'connect', 'dispatchEvent'],
  methods: { emit: holdEvent, emitBatch: holdEvent },
};

/** The Observable ends once the client is connected: a handler that waited for more would never commit. */
function holdEvent(client: ClientProxy, emit: Emit, pattern: unknown, data: unknown): HeldCall {
  const target = `pattern ${JSON.stringify(pattern)}`;
  // Nest refuses these without sending anything, and the handler must hear of it.
  if (pattern == null || data == null) {
    return { target, result: emit(pattern, data), send: () => Promise.resolve() };
  }
  const event = copyOf(data, new Map());
  const connected = detached(async () => void (await client.connect()));
  // Like Nest's own Observable, it may have no subscriber.
  connected.catch(() => undefined);
  return {
    target,
    result: from(connected),
    send: async () => {
      await connected;
      await lastValueFrom(emit(pattern, event), { defaultValue: undefined });
    },
  };
}

/**
 * The handler may change its entities before the commit. Classes are kept, since serializers know
 * an `RmqRecord` and its kin by them.
 */
function copyOf(value: unknown, copies: Map<object, unknown>): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (types.isDate(value)) return new Date(value);
  if (copies.has(value)) return copies.get(value);
  if (!Array.isArray(value) && hasHiddenState(value)) return value;

  const copy = Array.isArray(value)
    ? []
    : (Object.create(Object.getPrototypeOf(value) as object | null) as object);
  copies.set(value, copy);
  for (const [name, property] of Object.entries(Object.getOwnPropertyDescriptors(value))) {
    if ('value' in property) property.value = copyOf(property.value, copies);
    Object.defineProperty(copy, name, property);
  }
  return copy;
}
