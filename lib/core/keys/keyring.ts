import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import type { Delivery } from '../operation/delivery.js';
import type { Key } from './caller-key.js';

const IV_BYTES = 12;
const TAG_BYTES = 16;
const MIN_SECRET_BYTES = 32;
/** These lead a stored fingerprint, and say how its digest holds the route's parameters. */
const BY_NAME = '1';
const BY_POSITION = '2';

type Secret = string | Uint8Array;

export interface Sealed {
  /** The id of the secret that encrypted it. */
  key: string;
  /** IV, ciphertext and tag, in base64. */
  sealed: string;
}

/** `unknown`: it was made with a secret that is not configured, so nothing can be said. */
export type Comparison = 'same' | 'different' | 'unknown';

/**
 * Encrypts and fingerprints under the newest secret, or else under the caller's key, and reads under
 * any. What was stored before there was a secret stays readable, so a retry can span setting one.
 */
export class Keyring {
  private readonly keys: Key[];
  /** `keys`, and after them those that only fingerprint. */
  private readonly fingerprintKeys: Key[];

  constructor(
    secrets: readonly Secret[] | undefined,
    option: string,
    fingerprintSecret?: Secret | Secret[],
  ) {
    const others = fingerprintSecret === undefined ? undefined : [fingerprintSecret].flat();
    this.keys = deriveKeys(secrets, option, 'id');
    // Under ids of their own, so that a secret which encrypts later does not claim these records.
    this.fingerprintKeys = [
      ...this.keys,
      ...deriveKeys(others, 'fingerprintSecret', 'fingerprint id'),
    ];
  }

  fingerprint(digest: Buffer, callerKey: Key): string {
    return formatFingerprint(BY_POSITION, digest, this.fingerprintKeys[0] ?? callerKey);
  }

  fingerprintByName(digest: Buffer, callerKey: Key): string {
    return formatFingerprint(BY_NAME, digest, this.fingerprintKeys[0] ?? callerKey);
  }

  /** Whether what is stored beside it was encrypted. Formats 1 and 2 did that only with `encryption`. */
  impliesEncryption(fingerprint: string): boolean {
    const [, keyId] = fingerprint.split(':');
    return !isOfFormerFormat(fingerprint) || this.keys.some(({ id }) => id === keyId);
  }

  compare(
    fingerprint: string,
    delivery: Pick<Delivery, 'digest' | 'digestByName'>,
    callerKey: Key,
  ): Comparison {
    const parts = fingerprint.split(':', 3);
    const [version, keyId] = parts;
    const key = [callerKey, ...this.fingerprintKeys].find(({ id }) => id === keyId);
    if ((version !== BY_NAME && version !== BY_POSITION) || (keyId && !key)) return 'unknown';
    const digest = version === BY_NAME ? delivery.digestByName() : delivery.digest;
    return formatFingerprint(version, digest, key) === parts.join(':') ? 'same' : 'different';
  }

  /** Encrypts `value`, if there is a key, so that it can be decrypted only with the same `rowId`. */
  seal<Value extends object>(value: Value, rowId: string, callerKey?: Key): Value | Sealed {
    const key = this.keys[0] ?? callerKey;
    if (!key) return value;
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv('aes-256-gcm', key.cipher, iv).setAAD(Buffer.from(rowId));
    const parts = [iv, cipher.update(JSON.stringify(value)), cipher.final(), cipher.getAuthTag()];
    return { key: key.id, sealed: Buffer.concat(parts).toString('base64') };
  }

  /** `undefined` if its secret is missing, or it was changed or moved to another row. */
  open<Value extends object>(stored: object, rowId: string, callerKey?: Key): Value | undefined {
    if (!('sealed' in stored)) return stored as Value;
    const { key: keyId, sealed } = stored as Sealed;
    const key = [callerKey, ...this.keys].find((each) => each?.id === keyId);
    if (!key) return undefined;
    try {
      const bytes = Buffer.from(sealed, 'base64');
      const iv = bytes.subarray(0, IV_BYTES);
      const decipher = createDecipheriv('aes-256-gcm', key.cipher, iv, {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(rowId)).setAuthTag(bytes.subarray(-TAG_BYTES));
      const plain = [decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()];
      return JSON.parse(Buffer.concat(plain).toString()) as Value;
    } catch {
      return undefined;
    }
  }
}

/** Whether format 1 or 2 stored the record or entry that has this fingerprint. */
export function isOfFormerFormat(fingerprint: string): boolean {
  return fingerprint.startsWith(`${BY_NAME}:`);
}

function deriveKeys(
  secrets: readonly Secret[] | undefined,
  option: string,
  idPurpose: string,
): Key[] {
  if (secrets === undefined || secrets === null) return [];
  const usable = (secret: Secret): boolean =>
    (typeof secret === 'string' || ArrayBuffer.isView(secret)) &&
    Buffer.byteLength(secret) >= MIN_SECRET_BYTES;
  if (!(Array.isArray(secrets) && secrets.length > 0 && secrets.every(usable))) {
    throw new Error(
      `"${option}" of IdempotencyModule needs one or more secrets of at least ` +
        `${MIN_SECRET_BYTES} bytes each. Make one with: openssl rand -base64 32`,
    );
  }
  return secrets.map((secret: Secret) => {
    const derive = (purpose: string, bytes: number): Buffer =>
      Buffer.from(hkdfSync('sha256', secret, '', `idempotency ${purpose}`, bytes));
    return {
      id: derive(idPurpose, 4).toString('hex'),
      cipher: derive('cipher', 32),
      mac: derive('mac', 32),
    };
  });
}

function formatFingerprint(version: string, digest: Buffer, key: Key | undefined): string {
  const bytes = key ? createHmac('sha256', key.mac).update(digest).digest() : digest;
  return `${version}:${key?.id ?? ''}:${bytes.toString('base64url', 0, 24)}`;
}
