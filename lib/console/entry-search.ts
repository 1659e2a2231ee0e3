import { Injectable } from '@nestjs/common';
import { Database } from '../storage/database.js';
import { join, raw, sql, type Sql } from '../database/sql.js';
import type { IdempotencyDecision } from '../ledger/entities/decision.entity.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { IdempotencyEntry } from '../ledger/entities/entry.entity.js';
import type { IdempotencyIntent } from '../ledger/entities/intent.entity.js';
import { EntryRepository } from '../ledger/storage/entry.repository.js';
import { effectIdIn } from '../ledger/identities.js';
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

/** All that the ledger holds about one operation. */
export interface EntryDetails {
  readonly entry: IdempotencyEntry;
  readonly effects: IdempotencyEffect[];
  readonly decisions: IdempotencyDecision[];
  /** Those issued on it, and the one that it spent. */
  readonly intents: IdempotencyIntent[];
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

  /** With no filter, what needs a person, oldest first. With any, what matches, newest first. */
  async list(filters: Filters, cursor = ''): Promise<Listing> {
    const { column } = this.tables.all.entries;
    const matches = this.conditions(filters);
    const isSearch = matches.length > 0;
    const by = isSearch ? 'acceptedAt' : 'attentionSince';
    const now = await this.database.now();
    const conditions = isSearch ? matches : [sql`${column[by]} <= ${now}`];

    const [past, direction] = isSearch ? [raw('<'), raw('DESC')] : [raw('>'), raw('ASC')];
    const [, at, id] = /^(\d{1,15})-([0-9a-f]{32})$/.exec(cursor) ?? [];
    if (at && id) {
      conditions.push(
        sql`${column[by]} ${past}= ${Number(at)}`,
        sql`(${column[by]} ${past} ${Number(at)} OR ${column.id} ${past} ${id})`,
      );
    }
    const found = await this.entries.where(
      sql`${join(conditions, ' AND ')} ORDER BY ${column[by]} ${direction}, ${column.id} ${direction} LIMIT ${PAGE_SIZE + 1}`,
    );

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
    const [entry] = await this.entries.where(this.entries.hasId(id));
    if (!entry) return undefined;
    const { intents } = this.tables.all;
    const { entryId, spentBy } = intents.column;
    const intentRows = await this.database.query(
      intents.select(sql`${entryId} = ${id} OR ${spentBy} = ${id}`),
    );
    return {
      entry,
      effects: await this.entries.effectsOf([id]),
      decisions: await this.reviews.history(id),
      intents: intentRows.map((row) => intents.read(row)),
      isRunning: entry.local === 'unfinished' && (await this.database.isHeld(id)),
      now: await this.database.now(),
    };
  }

  private conditions({ account, operation, key, businessId, reference }: Filters): Sql[] {
    const { column } = this.tables.all.entries;
    const conditions = [
      account && sql`${column.accountTag} = ${tagOf(account)}`,
      // MySQL ignores case here. A stricter test would read all of an operation's entries for a typo.
      operation && sql`${column.operation} = ${operation}`,
      key && sql`${column.keyTag} = ${tagOf(parseKey(key) ?? key)}`,
      businessId && sql`${column.businessTag} = ${tagOf(businessId)}`,
      reference && this.hasReference(reference),
    ];
    return conditions.filter((condition) => typeof condition === 'object');
  }

  /** The key that a provider was sent counts too: it is all that an unknown effect has. */
  private hasReference(reference: string): Sql {
    const { entries, effects } = this.tables.all;
    const tag = tagOf(reference);
    const effectId = effectIdIn(reference);
    const ofEffects = sql`SELECT ${effects.column.entryId} FROM ${effects.name}`;
    const sources = [
      sql`SELECT ${entries.column.id} AS id FROM ${entries.name} WHERE ${entries.column.referenceTag} = ${tag}`,
      sql`${ofEffects} WHERE ${effects.column.referenceTag} = ${tag}`,
      ...(effectId ? [sql`${ofEffects} WHERE ${effects.column.id} = ${effectId}`] : []),
    ];
    // A derived table, since MySQL would run a bare UNION once for every entry.
    return sql`${entries.column.id} IN (SELECT found.id FROM (${join(sources, ' UNION ')}) found)`;
  }
}
