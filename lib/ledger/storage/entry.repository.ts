import { Injectable } from '@nestjs/common';
import { Database } from '../../storage/database.js';
import { join, raw, sql, type Queryable, type Sql } from '../../database/sql.js';
import type { Delivery } from '../../operation/delivery.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { EditableEntry } from './editable-entry.js';
import { businessTagsOf } from '../identities.js';
import { LedgerTables } from './ledger-tables.js';

@Injectable()
export class EntryRepository {
  private withRivals?: Sql;

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  hasId(id: string): Sql {
    return sql`${this.tables.all.entries.column.id} = ${id}`;
  }

  hasBusinessId(account: string, operation: string, businessId: string): Sql {
    const { column } = this.tables.all.entries;
    const { businessTag, businessScope } = businessTagsOf(account, operation, businessId);
    return sql`${column.businessTag} = ${businessTag} AND ${column.businessScope} = ${businessScope}`;
  }

  /** A key's own entry, and those that block its business id. */
  selectWithRivals(id: string, { account, operation, businessId }: Delivery): Sql {
    const { entries } = this.tables.all;
    if (businessId === undefined) return entries.select(this.hasId(id));

    const sameBusiness = this.hasBusinessId(account, operation.name, businessId);
    this.withRivals ??= sql`${entries.select(this.hasId(id))} UNION ALL
      ${entries.select(sql`${sameBusiness} AND ${entries.column.permit} IS NOT NULL`)}`;
    return this.withRivals.with([id, ...sameBusiness.values]);
  }

  async where(condition: Sql): Promise<IdempotencyEntry[]> {
    const { entries } = this.tables.all;
    const rows = await this.database.query(entries.select(condition));
    return rows.map((row) => entries.read(row));
  }

  selectEffects(entryIds: readonly string[], lock = raw('')): Sql {
    const { effects } = this.tables.all;
    const { entryId, position } = effects.column;
    return effects.select(sql`${entryId} IN (${join(entryIds)}) ORDER BY ${position} ${lock}`);
  }

  async effectsOf(entryIds: readonly string[]): Promise<IdempotencyEffect[]> {
    if (entryIds.length === 0) return [];
    const rows = await this.database.query(this.selectEffects(entryIds));
    return rows.map((row) => this.tables.all.effects.read(row));
  }

  /**
   * Locks those of the entries that exist, lets `edit` change them, and writes the changes. Every
   * change outside an attempt goes through here, so entries are always locked before their effects.
   */
  edit<T>(
    ids: readonly string[],
    edit: (files: EditableEntry[], transaction: Queryable) => T | Promise<T>,
  ): Promise<T> {
    return this.database.transaction(async (transaction) => {
      const files = await this.lock(transaction, ids);
      const result = await edit(files, transaction);
      const changed = files.filter((file) => file.isChanged);
      for (const file of changed) file.restate();
      for (const statement of this.updates(changed)) await transaction.query(statement);
      return result;
    });
  }

  updates(files: readonly EditableEntry[]): Sql[] {
    const { entries, effects, decisions } = this.tables.all;
    return [
      ...entries.updateEach(files.map((file) => [file.entry.id, file.entryChanges])),
      ...effects.updateEach(files.flatMap((file) => [...file.effectChanges])),
      ...files.flatMap((file) => file.decisions.map((decision) => decisions.insert(decision))),
    ];
  }

  inserts(file: EditableEntry): Sql[] {
    const { entries, effects, decisions } = this.tables.all;
    return [
      entries.insert(file.entry),
      ...file.effects.map((effect) => effects.insert(effect)),
      ...file.decisions.map((decision) => decisions.insert(decision)),
    ];
  }

  insertUnlessPresent(entry: IdempotencyEntry): Sql {
    const { entries } = this.tables.all;
    return this.database.dialect.unlessPresent(entries.insert(entry), entries.column.id);
  }

  deletes(ids: readonly string[]): Sql[] {
    const { entries, effects, decisions, intents } = this.tables.all;
    const among = sql`IN (${join(ids)})`;
    return [
      entries.delete(sql`${entries.column.id} ${among}`),
      ...[effects, decisions, intents].map((table) =>
        table.delete(sql`${table.column.entryId} ${among}`),
      ),
    ];
  }

  private async lock(transaction: Queryable, ids: readonly string[]): Promise<EditableEntry[]> {
    if (ids.length === 0) return [];
    const { entries, effects } = this.tables.all;
    const { forUpdate } = this.database.dialect;
    const entryRows = await transaction.query(
      entries.select(
        sql`${entries.column.id} IN (${join(ids)}) ORDER BY ${entries.column.id} ${forUpdate}`,
      ),
    );
    const effectRows = await transaction.query(this.selectEffects(ids, forUpdate));
    const all = effectRows.map((row) => effects.read(row));
    const now = await this.database.now(transaction);
    return entryRows.map((row) => {
      const entry = entries.read(row);
      return new EditableEntry(
        entry,
        all.filter(({ entryId }) => entryId === entry.id),
        now,
      );
    });
  }
}
