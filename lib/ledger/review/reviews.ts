import { Injectable } from '@nestjs/common';
import type { QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { addCall, callFor } from '../claim/inline-calls.js';
import { RUNNING } from '../decisions/messages.js';
import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { LedgerError } from '../ledger.error.js';
import { isInline, isSettled } from '../status/derived-columns.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';

/** What a provider or the app reports about an entry. A person's word goes through `Decisions`. */
@Injectable()
export class Reviews {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
  ) {}

  /**
   * Runs `change` on the locked entry, unless an attempt is running that would write over it.
   * `effectIds` are the only effects that it needs.
   */
  withLockedEntry<T>(
    { entryId, effectIds }: { entryId: string; effectIds?: string[] },
    change: (editable: EditableEntry, transaction: QueryRunner) => T | Promise<T>,
  ): Promise<T> {
    return this.entries.edit(
      [entryId],
      async ([editable], transaction) => {
        if (!editable)
          throw new LedgerError('not_found', 'The ledger has no entry for this operation.');
        if (await this.entries.isRunning(editable.entry))
          throw new LedgerError('in_progress', RUNNING);
        return change(editable, transaction);
      },
      { effectIds },
    );
  }

  /** The locked entry's external call that a downstream key names. It gets a row if it has none. */
  async callToSettle(
    editable: EditableEntry,
    key: string,
    state: 'confirmed' | 'failed',
    transaction: QueryRunner,
  ): Promise<IdempotencyEffect | undefined> {
    const call = callFor(editable, key, state);
    if (call === 'new') {
      const { authority } = editable.effects.find(isInline) as IdempotencyEffect;
      const added = addCall(editable, authority, { key });
      await this.database.execute(this.tables.all.effects.insert(added), transaction);
      return added;
    }
    if (call && !isSettled(call)) editable.changeEffect(call, { downstreamKey: key });
    return call;
  }

  /** Starts the retention of the entries that wait for a release, and returns their number. */
  release(entryIds: string[]): Promise<number> {
    return this.entries.edit(entryIds, (entries) => {
      const waiting = entries.filter(({ entry }) => entry.retainUntil === null);
      for (const editable of waiting) {
        editable.change({ retainUntil: editable.now + editable.entry.retention });
        editable.addDecision('released');
      }
      return waiting.length;
    });
  }

  /** Oldest first. */
  async history(entryId: string): Promise<IdempotencyDecision[]> {
    const { decisions } = this.tables.all;
    const query = decisions.select().where({ entryId }).orderBy('decision.position');
    return decisions.read(await this.database.select(query));
  }
}
