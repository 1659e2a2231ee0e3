import type { DatabaseAddress } from './database.js';
import { queryOnce } from './servers/sql.js';

/** Ends every lease, as if its owner had not been heard from for ten seconds. It cannot renew them. */
export async function expireLeases({ name, url }: DatabaseAddress): Promise<void> {
  const expiresAt = name === 'postgres' ? '"expiresAt"' : 'expiresAt';
  await queryOnce(url, `UPDATE idempotency_lease SET owner = 'gone', ${expiresAt} = 0`);
}
