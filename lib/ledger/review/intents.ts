import { Injectable } from '@nestjs/common';
import type { FindOptionsWhere, QueryRunner } from 'typeorm';
import { Database } from '../../storage/database.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import { intentIdOf } from '../identities.js';
import { LedgerError } from '../ledger.error.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { ReviewLocks } from './review-locks.js';
import { Reviews } from './reviews.js';
import { assertSigned, type AuthorAndReason } from './signature.js';

export function isOpenIntent({ spentBy, expiresAt }: IdempotencyIntent, now: number): boolean {
  return spentBy === null && expiresAt > now;
}

/** Reads and revokes intents. A revoked one has expired early, which every release understands. */
@Injectable()
export class Intents {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly reviews: Reviews,
    private readonly locks: ReviewLocks,
  ) {}

  async findBy(
    where: FindOptionsWhere<IdempotencyIntent>,
    transaction?: QueryRunner,
  ): Promise<IdempotencyIntent[]> {
    const { intents } = this.tables.all;
    const query = intents.select().where(where).orderBy('intent.issuedAt');
    return intents.read(await this.database.select(query, transaction));
  }

  async revoke(token: string, signature: AuthorAndReason): Promise<void> {
    assertSigned(signature);
    this.tables.assertExist('OperationLedger');
    const id = intentIdOf(token);
    const [found] = await this.findBy({ id });
    if (!found) throw new LedgerError('not_found', 'The ledger has no such intent.');

    // An attempt locks its business id, or its intent if it has none.
    await this.locks.hold([found.scope, id], () =>
      this.reviews.withLockedEntry(found, async (editable, transaction) => {
        const [intent = found] = await this.findBy({ id }, transaction);
        if (intent.spentBy !== null)
          throw new LedgerError('conflict', 'This intent has been spent, so it cannot be revoked.');
        if (isOpenIntent(intent, editable.now))
          await this.end(editable, id, signature, transaction);
      }),
    );
  }

  /** The caller holds the locks under which it could be spent. `issuer` is the intent's entry. */
  async end(
    issuer: EditableEntry,
    id: string,
    signature: AuthorAndReason,
    transaction: QueryRunner,
  ): Promise<void> {
    const expire = this.tables.all.intents.update({ expiresAt: issuer.now }).where({ id });
    await this.database.execute(expire, transaction);
    issuer.addDecision('revoked', signature, id);
  }
}
