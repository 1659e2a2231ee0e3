import { Injectable } from '@nestjs/common';
import { In, IsNull, type ObjectLiteral, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { tagOf } from '../../protocol/identity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { effectIdsIn, intentIdOf } from '../identities.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import type { Span } from './matching.js';
import { SearchIndex, type TermHit } from './search-index.js';
import { spellingsOf, type Phrase, type SearchText } from './search-text.js';
import { idFormOf, isName, termsOfId, termsOfName, wordsOf } from './words.js';

/** How many entries one term gives, and one exact id. */
const MAX_TERM_HITS = 1000;
const MAX_ID_HITS = 100;
/** How many more a search reads in all, when it has only common words. */
const MAX_FURTHER_HITS = 50_000;

type Range = [lowest: string, highest: string];

/** The entries that an index has for some of a search's words. */
export interface Hits extends Pick<Span, 'start' | 'end'> {
  readonly found: readonly TermHit[];
  /** The index has more. */
  readonly isCut: boolean;
  /** Set for a key or id, which only the index can match, since its text is not stored. */
  readonly id?: string;
  /** The terms that were looked for, unless it was an exact text. */
  readonly range?: Range;
}

/** Finds the entries that may match a search. Each read follows an index, and has a limit. */
@Injectable()
export class Candidates {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly index: SearchIndex,
  ) {}

  async hitsFor({ words, phrases }: SearchText): Promise<Hits[]> {
    const hits: Hits[] = [];
    for (const phrase of phrases) hits.push(...(await this.byExactText(phrase)));

    const pairs = words.slice(1).map((_, start) => ({ start, end: start + 2 }));
    const singles = words.map((_, start) => ({ start, end: start + 1 }));
    const spans = new Map(
      [...singles, ...pairs, ...phrases].map((it) => [`${it.start}-${it.end}`, it]),
    );
    for (const { start, end } of spans.values()) {
      for (const range of rangesOf(words.slice(start, end)))
        hits.push({ start, end, ...(await this.byTerms(range, MAX_TERM_HITS)) });
    }
    return hits.filter(({ found }) => found.length > 0);
  }

  /** Two common names may meet only in an entry that is among the newest of neither. */
  async readFurther(hits: readonly Hits[]): Promise<Hits[]> {
    const cut = hits.filter(({ isCut, range }) => isCut && range);
    const limit = Math.max(MAX_TERM_HITS, Math.floor(MAX_FURTHER_HITS / cut.length));
    const further: Hits[] = [];
    for (const hit of hits) {
      const more = hit.isCut && hit.range && (await this.byTerms(hit.range, limit));
      further.push({ ...hit, ...more });
    }
    return further;
  }

  /** The newest entries that are, or are not, indexed. */
  async recent(isIndexed: boolean, limit: number): Promise<IdempotencyEntry[]> {
    const { entries } = this.tables.all;
    const query = entries
      .select()
      .where({ isIndexed: isIndexed ? 1 : IsNull() })
      .orderBy('entry.isIndexed', 'DESC')
      .addOrderBy('entry.acceptedAt', 'DESC');
    return entries.read(await this.database.select(query.limit(limit)));
  }

  private async byTerms(range: Range, limit: number): Promise<Omit<Hits, 'start' | 'end'>> {
    const found = await this.index.find(...range, limit);
    return { found, isCut: found.length === limit, range };
  }

  private async byExactText({ text, start, end }: Phrase): Promise<Hits[]> {
    const { entries, effects, intents } = this.tables.all;
    const spellings = spellingsOf(text);
    const tags = spellings.map((spelling) => tagOf(spelling));
    const ids = spellings.flatMap(effectIdsIn);
    const ofEntries = (): SelectQueryBuilder<IdempotencyEntry> =>
      entries.select(['acceptedAt']).addSelect('entry.id', 'entryId');
    const numbers = wordsOf(text).flatMap((word) => (isName(word) ? [] : tagOf(idFormOf([word]))));

    const searches: [SelectQueryBuilder<ObjectLiteral>, string, string[], id?: string][] = [
      [ofEntries(), 'businessTag', [...tags, ...numbers]],
      [ofEntries(), 'referenceTag', tags],
      [ofEntries(), 'accountTag', tags],
      [effects.select(['entryId']), 'referenceTag', tags],
      [ofEntries(), 'keyTag', tags, text],
      [ofEntries(), 'id', ids, text],
      [effects.select(['entryId']), 'id', ids, text],
      [intents.select(['entryId']), 'id', [...ids, ...spellings.map(intentIdOf)], text],
    ];
    const hits: Hits[] = [];
    for (const [query, column, values, id] of searches) {
      if (values.length === 0) continue;
      // Ordered by the column, or the limit could lead a database to scan the table for early matches.
      query.where({ [column]: In(values) }).orderBy(`${query.alias}.${column}`, 'DESC');
      if (column === 'accountTag') query.addOrderBy('entry.acceptedAt', 'DESC');
      const rows = await this.database.select(query.limit(MAX_ID_HITS));
      const found = rows.map((row) => ({
        entryId: String(row.entryId),
        acceptedAt: Number(row.acceptedAt ?? 0),
      }));
      hits.push({ start, end, found, isCut: found.length === MAX_ID_HITS, id });
    }
    return hits;
  }
}

/** A name that is matched whole comes apart from the longer ones, which could crowd it out. */
function rangesOf(words: readonly string[]): Range[] {
  const ids = termsOfId(words).map((term): Range => [term, term]);
  const joined = words.join('');
  if (!isName(joined)) return ids;
  const [own, highest] = termsOfName(joined);
  const longer: Range[] = own === highest ? [] : [[own, highest]];
  return [...ids, [own, own], ...longer];
}
