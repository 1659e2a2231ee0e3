import { IdempotencyRecord } from 'nestjs-typeorm-idempotency';
import type { DataSource } from 'typeorm';
import { callerKeyOf } from '../../../lib/core/keys/caller-key.js';
import { Keyring } from '../../../lib/core/keys/keyring.js';

/** All that someone who has a dump and this key can read of the stored responses. */
export async function storedText(
  dataSource: DataSource,
  caller: { account: string; key: string },
): Promise<string> {
  return textOfRecords(await dataSource.getRepository(IdempotencyRecord).find(), caller);
}

export function textOfRecords(
  records: IdempotencyRecord[],
  caller: { account: string; key: string },
): string {
  const keyring = new Keyring(undefined, 'encryption');
  return JSON.stringify(
    records.map(({ id, status, fingerprint, response }) =>
      keyring.open(response ?? {}, `${id} ${status} ${fingerprint}`, callerKeyOf(caller)),
    ),
  );
}
