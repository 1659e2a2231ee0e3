import type { Keyring } from '../keys/keyring.js';

const MAX_PAYLOAD_BYTES = 256 * 1024;

/**
 * Effects outlive a release, so this shape is fixed for good. It stores text, since MySQL would
 * reorder the payload's members and a provider may compare the bytes.
 */
interface PayloadColumn {
  json: string;
}

export function sealPayload(keyring: Keyring, name: string, key: string, payload: unknown): object {
  const json = JSON.stringify(payload) ?? 'null';
  if (Buffer.byteLength(json) > MAX_PAYLOAD_BYTES) {
    throw new RangeError(
      `The payload of effect "${name}" is larger than ${MAX_PAYLOAD_BYTES} bytes as JSON, so it ` +
        `was not enqueued. Store the data in a table of your own, and enqueue its id.`,
    );
  }
  return keyring.seal<PayloadColumn>({ json }, key);
}

/** `undefined` if it cannot be decrypted. */
export function openPayload(keyring: Keyring, key: string, stored: object | null): unknown {
  const column = stored && keyring.open<PayloadColumn>(stored, key);
  return column ? JSON.parse(column.json) : undefined;
}
