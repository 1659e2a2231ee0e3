import { KEY_PATTERN } from '../protocol/key.js';

/** A business id that goes into a key. */
export type KeyPart = string | number | bigint;

/**
 * The key for some business ids: `deriveKey('order', 42)` is `order__42`. Different ids never give
 * the same key. Servers remember keys for years, so the spelling is fixed for good.
 *
 * A character other than an ASCII letter, a digit or a hyphen takes five places. Past 255
 * characters it throws, so pass a hash of long ids.
 */
export function deriveKey(...ids: [KeyPart, ...KeyPart[]]): string {
  const key = ids.map(encode).join('__');
  if (KEY_PATTERN.test(key)) return key;
  throw new TypeError(
    `The ids make a key of ${key.length} characters, and it must have 1 to 255. Pass shorter ids, or a hash of them.`,
  );
}

function encode(id: KeyPart, index: number): string {
  if (!(typeof id === 'string' ? id : typeof id === 'bigint' || Number.isSafeInteger(id))) {
    throw new TypeError(`Id ${index + 1} must be text, or a whole number below 2^53.`);
  }
  return String(id).replace(
    /[^A-Za-z0-9-]/g,
    (unit) => `_${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
