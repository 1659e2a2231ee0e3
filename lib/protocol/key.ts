export const KEY_PATTERN = /^[A-Za-z0-9_-]{1,255}$/;

export const KEY_SYNTAX = '1 to 255 letters, digits, hyphens or underscores';

/** A guest's key is all that keeps others from its answer. This is 128 random bits in base64. */
export const MIN_ANONYMOUS_KEY_LENGTH = 22;

/** What a header carries unchanged, and what cannot be taken for a quoted or a repeated one. */
const FITS_HEADER = /^(?!"|.*, )[!-~](?:[ -~]{0,253}[!-~])?$/;

export function isKey(value: unknown, pattern: RegExp = KEY_PATTERN): value is string {
  return typeof value === 'string' && FITS_HEADER.test(value) && pattern.test(value);
}

/** The key that a header spells, bare or as a structured-field string. */
export function parseKey(header: string, pattern: RegExp = KEY_PATTERN): string | undefined {
  const key = /^"(.*)"$/.exec(header)?.[1]?.replace(/\\(["\\])/g, '$1') ?? header;
  return isKey(key, pattern) ? key : undefined;
}

/** What `pattern` allows, in words. */
export function syntaxOf(pattern: RegExp): string {
  return pattern === KEY_PATTERN
    ? KEY_SYNTAX
    : `1 to 255 printable ASCII characters that match ${String(pattern)}`;
}
