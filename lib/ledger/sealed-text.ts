import type { Keyring } from '../core/keys/keyring.js';

/** This shape is fixed for good. It holds JSON as text, since MySQL refuses a lone surrogate. */
interface TextColumn {
  json: string;
}

/** `place` names the row and column, so that the ciphertext opens nowhere else. */
export function sealText(keyring: Keyring, text: string, place: string): object {
  return keyring.seal<TextColumn>({ json: JSON.stringify(text) }, place);
}

/** `undefined` if there is none, or it cannot be decrypted. */
export function openText(
  keyring: Keyring,
  stored: object | null,
  place: string,
): string | undefined {
  const column = stored && keyring.open<TextColumn>(stored, place);
  return column ? (JSON.parse(column.json) as string) : undefined;
}
