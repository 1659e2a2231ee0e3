import { Injectable } from '@nestjs/common';
import { In, type FindOptionsWhere, type QueryRunner, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../storage/database.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { EditableEntry } from './editable-entry.js';
import { EntryStatements } from './entry-statements.js';
import { LedgerTables } from './ledger-tables.js';

/** Reads and edits entries for everything but an attempt's own claim and commit. */
@Injectable()
export class EntryRepository {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly statements: EntryStatements,
  ) {}

  async findBy(where: FindOptionsWhere<IdempotencyEntry>): Promise<IdempotencyEntry[]> {
    const { entries } = this.tables.all;
    return entries.read(await this.database.select(entries.select().where(where)));
  }

  async effectsOf(entryIds: string[]): Promise<IdempotencyEffect[]> {
    if (entryIds.length === 0) return [];
    return this.tables.all.effects.read(await this.database.select(this.selectEffects(entryIds)));
  }

  /**
   * Locks those of the entries that exist, lets `edit` change them, and writes the changes. Every
   * change outside an attempt goes through here, so entries are always locked before their effects.
   */
  edit<T>(
    ids: string[],
    edit: (entries: EditableEntry[], transaction: QueryRunner) => T | Promise<T>,
  ): Promise<T> {
    return this.database.transaction(async (transaction) => {
      const locked = await this.lock(ids, transaction);
      const result = await edit(locked, transaction);
      const changed = locked.filter(({ isChanged }) => isChanged);
      for (const editable of changed) editable.updateDerivedColumns();
      for (const statement of this.statements.update(changed)) {
        await this.database.query(statement, transaction);
      }
      return result;
    });
  }

  private async lock(ids: string[], transaction: QueryRunner): Promise<EditableEntry[]> {
    if (ids.length === 0) return [];
    const { entries, effects } = this.tables.all;
    const byIds = entries
      .select()
      .where({ id: In(ids) })
      .orderBy('entry.id');
    const found = entries.read(await this.database.selectForUpdate(byIds, transaction));
    const allEffects = effects.read(
      await this.database.selectForUpdate(this.selectEffects(ids), transaction),
    );
    const now = await this.database.now(transaction);
    return found.map((entry) => {
      const own = allEffects.filter(({ entryId }) => entryId === entry.id);
      return new EditableEntry(entry, own, now);
    });
  }

  private selectEffects(entryIds: string[]): SelectQueryBuilder<IdempotencyEffect> {
    const { effects } = this.tables.all;
    return effects
      .select()
      .where({ entryId: In(entryIds) })
      .orderBy('effect.position');
  }
}
