import { Injectable } from '@nestjs/common';
import { In, type QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { OperationRegistry } from '../../core/operation/operation.registry.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { businessTagsOf, scopeLike, scopeOfEntry } from '../identities.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';

/**
 * Finds an operation's entries: those with one business id, within its account, host and
 * operation, or else those that intents have linked. They come oldest first.
 */
@Injectable()
export class OperationEntries {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly registry: OperationRegistry,
  ) {}

  /** The operation of each entry, once, in the place of its first entry. */
  async of(
    found: readonly IdempotencyEntry[],
    transaction?: QueryRunner,
  ): Promise<IdempotencyEntry[][]> {
    const tags = found.flatMap(({ businessId, ...entry }) =>
      businessId === null
        ? []
        : this.scopesOf(entry).map((scope) => businessTagsOf(entry.account, scope, businessId)),
    );
    const sharing = tags.length > 0 ? await this.entries.findBy(tags, transaction) : [];
    const linked = await this.linkedByIntents(
      found.filter(({ businessId }) => businessId === null),
      transaction,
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
    transaction?: QueryRunner,
  ): Promise<Map<string, IdempotencyEntry[]>> {
    const { intents } = this.tables.all;
    const linked = new Map(found.map((entry) => [entry.id, [entry]]));
    for (let ids = [...linked.keys()]; ids.length > 0;) {
      const query = intents.select().where([{ entryId: In(ids) }, { spentBy: In(ids) }]);
      const rows = await this.database.select(query, transaction);
      const links = intents
        .read(rows)
        .flatMap(({ entryId, spentBy }) => (spentBy === null ? [] : [[entryId, spentBy]]));
      ids = links.flat().filter((id) => !linked.has(id));
      const added = ids.length > 0 ? await this.entries.findBy({ id: In(ids) }, transaction) : [];
      for (const entry of added) linked.set(entry.id, [entry]);
      for (const link of links) {
        const members = [...new Set(link.flatMap((id) => linked.get(id) ?? []))];
        for (const { id } of members) linked.set(id, members);
      }
      ids = added.map(({ id }) => id);
    }
    return linked;
  }
}
