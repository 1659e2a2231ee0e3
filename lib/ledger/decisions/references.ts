import { Injectable } from '@nestjs/common';
import { In, Not } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { OperationRegistry } from '../../core/operation/operation.registry.js';
import { tagOf } from '../../protocol/identity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { partsOfScope, scopeOfEntry } from '../identities.js';
import { LedgerError } from '../ledger.error.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import type { LockedContext } from './decision-context.js';

/** Keeps a person from giving one operation the reference of another. */
@Injectable()
export class References {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly operations: OperationRegistry,
  ) {}

  /** Effects of one entry may share a reference, as a charge and its capture do. */
  async assertFreeForEffect(
    { transaction }: LockedContext,
    { id, entryId, name, authority }: IdempotencyEffect,
    reference: string,
  ): Promise<void> {
    const { effects } = this.tables.all;
    const query = effects
      .select(['entryId', 'name'])
      .where({ referenceTag: In(tagsOf(reference)), authority, id: Not(id) });
    const found = effects.read(await this.database.select(query, transaction));
    if (found.some((other) => other.entryId !== entryId || other.name === name))
      throw taken(reference);
  }

  async assertFreeForEntry({ own, transaction }: LockedContext, reference: string): Promise<void> {
    const { entries } = this.tables.all;
    const { entry } = own;
    const query = entries
      .select(['operation', 'scope', 'businessId'])
      .where({ referenceTag: In(tagsOf(reference)), accountTag: tagOf(entry.account) });
    const isTaken = entries
      .read(await this.database.select(query, transaction))
      .some((other) => other.businessId !== entry.businessId && this.sharesScope(entry, other));
    if (isTaken) throw taken(reference);
  }

  /** A route keeps its references when it is renamed, and each tenant of its host has its own. */
  private sharesScope(entry: IdempotencyEntry, other: IdempotencyEntry): boolean {
    const own = partsOfScope(scopeOfEntry(entry));
    const { scope, hostTag } = partsOfScope(scopeOfEntry(other));
    const isAtOtherHost = hostTag && own.hostTag && hostTag !== own.hostTag;
    return !isAtOtherHost && this.operations.scopesOf(entry.operation).includes(scope);
  }
}

function taken(reference: string): LedgerError {
  return new LedgerError(
    'conflict',
    `The receipt ${reference} belongs to another payment or order. Search for it to see which.`,
  );
}

/** A reference that was read out over the phone may be typed in either case. */
function tagsOf(reference: string): string[] {
  return [reference, reference.toLowerCase(), reference.toUpperCase()].map((it) => tagOf(it));
}
