import { hash } from 'node:crypto';
import { tagOf } from '../../protocol/identity.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { Delivery } from '../operation/delivery.js';
import { COOKIE_PART, type Origin, type OriginParts } from '../operation/origin.js';
import { callerKeyOf, type Key } from './caller-key.js';

/** 66 bits in base64. A match by chance would also need the other's account, key and content. */
const HASH_LENGTH = 11;

/** A keyed hash of each part of an origin, under the part's name. This shape is fixed for good. */
export type OriginHashes = Record<string, string>;

/** What a record or an entry holds of its origin. One of format 1, or of a job, holds neither. */
export interface StoredOrigin {
  readonly originHashes: OriginHashes | null;
  /** Format 2's `<tag of a place>:<tag of an address>`. Either may be empty. */
  readonly origin?: string | null;
}

export function originHashesOf(delivery: Delivery, callerKey?: Key): OriginHashes | null {
  const { origin } = delivery;
  return origin ? hashOrigin(origin.parts, callerKey ?? callerKeyOf(delivery)) : null;
}

function hashOrigin(parts: OriginParts, { mac }: Key): OriginHashes {
  const secret = mac.toString('hex');
  const hashes: OriginHashes = {};
  for (const name in parts) {
    const input = JSON.stringify([secret, name, parts[name]]);
    hashes[name] = hash('sha256', input, 'base64url').slice(0, HASH_LENGTH);
  }
  return hashes;
}

/**
 * The names of the parts that differ. A part that only one of the two has differs too, except a new
 * cookie: the server may have set that in answer to an earlier send.
 */
export function originDifferences(
  stored: StoredOrigin,
  origin: Origin,
  callerKey: Key,
  formerAddress?: string,
): string[] {
  const { originHashes } = stored;
  if (!originHashes) return formerDifferences(stored.origin, origin, formerAddress);
  const own = hashOrigin(origin.parts, callerKey);
  const isCookie = (name: string): boolean => name.startsWith(COOKIE_PART);
  const names = [
    ...Object.keys(originHashes),
    ...Object.keys(own).filter((name) => !isCookie(name)),
  ]
    .filter((name) => originHashes[name] !== own[name])
    .map((name) => (isCookie(name) ? 'cookies' : name));
  return [...new Set(names)].sort();
}

export function isFromFormerPlace(stored: StoredOrigin['origin'], origin: Origin): boolean {
  const [place] = stored?.split(':') ?? [];
  return !place || (origin.formerPlaces?.().some((each) => tagOf(...each) === place) ?? true);
}

/** It advises no new key: the first request may have been this caller's, and may have run. */
export function originError(differences: readonly string[]): IdempotencyError {
  return new IdempotencyError(
    'idempotency_key_reused',
    `This key belongs to an earlier request, which may have run. This one differs from it in: ` +
      `${differences.join(', ')}. Nothing was run or shown. To retry the earlier request, or to ` +
      `ask for its status, send these as they were then.`,
  );
}

function formerDifferences(
  stored: StoredOrigin['origin'],
  origin: Origin,
  formerAddress: string | undefined,
): string[] {
  if (!isFromFormerPlace(stored, origin)) return ['host or path prefix'];
  const [, address] = stored?.split(':') ?? [];
  return address && formerAddress && address !== formerAddress ? ['path or pattern'] : [];
}
