import { Injectable } from '@nestjs/common';
import { In, type ObjectLiteral, type QueryRunner, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import type { Table } from '../../core/dialects/table.js';
import { EffectHandlers } from '../decisions/effect-handlers.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import type { EntryHistory } from './entry-history.js';
import { OperationEntries } from './operation-entries.js';
import { relatedFactsOf } from './related-facts.js';

/** An entry whose row is locked until its changes commit. */
export interface LockedEntry extends EntryHistory {
  readonly editable: EditableEntry;
}

type Rows = Pick<EntryHistory, 'entry' | 'effects' | 'now'>;

/** Reads and edits whole operations. Their entries come oldest first. */
@Injectable()
export class HistoryRepository {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly handlers: EffectHandlers,
    private readonly operations: OperationEntries,
  ) {}

  /** The operation of each entry, once, in the place of its first entry. */
  async read(found: readonly IdempotencyEntry[]): Promise<EntryHistory[][]> {
    if (found.length === 0) return [];
    const operations = await this.operations.of(found);
    const all = operations.flat();
    const effects = await this.entries.effectsOf(all.map(({ id }) => id));
    const now = await this.database.now();
    const rows = all.map((entry) => ({
      entry,
      effects: effects.filter(({ entryId }) => entryId === entry.id),
      now,
    }));
    return arrange(await this.withHistories(rows), operations);
  }

  /** Locks the entries' operations, lets `edit` change them, and works out their statuses anew. */
  async edit<T>(
    found: readonly IdempotencyEntry[],
    edit: (operations: LockedEntry[][], transaction: QueryRunner) => T | Promise<T>,
  ): Promise<T> {
    const operations = await this.operations.of(found);
    const ids = operations.flat().map(({ id }) => id);
    return this.entries.edit(ids, async (editables, transaction) => {
      const rows = editables.map((editable) => {
        const { entry, effects, now } = editable;
        return { entry, effects, now, editable };
      });
      const locked = arrange(await this.withHistories(rows, transaction), operations);
      const result = await edit(locked, transaction);
      locked.forEach(relate);
      return result;
    });
  }

  private async withHistories<Given extends Rows>(
    rows: Given[],
    transaction?: QueryRunner,
  ): Promise<(Given & EntryHistory)[]> {
    const { decisions, intents } = this.tables.all;
    // Only a decision makes an intent, and most entries have had none.
    const decided = rows.flatMap(({ entry }) => (entry.version > 0 ? entry.id : []));
    const own = { entryId: In(decided) };
    const [allDecisions, allIntents] =
      decided.length === 0
        ? [[], []]
        : [
            await this.select(decisions, decisions.select().where(own), transaction),
            await this.select(intents, intents.select().where(own), transaction),
          ];

    const histories: (Given & EntryHistory)[] = [];
    for (const row of rows) {
      const isOwn = ({ entryId }: { entryId: string }): boolean => entryId === row.entry.id;
      // A row may be older than its handler's declaration.
      for (const effect of row.effects) Object.assign(effect, this.handlers.declarationOf(effect));
      histories.push({
        ...row,
        decisions: allDecisions.filter(isOwn).sort((a, b) => a.position - b.position),
        intents: allIntents.filter(isOwn).sort((a, b) => a.issuedAt - b.issuedAt),
        isRunning: await this.entries.isRunning(row.entry),
      });
    }
    return histories;
  }

  private async select<Entity extends ObjectLiteral>(
    table: Table<Entity>,
    query: SelectQueryBuilder<Entity>,
    transaction?: QueryRunner,
  ): Promise<Entity[]> {
    return table.read(await this.database.select(query, transaction));
  }
}

/** The locked entries with the decisions that are still to be written. */
export function withNewDecisions(operation: readonly LockedEntry[]): LockedEntry[] {
  return operation.map((it) => ({ ...it, decisions: [...it.decisions, ...it.editable.decisions] }));
}

/** A running attempt writes its entry when it ends, and a change now could make that commit fail. */
function relate(operation: readonly LockedEntry[]): void {
  const all = withNewDecisions(operation);
  for (const own of all) if (!own.isRunning) own.editable.relate(relatedFactsOf(own, all));
}

/** An entry that has been swept meanwhile is left out. */
function arrange<History extends EntryHistory>(
  histories: readonly History[],
  operations: readonly IdempotencyEntry[][],
): History[][] {
  const byId = new Map(histories.map((history) => [history.entry.id, history]));
  return operations
    .map((members) => members.flatMap(({ id }) => byId.get(id) ?? []))
    .filter((members) => members.length > 0);
}
