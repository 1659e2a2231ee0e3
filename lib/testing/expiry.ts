import type { INestApplicationContext } from '@nestjs/common';
import type { Identifier } from '../core/idempotency.options.js';
import { textOf } from '../core/operation/identifier.js';
import { controlOf } from './control-of.js';

export interface ScopedKey {
  account: Identifier;
  operation: string;
  key: Identifier;
}

/**
 * Ends a key's window now, so that its next delivery is a late one. Its ledger entry stays.
 *
 * It throws if the key has no record. `app` may also be a microservice or a testing module.
 */
export async function expireKey(
  app: Pick<INestApplicationContext, 'get'>,
  { account, operation, key }: ScopedKey,
): Promise<void> {
  if (await controlOf(app).expire(account, operation, textOf(key, 'The key'))) return;
  throw new Error(
    `Account "${account}" has no record of "${operation}" under the key "${key}", so nothing was ` +
      `expired. Check all three, and that the first delivery got an answer that is recorded.`,
  );
}

/** Deletes every expired row now, as the sweeper would in time. */
export async function sweep(app: Pick<INestApplicationContext, 'get'>): Promise<void> {
  await controlOf(app).sweep();
}
