import { Injectable } from '@nestjs/common';
import type { SelectQueryBuilder } from 'typeorm';
import { Database } from '../storage/database.js';
import type { IdempotencyDecision } from '../ledger/entities/decision.entity.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { IdempotencyEntry } from '../ledger/entities/entry.entity.js';
import type { IdempotencyIntent } from '../ledger/entities/intent.entity.js';
import { EntryRepository } from '../ledger/storage/entry.repository.js';
import { businessTagsOf, effectIdsIn } from '../ledger/identities.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { Reviews } from '../ledger/review/reviews.js';
import { tagOf } from '../protocol/identity.js';
import { parseKey } from '../protocol/key.js';

const PAGE_SIZE = 25;

export const FILTERS = ['account', 'operation', 'key', 'businessId', 'reference'] as const;

export type Filters = Partial<Record<(typeof FILTERS)[number], string>>;

export interface Listing {
  readonly rows: { entry: IdempotencyEntry; effects: IdempotencyEffect[] }[];
  readonly now: number;
  readonly isFirstPage: boolean;
  /** The cursor of the following page, if there is one. */
  readonly next?: string;
}

/** Everything that the ledger stores about one operation. */
export interface EntryDetails {
  readonly entry: IdempotencyEntry;
  readonly effects: IdempotencyEffect[];
  readonly decisions: IdempotencyDecision[];
  /** The intents that were issued on it, and the one that it spent. */
  readonly intents: IdempotencyIntent[];
  /** The entries that took its business id after it was refused. */
  readonly followers: IdempotencyEntry[];
  readonly isRunning: boolean;
  readonly now: number;
}

/** The console's reads. Each follows an index and a cursor, so none slows as the ledger grows. */
@Injectable()
export class EntrySearch {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly reviews: Reviews,
  ) {}

  /** Lists the matching entries, newest first. With no filter, those that need a person, oldest first. */
  async list(filters: Filters, cursor = ''): Promise<Listing> {
    const isSearch = Object.values(filters).some(Boolean);
    const by = isSearch ? 'acceptedAt' : 'attentionSince';
    const now = await this.database.now();
    const query = this.selectMatching(filters);
    if (!isSearch) query.andWhere('entry.attentionSince <= :now', { now });

    const [past, direction] = isSearch ? (['<', 'DESC'] as const) : (['>', 'ASC'] as const);
    const [, at, id] = /^(\d{1,15})-([0-9a-f]{32})$/.exec(cursor) ?? [];
    if (at && id) {
      query
        .andWhere(`entry.${by} ${past}= :at`, { at: Number(at) })
        .andWhere(`(entry.${by} ${past} :at OR entry.id ${past} :id)`, { id });
    }
    query
      .orderBy(`entry.${by}`, direction)
      .addOrderBy('entry.id', direction)
      .limit(PAGE_SIZE + 1);
    const found = this.tables.all.entries.read(await this.database.select(query));

    const page = found.slice(0, PAGE_SIZE);
    const effects = await this.entries.effectsOf(page.map((entry) => entry.id));
    const last = found.length > PAGE_SIZE ? page.at(-1) : undefined;
    return {
      rows: page.map((entry) => ({
        entry,
        effects: effects.filter(({ entryId }) => entryId === entry.id),
      })),
      now,
      isFirstPage: at === undefined,
      next: last && `${last[by]}-${last.id}`,
    };
  }

  async open(id: string): Promise<EntryDetails | undefined> {
    const [entry] = await this.entries.findBy({ id });
    if (!entry) return undefined;
    const { intents } = this.tables.all;
    const intentRows = await this.database.select(
      intents.select().where([{ entryId: id }, { spentBy: id }]),
    );
    const { account, operation, businessId } = entry;
    const tags = businessId === null ? undefined : businessTagsOf(account, operation, businessId);
    return {
      entry,
      followers: tags ? await this.entries.findBy({ ...tags, follows: id }) : [],
      effects: await this.entries.effectsOf([id]),
      decisions: await this.reviews.history(id),
      intents: intents.read(intentRows),
      isRunning: entry.local === 'unfinished' && (await this.database.isLocked(id)),
      now: await this.database.now(),
    };
  }

  private selectMatching(filters: Filters): SelectQueryBuilder<IdempotencyEntry> {
    const { account, operation, key, businessId, reference } = filters;
    const query = this.tables.all.entries.select();
    if (account) query.andWhere({ accountTag: tagOf(account) });
    // MySQL ignores case here. A stricter test would read all of an operation's entries for a typo.
    if (operation) query.andWhere({ operation });
    if (key) query.andWhere({ keyTag: tagOf(parseKey(key) ?? key) });
    if (businessId) query.andWhere({ businessTag: tagOf(businessId) });
    if (reference) query.andWhere(...this.hasReference(reference));
    return query;
  }

  /** Also matches the key that a provider was sent, since an unknown effect has no reference. */
  private hasReference(reference: string): [condition: string, parameters: object] {
    const { entries, effects } = this.tables.all;
    const effectIds = effectIdsIn(reference);
    const sources = [
      entries.select(['id']).where('entry.referenceTag = :tag'),
      effects.select(['entryId']).where('effect.referenceTag = :tag'),
      ...(effectIds.length > 0
        ? [effects.select(['entryId']).where('effect.id IN (:...effectIds)')]
        : []),
    ];
    const union = sources.map((source) => source.getQuery()).join(' UNION ');
    // A derived table, since MySQL would run a bare UNION once for every entry.
    return [
      `entry.id IN (SELECT found.id FROM (${union}) found)`,
      { tag: tagOf(reference), effectIds },
    ];
  }
}
