import type { Identifier } from '../idempotency.options.js';

/** Whether a value can stand as a key or business id, which callers choose and rows display. */
export function isIdentifier(value: unknown): value is Identifier {
  if (typeof value === 'string') return /^[^\p{Cc}\p{Cs}]{1,255}$/u.test(value);
  // A larger number has been rounded, and may equal another's.
  return typeof value === 'bigint' || Number.isSafeInteger(value);
}

/** An identifier that the app supplies. It throws for an object, since all objects have the same text. */
export function textOf(value: unknown, name: string): string {
  if (typeof value === 'string' && value !== '') return value;
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return String(value);
  throw new TypeError(
    `${name} must be a non-empty string or a whole number, but this ${typeof value} is neither. ` +
      `Give its id.`,
  );
}
