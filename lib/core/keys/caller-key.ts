import { hash } from 'node:crypto';

/** What encrypts and what fingerprints under one secret. `id` is stored beside the results. */
export interface Key {
  readonly id: string;
  readonly cipher: Buffer;
  readonly mac: Buffer;
}

/** No configured secret has this id, since theirs are in hex. */
export const CALLER_KEY_ID = 'k';

/**
 * The secret that needs no configuration: only hashes of the caller's key are stored, and every retry
 * brings it again. It is as strong as that key is hard to guess. Its format is fixed for good.
 */
export function callerKeyOf({ account, key }: { account: string; key: string }): Key {
  // Asked for a buffer, `hash` allocates one outside Node's pool, which takes longer than hashing.
  const bytes = Buffer.from(hash('sha512', JSON.stringify(['secret', account, key])), 'hex');
  return { id: CALLER_KEY_ID, cipher: bytes.subarray(0, 32), mac: bytes.subarray(32) };
}
