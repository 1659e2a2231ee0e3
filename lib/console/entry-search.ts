import { Injectable } from '@nestjs/common';
import { In, type ObjectLiteral, type SelectQueryBuilder } from 'typeorm';
import type { IdempotencyEntry } from '../ledger/entities/entry.entity.js';
import { effectIdsIn, intentIdOf } from '../ledger/identities.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { tagOf } from '../protocol/identity.js';
import { parseKey } from '../protocol/key.js';
import { Database } from '../storage/database.js';
import { CAUSES, causeSql, type Cause } from './causes.js';
import { spellingsOf, wordsOf } from './spellings.js';

const PAGE_SIZE = 25;

/** No index has the entries of one id in order of time, so no more than this many are read. */
const MAX_MATCHES = 50;

export const FILTERS = ['account', 'operation', 'key', 'businessId', 'reference'] as const;

/** Each must match exactly. */
export type Filters = Partial<Record<(typeof FILTERS)[number], string>>;

export interface Listing {
  readonly entries: IdempotencyEntry[];
  /** The cursor of the following page, if there is one. */
  readonly next?: string;
  /** So many entries have the id that some are left out. */
  readonly isPartial?: boolean;
}

type Query = SelectQueryBuilder<IdempotencyEntry>;

/** Finds entries for the console. Each read follows an index, so none slows as the ledger grows. */
@Injectable()
export class EntrySearch {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** The entries that need a person, oldest first. */
  waiting(now: number, cause?: Cause, cursor?: string): Promise<Listing> {
    const query = this.tables.all.entries.select().where('entry.attentionSince <= :now', { now });
    if (cause) query.andWhere(`${causeSql(this.tables.all)} = ${CAUSES.indexOf(cause)}`);
    return this.page([query], 'attentionSince', cursor);
  }

  /** How many entries need a person, for each cause that some have. */
  async count(now: number): Promise<[Cause, number][]> {
    const query = this.tables.all.entries
      .select([])
      .addSelect(causeSql(this.tables.all), 'cause')
      .addSelect('COUNT(*)', 'total')
      .where('entry.attentionSince <= :now', { now })
      .groupBy('cause');
    const rows = await this.database.select(query);
    return CAUSES.flatMap((cause, place) =>
      rows
        .filter((row) => Number(row.cause) === place)
        .map(({ total }): [Cause, number] => [cause, Number(total)]),
    );
  }

  /** The entries that match every filter, newest first. */
  filter(filters: Filters, cursor?: string): Promise<Listing> {
    return this.page([this.selectMatching(filters)], 'acceptedAt', cursor);
  }

  /** Takes the text as one value, and if nothing has it, as words such as "Order 1" or "Alice 1". */
  async search(text: string, filters: Filters, cursor?: string): Promise<Listing> {
    const whole = spellingsOf(text);
    const named = await this.named(whole, filters);
    const listed = await this.listed(whole, filters, cursor);
    if (named.entries.length + listed.entries.length > 0) {
      // Order 1 comes before the orders of account 1.
      const first = cursor ? [] : named.entries;
      return { ...named, ...listed, entries: [...first, ...listed.entries] };
    }

    const words = wordsOf(text).flatMap(spellingsOf);
    if (words.length === 0) return listed;
    for (const accounts of [words, undefined]) {
      const found = await this.named(words, filters, accounts);
      if (found.entries.length > 0) return found;
    }
    return this.listed(words, filters, cursor);
  }

