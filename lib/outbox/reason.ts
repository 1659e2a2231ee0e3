import type { Keyring } from '../keys/keyring.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';

const MAX_REASON_LENGTH = 2000;

/** This shape is fixed for good. It holds JSON as text, since MySQL refuses a lone surrogate. */
interface ReasonColumn {
  json: string;
}

export function sealReason(keyring: Keyring, key: string, reason: unknown): object | null {
  if (typeof reason !== 'string' || reason === '') return null;
  const json = JSON.stringify(reason.slice(0, MAX_REASON_LENGTH));
  return keyring.seal<ReasonColumn>({ json }, `${key} reason`);
}

/** `undefined` if there is none, or it cannot be decrypted. */
export function openReason(
  keyring: Keyring,
  { id, reason }: Pick<IdempotencyEffect, 'id' | 'reason'>,
): string | undefined {
  const column = reason && keyring.open<ReasonColumn>(reason, `${id} reason`);
  return column ? (JSON.parse(column.json) as string) : undefined;
}
