import { Injectable } from '@nestjs/common';
import { In, type ObjectLiteral, type SelectQueryBuilder } from 'typeorm';
import type { Table } from '../database/table.js';
import { Keyring } from '../keys/keyring.js';
import { openDescription } from '../ledger/description.js';
import type { IdempotencyDecision } from '../ledger/entities/decision.entity.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { IdempotencyEntry } from '../ledger/entities/entry.entity.js';
import type { IdempotencyIntent } from '../ledger/entities/intent.entity.js';
import { businessScopeOf, businessTagsOf } from '../ledger/identities.js';
import { EntryRepository } from '../ledger/storage/entry.repository.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { openReason } from '../outbox/reason.js';
import { Database } from '../storage/database.js';

export interface ShownEffect extends IdempotencyEffect {
  /** `reason`, decrypted. */
  readonly why?: string;
}

/** Everything that the ledger stores about one entry. */
export interface EntryDetails {
  readonly entry: IdempotencyEntry;
  readonly effects: ShownEffect[];
  readonly decisions: IdempotencyDecision[];
  /** The intents that were issued on it, and the one that it spent. */
  readonly intents: IdempotencyIntent[];
  readonly isRunning: boolean;
  readonly now: number;
}

/** The entries of one business id, within its account and operation. An entry with none is alone. */
export interface Story {
  readonly title: string;
  /** The entry by which the story was found. */
  readonly entry: IdempotencyEntry;
  /** Oldest first. */
  readonly tries: EntryDetails[];
}

@Injectable()
export class Stories {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly keyring: Keyring,
  ) {}

  async open(id: string): Promise<Story | undefined> {
    const [story] = await this.of(await this.entries.findBy({ id }), await this.database.now());
    return story;
  }

  /** Each story once, in the place of its first entry. */
  async of(found: IdempotencyEntry[], now: number): Promise<Story[]> {
    if (found.length === 0) return [];
    const all = [...(await this.withBusinessIdsOf(found)), ...found.filter(isAlone)];
    const details = await this.detailsOf([...new Map(all.map((it) => [it.id, it])).values()], now);
    details.sort((a, b) => a.entry.acceptedAt - b.entry.acceptedAt);

    const stories = new Map<string, Story>();
    for (const entry of found) {
      const id = storyIdOf(entry);
      const tries = stories.has(id) ? [] : details.filter((it) => storyIdOf(it.entry) === id);
      if (tries.length > 0) stories.set(id, { title: this.titleOf(entry, tries), entry, tries });
    }
    return [...stories.values()];
  }

  private async withBusinessIdsOf(found: IdempotencyEntry[]): Promise<IdempotencyEntry[]> {
    const where = found.flatMap(({ account, operation, businessId }) =>
      businessId === null ? [] : [businessTagsOf(account, operation, businessId)],
    );
    const { entries } = this.tables.all;
    return where.length > 0 ? this.read(entries, entries.select().where(where)) : [];
  }

  private async detailsOf(entries: IdempotencyEntry[], now: number): Promise<EntryDetails[]> {
    const { decisions, intents } = this.tables.all;
    const ids = entries.map(({ id }) => id);
    const own = { entryId: In(ids) };
    const allEffects = await this.entries.effectsOf(ids);
    const history = decisions.select().where(own).orderBy('decision.position');
    const allDecisions = await this.read(decisions, history);
    const related = intents.select().where([own, { spentBy: In(ids) }]);
    const allIntents = await this.read(intents, related.orderBy('intent.issuedAt'));

    const details: EntryDetails[] = [];
    for (const entry of entries) {
      const isOwn = ({ entryId }: { entryId: string }): boolean => entryId === entry.id;
      details.push({
        entry,
        effects: allEffects
          .filter(isOwn)
          .map((effect) => ({ ...effect, why: openReason(this.keyring, effect) })),
        decisions: allDecisions.filter(isOwn),
        intents: allIntents.filter((intent) => isOwn(intent) || intent.spentBy === entry.id),
        isRunning: entry.local === 'unfinished' && (await this.database.isLocked(entry.id)),
        now,
      });
    }
    return details;
  }

  /** The latest description, since a later try may be for another amount. */
  private titleOf({ operation, businessId }: IdempotencyEntry, tries: EntryDetails[]): string {
    const descriptions = tries.map(({ entry }) => openDescription(this.keyring, entry));
    const fallback = businessId === null ? operation : `${operation} · ${businessId}`;
    return descriptions.filter(Boolean).at(-1) ?? fallback;
  }

  private async read<Entity extends ObjectLiteral>(
    table: Table<Entity>,
    query: SelectQueryBuilder<Entity>,
  ): Promise<Entity[]> {
    return table.read(await this.database.select(query));
  }
}

function isAlone({ businessId }: IdempotencyEntry): boolean {
  return businessId === null;
}

function storyIdOf({ id, account, operation, businessId }: IdempotencyEntry): string {
  return businessId === null ? id : businessScopeOf(account, operation, businessId);
}
