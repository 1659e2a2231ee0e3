import { hash } from 'node:crypto';
import { CALLER_KEY_ID, callerKeyOf, type Key } from '../core/keys/caller-key.js';
import type { Keyring } from '../core/keys/keyring.js';
import type { Delivery } from '../core/operation/delivery.js';
import type { IdempotencyIntent } from './entities/intent.entity.js';

// An intent is issued without the caller's key, and is spent under another. So where only that key
// protects a commitment, a salted hash follows it as a fourth part. Whoever has a dump can test
// guesses against that part, which is why passwords are left out of it.

export function commitmentOf(keyring: Keyring, entryId: string, delivery: Delivery): string {
  const keyed = keyring.fingerprint(delivery.digest, callerKeyOf(delivery));
  const [, keyId] = keyed.split(':');
  return keyId === CALLER_KEY_ID ? `${keyed}:${saltedPartOf(entryId, delivery)}` : keyed;
}

/** The commitment of an intent for other parameters than its entry's. `digestByName` is theirs. */
export function approvalOf(keyring: Keyring, token: string, digestByName: Buffer): string {
  return keyring.fingerprintByName(digestByName, keyOfIntent(token));
}

export function isApproved(
  keyring: Keyring,
  { entryId, commitment }: IdempotencyIntent,
  delivery: Delivery,
): boolean {
  const salted = commitment.split(':')[3];
  if (salted) return salted === saltedPartOf(entryId, delivery);
  return keyring.compare(commitment, delivery, keyOfIntent(delivery.intent ?? '')) === 'same';
}

function saltedPartOf(entryId: string, delivery: Delivery): string {
  const input = `${entryId} ${delivery.digestWithoutPasswords().toString('hex')}`;
  return hash('sha256', input, 'base64url').slice(0, 22);
}

function keyOfIntent(token: string): Key {
  return callerKeyOf({ account: 'intent', key: token });
}
