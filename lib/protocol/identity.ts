import { hash } from 'node:crypto';

function sha256(parts: readonly (string | number)[]): string {
  return hash('sha256', JSON.stringify(parts));
}

/**
 * A 128-bit id in lower-case hex, which no collation can merge with another. Stored rows are found
 * by it, so its input format is fixed for good.
 */
export function idOf(...parts: (string | number)[]): string {
  return sha256(parts).slice(0, 32);
}

/** A 64-bit integer in decimal: it stands for its text in an index, at a fraction of the size. */
export function tagOf(...parts: string[]): string {
  return BigInt.asIntN(64, BigInt(`0x${sha256(parts).slice(0, 16)}`)).toString();
}

/** Stored as the account of callers who have none. No real account is empty. */
export const ANONYMOUS = '';

/** The id that a key's record, its entry and its lock share. */
export function keyId(account: string, operation: string, key: string): string {
  return idOf('key', account, operation, key);
}
