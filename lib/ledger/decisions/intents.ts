import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { In, type QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import { isOpenIntent } from '../history/entry-history.js';
import { businessScopeOf, intentIdOf, scopeOfEntry } from '../identities.js';
import { awaitsReview } from '../status/derived-columns.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { INTENT_LIFETIME, type Command, type IssuedIntent } from './command.js';
import type { LockedContext } from './decision-context.js';

export function newIntent(): string {
  return randomBytes(24).toString('hex');
}

/** Issues and revokes intents. A revoked one has expired early. */
@Injectable()
export class Intents {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  async findBy(where: { id: string } | { entryId: string }): Promise<IdempotencyIntent[]> {
    const { intents } = this.tables.all;
    return intents.read(await this.database.select(intents.select().where(where)));
  }

  /** An attempt that is about to spend one of them commits first, or finds it changed and fails. */
  async lockAllOf(
    entries: readonly IdempotencyEntry[],
    transaction: QueryRunner,
  ): Promise<IdempotencyIntent[]> {
    const { intents } = this.tables.all;
    const query = intents.select().where({ entryId: In(entries.map(({ id }) => id)) });
    return intents.read(await this.database.selectForUpdate(query, transaction));
  }

  async issue(context: LockedContext, command: Command): Promise<IssuedIntent> {
    const { editable, entry, effects, now } = context.own;
    const { by, intent = newIntent() } = command;
    if (!command.keepOpenIntents)
      await this.revoke(context, { by, reason: 'A new code has replaced it.' });

    const id = intentIdOf(intent);
    const expiresAt = now + (command.expiresIn ?? INTENT_LIFETIME);
    const insert = this.tables.all.intents.insert({
      id,
      entryId: entry.id,
      scope: businessScopeOf(entry.account, scopeOfEntry(entry), entry.businessId),
      commitment: command.commitment ?? entry.commitment,
      issuedAt: now,
      expiresAt,
      spentBy: null,
    });
    await this.database.execute(insert, context.transaction);
    // From now on its own key runs nothing. What is still wrong with it keeps it listed.
    if (awaitsReview(entry, effects)) editable.change({ hold: 'authorized' });
    // The intent is swept with this entry, which also records who allowed the next operation.
    editable.keepUntil(expiresAt + entry.retention);
    editable.addDecision('authorized', command, id);
    return { intent, expiresAt: new Date(expiresAt) };
  }

  /** The operation's open intents, or only one. The caller holds the locks that spending one takes. */
  async revoke(
    { all, transaction }: LockedContext,
    signature: Pick<Command, 'by' | 'reason'>,
    onlyId?: string,
  ): Promise<void> {
    for (const { editable, intents } of all) {
      for (const intent of intents.filter(({ id }) => id === (onlyId ?? id)))
        await this.revokeOne(intent, editable, signature, transaction);
    }
  }

  /** If it is open. The decision goes to `editable`, which is any entry of its operation. */
  async revokeOne(
    intent: IdempotencyIntent,
    editable: EditableEntry,
    signature: Pick<Command, 'by' | 'reason'>,
    transaction: QueryRunner,
  ): Promise<void> {
    const [{ id }, { now }] = [intent, editable];
    if (!isOpenIntent(intent, now)) return;
    const expire = this.tables.all.intents.update({ expiresAt: now }).where({ id });
    await this.database.execute(expire, transaction);
    intent.expiresAt = now;
    editable.addDecision('revoked', signature, id);
  }
}
