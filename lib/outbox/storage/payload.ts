import { types } from 'node:util';
import type { Keyring } from '../../core/keys/keyring.js';
import { hasHiddenState } from '../../protocol/hidden-state.js';
import type { StoredTrace } from '../worker/effect-traces.js';

const MAX_PAYLOAD_BYTES = 256 * 1024;

/**
 * Effects outlive a release, so this shape is fixed for good. It stores text, since MySQL would
 * reorder the payload's members and a provider may compare the bytes.
 */
interface PayloadColumn {
  json: string;
  trace?: StoredTrace;
}

export interface Contents {
  readonly payload: unknown;
  readonly trace?: StoredTrace;
}

/** Refuses what JSON would lose, and what is too large. */
export function payloadAsJson(name: string, payload: unknown): string {
  function refuseLoss(this: Record<string, unknown>, member: string, value: unknown): unknown {
    const lost = lossIn(value, this[member]);
    if (!lost) return value;
    throw new TypeError(
      `The payload of effect "${name}" holds ${lost}, which JSON cannot carry, so it was not ` +
        `enqueued. Pass plain objects, arrays, strings and numbers, or give the class a toJSON().`,
    );
  }
  const json = JSON.stringify(payload, refuseLoss) ?? 'null';
  if (Buffer.byteLength(json) > MAX_PAYLOAD_BYTES) {
    throw new RangeError(
      `The payload of effect "${name}" is larger than ${MAX_PAYLOAD_BYTES} bytes as JSON, so it ` +
        `was not enqueued. Store the data in a table of your own, and enqueue its id.`,
    );
  }
  return json;
}

export function sealPayload(keyring: Keyring, key: string, column: PayloadColumn): object {
  return keyring.seal(column, key);
}

/** `undefined` if it cannot be decrypted. */
export function openPayload(
  keyring: Keyring,
  key: string,
  stored: object | null,
): Contents | undefined {
  const column = stored && keyring.open<PayloadColumn>(stored, key);
  return column ? { payload: JSON.parse(column.json), trace: column.trace } : undefined;
}

/** Names what JSON would drop or turn into something else. `value` is `given` after its `toJSON()`. */
function lossIn(value: unknown, given: unknown): string | undefined {
  if (['function', 'symbol', 'bigint'].includes(typeof value)) return `a ${typeof value}`;
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (value === null && types.isDate(given)) return 'an invalid Date';
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
  return hasHiddenState(value) ? `an instance of ${value.constructor.name}` : undefined;
}
