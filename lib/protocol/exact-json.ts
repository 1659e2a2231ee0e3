import { MAX_DEPTH } from './fingerprint.js';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * Parses JSON with each integer past 2^53 as a bigint, where `JSON.parse` would round two different
 * ids to one number. Gives `undefined` if the text has no such integer.
 */
export function parseExactJson(text: string): unknown {
  if (!/\d{16}/.test(text)) return undefined;

  // Made anew for each text, so that no string in it can be mistaken for a marked integer.
  const mark = `${globalThis.crypto.randomUUID()}:`;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    // Past 309 digits the app sees only Infinity, and a bigint takes long to make.
    /^-?\d{16,309}$/.test(token) && !Number.isSafeInteger(Number(token))
      ? `"${mark}${token}"`
      : token,
  );
  return marked === text ? undefined : unmark(JSON.parse(marked), mark, 0);
}

/** Not a reviver, which would overflow the stack on a body that is too deep to fingerprint. */
function unmark(value: unknown, mark: string, depth: number): unknown {
  if (typeof value === 'string' && value.startsWith(mark)) return BigInt(value.slice(mark.length));
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return value;
  const members = value as Record<string, unknown>;
  for (const name of Object.keys(members)) members[name] = unmark(members[name], mark, depth + 1);
  return members;
}
