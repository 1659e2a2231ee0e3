import { Injectable } from '@nestjs/common';
import { In, type ObjectLiteral, type QueryRunner, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import type { Table } from '../../core/dialects/table.js';
import { OperationRegistry } from '../../core/operation/operation.registry.js';
import { EffectHandlers } from '../decisions/effect-handlers.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { businessTagsOf, scopeLike, scopeOfEntry } from '../identities.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { relatedFactsOf, type EntryHistory } from './entry-history.js';

/** An entry whose row is locked until its changes commit. */
export interface LockedEntry extends EntryHistory {
  readonly editable: EditableEntry;
}

type Rows = Pick<EntryHistory, 'entry' | 'effects' | 'now'>;

/**
 * Reads and edits whole operations. An operation's entries are those with one business id, within
 * its account, host and operation, or else those that intents have linked. They come oldest first.
 */
@Injectable()
export class HistoryRepository {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly handlers: EffectHandlers,
    private readonly registry: OperationRegistry,
  ) {}

  /** The operation of each entry, once, in the place of its first entry. */
  async read(found: readonly IdempotencyEntry[]): Promise<EntryHistory[][]> {
    if (found.length === 0) return [];
    const operations = await this.operationsOf(found);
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
    const operations = await this.operationsOf(found);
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

  private async operationsOf(found: readonly IdempotencyEntry[]): Promise<IdempotencyEntry[][]> {
    const { entries } = this.tables.all;
    const tags = found.flatMap(({ businessId, ...entry }) =>
      businessId === null
        ? []
        : this.scopesOf(entry).map((scope) => businessTagsOf(entry.account, scope, businessId)),
    );
    const sharing = tags.length > 0 ? await this.select(entries, entries.select().where(tags)) : [];
    const linked = await this.linkedByIntents(
      found.filter(({ businessId }) => businessId === null),
    );

    const operations = new Map<string, IdempotencyEntry[]>();
    for (const entry of found) {
      const members = linked.get(entry.id) ?? sharing.filter((other) => this.areOne(entry, other));
      members.sort((a, b) => a.acceptedAt - b.acceptedAt || a.id.localeCompare(b.id));
      if (members[0]) operations.set(members[0].id, members);
    }
    return [...operations.values()];
  }

  private areOne(entry: IdempotencyEntry, other: IdempotencyEntry): boolean {
    return (
      other.account === entry.account &&
      other.businessId === entry.businessId &&
      this.scopesOf(entry).includes(scopeOfEntry(other))
    );
  }

  /** Its own scope, and those of its operation's other names at the same host. */
  private scopesOf(entry: Pick<IdempotencyEntry, 'operation' | 'scope'>): string[] {
    const own = scopeOfEntry(entry);
    const others = this.registry.scopesOf(entry.operation).map((scope) => scopeLike(own, scope));
    return [...new Set([own, ...others])];
  }

  /** For each id, the entries that are linked with it, itself included. */
  private async linkedByIntents(
    found: readonly IdempotencyEntry[],
  ): Promise<Map<string, IdempotencyEntry[]>> {
    const { intents } = this.tables.all;
    const linked = new Map(found.map((entry) => [entry.id, [entry]]));
    for (let ids = [...linked.keys()]; ids.length > 0;) {
      const query = intents.select().where([{ entryId: In(ids) }, { spentBy: In(ids) }]);
      const links = (await this.select(intents, query)).flatMap(({ entryId, spentBy }) =>
        spentBy === null ? [] : [[entryId, spentBy]],
      );
      ids = links.flat().filter((id) => !linked.has(id));
      const added = ids.length > 0 ? await this.entries.findBy({ id: In(ids) }) : [];
      for (const entry of added) linked.set(entry.id, [entry]);
      for (const link of links) {
        const members = [...new Set(link.flatMap((id) => linked.get(id) ?? []))];
        for (const { id } of members) linked.set(id, members);
      }
      ids = added.map(({ id }) => id);
    }
    return linked;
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
