import type { SqlValue } from '../sql.js';

const NOT_ASCII = /[^\0-\x7f]/;
const NULL = int32(-1);
/** For all rows of the unnamed portal. */
const EXECUTE = `E${int32(9)}\0${int32(0)}`;

/**
 * The protocol's Bind and Execute messages, with text parameters. Each character stands for a byte,
 * since filling a buffer takes several native calls for each parameter.
 */
export function bindAndExecute(name: string, values: readonly SqlValue[]): string {
  // The unnamed portal, the statement's name, no parameter formats, and the number of parameters.
  let body = `\0${name}\0\0\0${String.fromCharCode(values.length >> 8, values.length & 255)}`;
  for (const value of values) body += value === null ? NULL : parameter(String(value));
  // The length counts itself, and the two bytes that ask for no result formats.
  return `B${int32(body.length + 6)}${body}\0\0${EXECUTE}`;
}

function parameter(text: string): string {
  const bytes = NOT_ASCII.test(text) ? Buffer.from(text).toString('latin1') : text;
  return int32(bytes.length) + bytes;
}

function int32(value: number): string {
  return String.fromCharCode(value >>> 24, (value >> 16) & 255, (value >> 8) & 255, value & 255);
}