  /** The entries that have one of the values as an id, key or reference, and one of the `accounts`. */
  private async named(values: string[], filters: Filters, accounts?: string[]): Promise<Listing> {
    const tags = values.map((value) => tagOf(value));
    const id = await this.entryIdsFor(values);
    const wanted = { businessTag: tags, keyTag: tags, referenceTag: tags, id };
    const entries: IdempotencyEntry[] = [];
    let isPartial = false;
    for (const [column, among] of Object.entries(wanted)) {
      if (among.length === 0) continue;
      const query = firstWith(this.selectMatching(filters), column, among);
      if (accounts) {
        // The sum keeps the database off the account's index, under which it may have any number.
        // Tags are integers, which SQLite would not take a parameter for beside a sum.
        query.andWhere(`entry.accountTag + 0 IN (${accounts.map((it) => tagOf(it)).join()})`);
      }
      const found = await this.read(query);
      isPartial ||= found.length > MAX_MATCHES;
      entries.push(...found.slice(0, MAX_MATCHES).sort((a, b) => b.acceptedAt - a.acceptedAt));
    }
    return { entries, isPartial };
  }

  /** The values that may be an entry's id, and the entries of the effects and intents that they name. */
  private async entryIdsFor(values: string[]): Promise<string[]> {
    const { effects, intents } = this.tables.all;
    const ids = values.flatMap(effectIdsIn);
    const tags = values.map((value) => tagOf(value));
    const sources = [
      firstWith(effects.select(['entryId']), 'referenceTag', tags),
      ...(ids.length > 0 ? [firstWith(effects.select(['entryId']), 'id', ids)] : []),
      firstWith(intents.select(['entryId']), 'id', [...ids, ...values.map(intentIdOf)]),
    ];
    const found = [...ids];
    for (const source of sources) {
      const rows = await this.database.select(source);
      found.push(...rows.map(({ entryId }) => entryId as string));
    }
    return found;
  }

  /** The entries that have one of the values as their account or operation. */
  private listed(values: string[], filters: Filters, cursor?: string): Promise<Listing> {
    const queries = [...new Set(values)].flatMap((value) => [
      this.selectMatching(filters).andWhere({ accountTag: tagOf(value) }),
      this.selectMatching(filters).andWhere({ operation: value }),
    ]);
    return this.page(queries, 'acceptedAt', cursor);
  }

  /** Merges the queries' pages, since an index keeps the order for only one value at a time. */
  private async page(
    queries: Query[],
    by: 'acceptedAt' | 'attentionSince',
    cursor = '',
  ): Promise<Listing> {
    const [past, direction] =
      by === 'acceptedAt' ? (['<', 'DESC'] as const) : (['>', 'ASC'] as const);
    const [, at, id] = /^(\d{1,15})-([0-9a-f]{32})$/.exec(cursor) ?? [];
    const found = new Map<string, IdempotencyEntry>();
    for (const query of queries) {
      if (at && id) {
        query
          .andWhere(`entry.${by} ${past}= :at`, { at: Number(at) })
          .andWhere(`(entry.${by} ${past} :at OR entry.id ${past} :id)`, { id });
      }
      query.orderBy(`entry.${by}`, direction).addOrderBy('entry.id', direction);
      for (const entry of await this.read(query.limit(PAGE_SIZE + 1))) found.set(entry.id, entry);
    }
    const sorted = [...found.values()].sort(
      (a, b) => Number(a[by]) - Number(b[by]) || (a.id < b.id ? -1 : 1),
    );
    if (direction === 'DESC') sorted.reverse();
    const entries = sorted.slice(0, PAGE_SIZE);
    const last = sorted.length > PAGE_SIZE ? entries.at(-1) : undefined;
    return { entries, next: last && `${last[by]}-${last.id}` };
  }

  private async read(query: Query): Promise<IdempotencyEntry[]> {
    return this.tables.all.entries.read(await this.database.select(query));
  }

  private selectMatching(filters: Filters): Query {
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

/** Ordered by the column, or the limit could lead a database to scan the table for early matches. */
function firstWith<Entity extends ObjectLiteral>(
  query: SelectQueryBuilder<Entity>,
  column: string,
  values: string[],
): SelectQueryBuilder<Entity> {
  return query
    .andWhere({ [column]: In(values) })
    .orderBy(`${query.alias}.${column}`)
    .limit(MAX_MATCHES + 1);
}
