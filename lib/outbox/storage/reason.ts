import type { Keyring } from '../../core/keys/keyring.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { openText, sealText } from '../../ledger/sealed-text.js';

const MAX_REASON_LENGTH = 2000;

export function sealReason(keyring: Keyring, key: string, reason: unknown): object | null {
  if (typeof reason !== 'string' || reason === '') return null;
  return sealText(keyring, reason.slice(0, MAX_REASON_LENGTH), `${key} reason`);
}

/** `undefined` if there is none, or it cannot be decrypted. */
export function openReason(
  keyring: Keyring,
  { id, reason }: Pick<IdempotencyEffect, 'id' | 'reason'>,
): string | undefined {
  return openText(keyring, reason, `${id} reason`);
}
