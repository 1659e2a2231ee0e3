import { Injectable } from '@nestjs/common';
import type { Sql } from '../../database/sql.js';
import { insertTemplate, StatementTemplate } from '../../database/statement-template.js';
import { updateEach } from '../../database/update-each.js';
import type { Delivery } from '../../operation/delivery.js';
import { Database } from '../../storage/database.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { businessTagsOf } from '../identities.js';
import type { EditableEntry } from './editable-entry.js';
import { LedgerTables, type Tables } from './ledger-tables.js';

/** The statements on entries that an attempt sends, several to a round trip. */
@Injectable()
export class EntryStatements {
  private built?: ReturnType<typeof buildTemplates>;

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** Selects a key's own entry, and the entries that have taken its business id. */
  selectWithRivals(id: string, { account, operation, businessId }: Delivery): Sql {
    if (businessId === undefined) return this.templates.selectEntry.with({ id });
    const tags = businessTagsOf(account, operation.name, businessId);
    return this.templates.selectWithRivals.with({ id, ...tags });
  }

  selectEffects(entryId: string): Sql {
    return this.templates.selectEffects.with({ entryId });
  }

  selectEffectsOfRivals(tags: ReturnType<typeof businessTagsOf>): Sql {
    return this.templates.selectEffectsOfRivals.with(tags);
  }

  selectIntent(id: string): Sql {
    return this.templates.selectIntent.with({ id });
  }

  insert({ entry, effects, decisions }: EditableEntry): Sql[] {
    return [
      this.templates.insertEntry.with(entry),
      ...effects.map((effect) => this.insertEffect(effect)),
      ...decisions.map((decision) => this.templates.insertDecision.with(decision)),
    ];
  }

  insertUnlessPresent(entry: IdempotencyEntry): Sql {
    const insert = this.templates.insertEntry.with(entry);
    return this.database.dialect.unlessPresent(insert, this.tables.all.entries.column.id);
  }

  insertEffect(effect: IdempotencyEffect): Sql {
    return this.templates.insertEffect.with(effect);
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

  /** Fails on a primary key if a decision has been stored since the entry was read, and leaves nothing. */
  assertUndecided(editable: EditableEntry): Sql[] {
    const decision = editable.nextDecision('resumed');
    return [
      this.templates.insertDecision.with(decision),
      this.templates.deleteDecision.with(decision),
    ];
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
    return (this.built ??= buildTemplates(this.tables.all));
  }
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
function buildTemplates({ entries, effects, intents, decisions }: Tables) {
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
  return {
    selectEntry: new StatementTemplate(byId),
    selectWithRivals: new StatementTemplate(`${byId} UNION ALL ${rivals()}`),
    selectEffects: new StatementTemplate(
      effects.select().where('effect.entryId = :entryId').orderBy('effect.position').getQuery(),
    ),
    selectEffectsOfRivals: new StatementTemplate(
      effects
        .select()
        .where(`effect.entryId IN (${rivals(['id'])})`)
        .getQuery(),
    ),
    selectIntent: new StatementTemplate(intents.select().where('intent.id = :id').getQuery()),
    insertEntry: insertTemplate(entries),
    insertEffect: insertTemplate(effects),
    insertDecision: insertTemplate(decisions),
    setSpentBy: new StatementTemplate(
      intents
        .update({ spentBy: () => ':spentBy' })
        .where('id = :intentId')
        .getQuery(),
    ),
    deleteEntry: new StatementTemplate(deleteEntry.getQuery()),
    deleteDecision: new StatementTemplate(decisions.delete().where('id = :id').getQuery()),
    deleteEffect: new StatementTemplate(effects.delete().where('id = :id').getQuery()),
    deletes: deletes.map((builder) => new StatementTemplate(builder.getQuery())),
  };
}
