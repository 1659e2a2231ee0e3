import { hash } from 'node:crypto';
import { isAnyArrayBuffer, isPromise } from 'node:util/types';
import { hasHiddenState, isOnlyItsMembers } from './hidden-state.js';

export const MAX_DEPTH = 200;

/** What makes two deliveries the same instruction. */
export interface Content {
  method?: string;
  params?: unknown;
  query?: unknown;
  body?: unknown;
  files?: unknown;
}

export class TooDeepError extends Error {}

/** Stands for bytes that are too large to keep in memory, and gives the same digest as they would. */
export class HashedBytes {
  constructor(readonly sha256: string) {}
}

/** Is given each value whose digest leaves out some of its state. */
type OnHidden = (value: object | symbol) => void;

/**
 * Stored fingerprints and commitments derive from this digest, so its input format is fixed for
 * good. A missing part equals an empty one: platforms disagree on which an absent body is.
 */
export function digestContent(content: Content, onHidden?: OnHidden): Buffer {
  const { method = '', params = {}, query = {}, body = {}, files = [] } = content;
  const parts = [method, params, query, body, files].map((part) => canonical(part, 1, onHidden));
  // Asked for a buffer, `hash` allocates one outside Node's pool, which takes longer than hashing.
  return Buffer.from(hash('sha256', parts.join('\n')), 'hex');
}

/** RFC 8785 for JSON values. Other values get a form that no JSON value has, so they cannot collide. */
function canonical(value: unknown, depth: number, onHidden?: OnHidden): string {
  if (typeof value === 'symbol') onHidden?.(value);
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (depth > MAX_DEPTH) throw new TooDeepError();

  const inner = (member: unknown): string => canonical(member, depth + 1, onHidden);
  if (Array.isArray(value)) return `[${value.map(inner).join(',')}]`;
  if (value instanceof HashedBytes) return `bytes(${value.sha256})`;
  if (ArrayBuffer.isView(value)) {
    const bytes = value as Uint8Array;
    return `bytes(${hash('sha256', bytes)})`;
  }
  if (isAnyArrayBuffer(value)) return inner(new Uint8Array(value));
  if (isPromise(value)) {
    throw new TypeError(
      'A fingerprint cannot hold a promise, since all promises read the same. Make the ' +
        '"fingerprint" option synchronous, and await an input before passing it.',
    );
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return inner(value.toJSON());
  if (Symbol.iterator in value) {
    if (!isOnlyItsMembers(value)) onHidden?.(value);
    return `set(${Array.from(value as Iterable<unknown>, inner)
      .sort()
      .join(',')})`;
  }

  if (hasHiddenState(value)) onHidden?.(value);
  const members = value as Record<string, unknown>;
  const names = Object.keys(members).filter((name) => members[name] !== undefined);
  const pairs = names.sort().map((name) => `${JSON.stringify(name)}:${inner(members[name])}`);
  return `{${pairs.join(',')}}`;
}
