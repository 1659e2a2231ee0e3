import { Injectable } from '@nestjs/common';
import type { QueryRunner } from 'typeorm';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { OperationEntries } from '../history/operation-entries.js';
import { mayHaveActed } from '../status/derived-columns.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { Intents } from './intents.js';

const reason = 'An earlier try has turned out to have gone through.';

/**
 * What follows when a failed effect turns out to have happened, whether a person, a worker or a
 * webhook finds that out. It needs a lock on that effect's entry only, and changes no other entry.
 */
@Injectable()
export class Reversals {
  constructor(
    private readonly entries: EntryRepository,
    private readonly operations: OperationEntries,
    private readonly intents: Intents,
  ) {}

  /** Whatever was allowed because the effect had failed is now a second payment. */
  async follow(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    transaction: QueryRunner,
    by?: string,
  ): Promise<void> {
    const [all = []] = await this.operations.of([editable.entry], transaction);
    for (const intent of await this.intents.lockAllOf(all, transaction))
      await this.intents.revokeOne(intent, editable, { by, reason }, transaction);

    const others = all.filter(({ id }) => id !== editable.entry.id);
    const effects = await this.entries.effectsOf(
      others.map(({ id }) => id),
      transaction,
    );
    const hasActedAgain = others.some((entry) =>
      mayHaveActed({ entry, effects: effects.filter(({ entryId }) => entryId === entry.id) }),
    );
    if (hasActedAgain) editable.addDecision('paid_twice', {}, effect.id);
    // It may have a backup, which only its whole history shows.
    editable.change({ isRelated: 1 });
  }
}
