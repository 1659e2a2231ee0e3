import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import type { Sql } from '../database/sql.js';
import { EnqueuedEffects } from '../ledger/claim/enqueued-effects.js';
import { LedgerClaims } from '../ledger/claim/ledger-claims.js';
import type { IdempotencyEntry } from '../ledger/entities/entry.entity.js';
import { referenceColumns } from '../ledger/identities.js';
import { EditableEntry } from '../ledger/storage/editable-entry.js';
import { EntryStatements } from '../ledger/storage/entry-statements.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { tagOf } from '../protocol/identity.js';
import { Database } from '../storage/database.js';
import type { AttemptTransaction } from '../transaction/attempt-transaction.js';

/** Finds the list that an attempt's effects go into. */
@Injectable()
export class AttemptEffects {
  private readonly lists = new WeakMap<AttemptTransaction, EnqueuedEffects>();

  constructor(
    private readonly database: Database,
    private readonly claims: LedgerClaims,
    private readonly tables: LedgerTables,
    private readonly statements: EntryStatements,
  ) {}

  of(attempt: AttemptTransaction): EnqueuedEffects {
    return (
      this.claims.draftOf(attempt.delivery)?.enqueued ??
      this.lists.get(attempt) ??
      this.withOwnEntry(attempt)
    );
  }

  /** For an attempt whose owner writes the effects itself. */
  assign(attempt: AttemptTransaction, effects: EnqueuedEffects): void {
    this.lists.set(attempt, effects);
  }

  /**
   * Without a ledger, the effects get an entry that no key finds, so that they are reviewed and
   * swept like any other. Its id is random, since the caller's key may come again after its window.
   */
  private withOwnEntry(attempt: AttemptTransaction): EnqueuedEffects {
    this.tables.assertExist('EffectOutbox.enqueue()');
    const id = randomBytes(16).toString('hex');
    const effects = new EnqueuedEffects(id);
    let now = 0;
    const writes = (): Sql[] => {
      const editable = new EditableEntry(newEntry(id, attempt, now), [], now);
      editable.effects.push(...effects.close(editable));
      editable.updateDerivedColumns();
      return editable.effects.length > 0 ? this.statements.insert(editable) : [];
    };
    const beforeCommit = async (): Promise<void> => void (now = await this.database.now());
    attempt.root.hooks.push({ beforeCommit, writes });
    this.assign(attempt, effects);
    return effects;
  }
}

function newEntry(
  id: string,
  { operation, delivery }: AttemptTransaction,
  now: number,
): IdempotencyEntry {
  const { account = '', key = '' } = delivery ?? {};
  return {
    id,
    account,
    accountTag: tagOf(account),
    keyTag: tagOf(key),
    operation: operation.name,
    businessId: null,
    businessTag: null,
    businessScope: null,
    permit: null,
    ...referenceColumns(null),
    acceptedAt: now,
    retention: operation.window,
    retainUntil: now + operation.window,
    sweepAt: null,
    attentionSince: null,
    version: 0,
    responseStatus: null,
    commitment: '',
    local: 'committed',
    state: 'partial',
    hold: null,
    freeOnRefusal: null,
    follows: null,
    origin: null,
    description: null,
    alert: null,
  };
}
