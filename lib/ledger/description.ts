import { Logger } from '@nestjs/common';
import type { Keyring } from '../core/keys/keyring.js';
import type { Delivery } from '../core/operation/delivery.js';
import type { IdempotencyEntry } from './entities/entry.entity.js';
import { openText, sealText } from './sealed-text.js';

const MAX_LENGTH = 200;

const logger = new Logger('Idempotency');

export function sealDescription(keyring: Keyring, id: string, delivery: Delivery): object | null {
  const line = lineOf(delivery);
  return line ? sealText(keyring, line, `${id} description`) : null;
}

export function openDescription(
  keyring: Keyring,
  { id, description }: Pick<IdempotencyEntry, 'id' | 'description'>,
): string | undefined {
  return openText(keyring, description, `${id} description`);
}

/** No pipe has checked the request yet, and a title is no reason to refuse it. */
function lineOf({ describe, operation }: Delivery): string | undefined {
  try {
    const given = describe?.() ?? '';
    if (typeof given === 'string') {
      const line = given.replace(/[\s\p{Cc}]+/gu, ' ').trim();
      return [...line.slice(0, 2 * MAX_LENGTH)].slice(0, MAX_LENGTH).join('');
    }
    // The rejection of an async function would otherwise end the process.
    Promise.resolve(given).catch(() => undefined);
  } catch {
    // Its message may quote the request, so it is not logged.
  }
  logger.warn(
    `"ledger.describe" of "${operation.name}" threw or gave no text, so its entry has no title. ` +
      `It sees the request before pipes have checked it, and cannot be async.`,
  );
  return undefined;
}
