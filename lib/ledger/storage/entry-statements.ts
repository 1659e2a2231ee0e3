import { Injectable } from '@nestjs/common';
import { Precondition } from '../../core/dialects/session.js';
import { unionOf, type Sql } from '../../core/dialects/sql.js';
import { insertTemplate, StatementTemplate } from '../../core/dialects/statement-template.js';
import { updateEach } from '../../core/dialects/update-each.js';
import { Database } from '../../core/database/database.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import type { BusinessTags } from '../identities.js';
import type { EditableEntry } from './editable-entry.js';
import { insertEffects } from './effect-inserts.js';
import { LedgerTables, type Tables } from './ledger-tables.js';

/** The columns that a new entry need not have. */
const UNSET = { listedAs: null, isRelated: null, isIndexed: null, bulkActionAt: null };

/** The statements on entries that an attempt sends, several to a round trip. */
@Injectable()
export class EntryStatements {
  private built?: ReturnType<typeof buildTemplates>;

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** Selects a key's own entry, and the entries that have taken its business id. */
  selectWithRivals(ids: readonly string[], rivals: readonly BusinessTags[]): Sql {
    const { selectEntry, selectRivals } = this.templates;
    return unionOf([
      ...ids.map((id) => selectEntry.with({ id })),
      ...rivals.map((tags) => selectRivals.with(tags)),
    ]);
  }

  /** In no order. */
  selectEffects(entryIds: readonly string[]): Sql {
    return unionOf(entryIds.map((entryId) => this.templates.selectEffects.with({ entryId })));
  }

  selectEffectsOfRivals(rivals: readonly BusinessTags[]): Sql {
    return unionOf(rivals.map((tags) => this.templates.selectEffectsOfRivals.with(tags)));
  }

  selectIntent(id: string): Sql {
    return this.templates.selectIntent.with({ id });
  }

  insert({ entry, effects, decisions }: EditableEntry): Sql[] {
    return [
      this.templates.insertEntry.with({ ...UNSET, ...entry }),
      ...this.insertEffects(effects),
      ...decisions.map((decision) => this.templates.insertDecision.with(decision)),
    ];
  }

  /** For an entry that can have no rival, so that it need not go first. It has an effect. */
  insertWithoutRival(editable: EditableEntry): Sql[] {
    const [entry, next, ...rest] = this.insert(editable) as [Sql, Sql, ...Sql[]];
    const combined = this.database.dialect.combineInserts?.(entry, next);
    return combined ? [combined, ...rest] : [entry, next, ...rest];
  }

  insertUnlessPresent(entry: IdempotencyEntry): Sql {
    const insert = this.templates.insertEntry.with({ ...UNSET, ...entry });
    return this.database.dialect.unlessPresent(insert, this.tables.all.entries.column.id);
  }

  insertEffects(effects: readonly IdempotencyEffect[]): Sql[] {
    return insertEffects(this.tables.all, this.database.dialect, effects);
  }

  update(edited: readonly EditableEntry[]): Sql[] {
    const { entries, effects } = this.tables.all;
    const entryChanges = edited.map(({ entry, entryChanges }) => [entry.id, entryChanges] as const);
    const effectChanges = edited.flatMap(({ effectChanges }) => [...effectChanges]);
    const decisions = edited.flatMap(({ decisions }) => decisions);
    return [
      ...updateEach(entries, entryChanges),
      ...updateEach(effects, effectChanges),
      ...decisions.map((decision) => this.templates.insertDecision.with(decision)),
    ];
  }

  /** Fails a commit if a decision on the entry has been stored since it was read. */
  requireEntry({ id, version, acceptedAt }: IdempotencyEntry): Precondition {
    return new Precondition(this.templates.lockEntry.with({ id, version, acceptedAt }));
  }

  /** Fails a commit if the intent has been spent or revoked since it was read. */
  requireIntent({ id, expiresAt }: IdempotencyIntent): Precondition {
    return new Precondition(this.templates.lockIntent.with({ id, expiresAt }));
  }

  setSpentBy(intentId: string, spentBy: string | null): Sql {
    return this.templates.setSpentBy.with({ intentId, spentBy });
  }

  delete(entryId: string): Sql[] {
    return this.templates.deletes.map((template) => template.with({ entryId }));
  }

  /** Leaves its decisions and intents to the entry that replaces it. */
  deleteEntryAlone(entryId: string): Sql {
    return this.templates.deleteEntry.with({ entryId });
  }

  deleteEffect(id: string): Sql {
    return this.templates.deleteEffect.with({ id });
  }

  /** Built at first use, since an app without a ledger does not have the tables. */
  private get templates(): ReturnType<typeof buildTemplates> {
    return (this.built ??= buildTemplates(this.tables.all, this.database));
  }
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
function buildTemplates({ entries, effects, intents, decisions }: Tables, database: Database) {
  const byId = entries.select().where('entry.id = :id').getQuery();
  const rivals = (properties?: ['id']): string =>
    entries
      .select(properties)
      .where('entry.businessTag = :businessTag AND entry.businessScope = :businessScope')
      .andWhere('entry.permit IS NOT NULL')
      .getQuery();
  const deleteEntry = entries.delete().where('id = :entryId');
  const deletes = [
    deleteEntry,
    ...[effects, decisions, intents].map((table) => table.delete().where('entryId = :entryId')),
  ];
  const sameEntry = entries
    .select(['id'])
    .where('entry.id = :id AND entry.version = :version AND entry.acceptedAt = :acceptedAt');
  const openIntent = intents
    .select(['id'])
    .where('intent.id = :id AND intent.spentBy IS NULL AND intent.expiresAt = :expiresAt');
  return {
    lockEntry: new StatementTemplate(database.forUpdate(sameEntry).getQuery()),
    lockIntent: new StatementTemplate(database.forUpdate(openIntent).getQuery()),
    selectEntry: new StatementTemplate(byId),
    selectRivals: new StatementTemplate(rivals()),
    selectEffects: new StatementTemplate(
      effects.select().where('effect.entryId = :entryId').getQuery(),
    ),
    selectEffectsOfRivals: new StatementTemplate(
      effects
        .select()
        .where(`effect.entryId IN (${rivals(['id'])})`)
        .getQuery(),
    ),
    selectIntent: new StatementTemplate(intents.select().where('intent.id = :id').getQuery()),
    insertEntry: insertTemplate(entries),
    insertDecision: insertTemplate(decisions),
    setSpentBy: new StatementTemplate(
      intents
        .update({ spentBy: () => ':spentBy' })
        .where('id = :intentId')
        .getQuery(),
    ),
    deleteEntry: new StatementTemplate(deleteEntry.getQuery()),
    deleteEffect: new StatementTemplate(effects.delete().where('id = :id').getQuery()),
    deletes: deletes.map((builder) => new StatementTemplate(builder.getQuery())),
  };
}
