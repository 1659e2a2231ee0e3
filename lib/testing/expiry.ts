import type { INestApplicationContext } from '@nestjs/common';
import type { Identifier } from '../idempotency.options.js';
import { TEST_CONTROL } from '../idempotency.tokens.js';
import { textOf } from '../operation/identifier.js';
import type { TestControl } from './test-control.js';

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

export function controlOf(app: Pick<INestApplicationContext, 'get'>): TestControl {
  try {
    return app.get<TestControl>(TEST_CONTROL, { strict: false });
  } catch (cause) {
    throw new Error('This app has no IdempotencyModule. Import IdempotencyModule.forRoot in it.', {
      cause,
    });
  }
}
