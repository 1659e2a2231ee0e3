import type { SqlValue } from '../sql.js';

/** No result formats, and then an Execute message for all rows of the unnamed portal. */
const ENDING = Buffer.from([0, 0, 0x45, 0, 0, 0, 9, 0, 0, 0, 0, 0]);
const EXECUTE_BYTES = ENDING.length - 2;

/** The protocol's Bind and Execute messages, with text parameters, in one buffer and so one write. */
export function bindAndExecute(name: string, values: readonly SqlValue[]): Buffer {
  const texts = values.map((value) => (value === null ? null : String(value)));
  let size = 11 + name.length + ENDING.length;
  for (const text of texts) size += 4 + (text === null ? 0 : Buffer.byteLength(text));

  const bytes = Buffer.allocUnsafe(size);
  bytes[0] = 0x42;
  let at = bytes.writeInt32BE(size - EXECUTE_BYTES - 1, 1);
  // The unnamed portal, the statement's name, and no parameter formats.
  at += bytes.write(`\0${name}\0\0\0`, at, 'latin1');
  at = bytes.writeUInt16BE(texts.length, at);
  for (const text of texts) {
    const length = text === null ? -1 : bytes.write(text, at + 4);
    at = bytes.writeInt32BE(length, at) + Math.max(length, 0);
  }
  ENDING.copy(bytes, at);
  return bytes;
}
