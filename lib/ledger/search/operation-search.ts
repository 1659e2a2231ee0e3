import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { Keyring } from '../../core/keys/keyring.js';
import { openDescription } from '../description.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { HistoryReader } from '../history/history.reader.js';
import type { OperationHistory } from '../history/operation-history.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { Candidates, type Hits } from './candidates.js';
import { fieldsOf, Matcher, namesId, type SearchMatch, type Span } from './matching.js';
import { SearchIndex } from './search-index.js';
import { parseSearch } from './search-text.js';
import { isName } from './words.js';

const MAX_RESULTS = 50;
/** How many of the entries that the indexes name are read, and how many of the newest. */
const MAX_CANDIDATES = 500;
const MAX_RECENT = 2000;

export interface SearchResult {
  /** The best first. Each matches every word but those that were ignored. */
  found: { operation: OperationHistory; matches: SearchMatch[] }[];
  /** Words that match nothing at all. They are left out only beside an id that was found. */
  ignored: string[];
  /** The text is longer than a search takes, so nothing was looked for. */
  isTooLong: boolean;
  /** More may match. */
  isPartial: boolean;
  /**
   * Operations before this time were searched only in part. `encrypted`: not by their titles.
   * `not_indexed`: perhaps only by their exact ids, until the sweeper has caught up.
   */
  limit?: { since: Date; cause: 'encrypted' | 'not_indexed' };
}

interface Matched {
  readonly entry: IdempotencyEntry;
  readonly matches: Span[];
  readonly unmatched: number[];
}

/** Finds operations by what a person has: a number, a name, a receipt, or several of them. */
@Injectable()
export class OperationSearch {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly index: SearchIndex,
    private readonly candidates: Candidates,
    private readonly histories: HistoryReader,
    private readonly keyring: Keyring,
  ) {}

  async search(text: string): Promise<SearchResult> {
    const parsed = parseSearch(text);
    const { words, isCut } = parsed;
    if (words.length === 0 || isCut)
      return { found: [], ignored: [], isTooLong: isCut, isPartial: false };

    let hits = await this.candidates.hitsFor(parsed);
    if (words.length > 1 && mayHaveMore(words, hits, new Set(bestOf(hits)), true))
      hits = await this.candidates.readFurther(hits);
    const ids = bestOf(hits);
    const named = ids.length > 0 ? await this.entries.findBy({ id: In(ids) }) : [];
    const { recent, limit } = await this.recent();
    const matched = await this.match(words, [...named, ...recent], hits);

    const { chosen, ignored } = choose(matched, words, hits);
    const shown = chosen.slice(0, MAX_RESULTS);
    const operations = await this.histories.of(shown.map(({ entry }) => entry));
    const found = operations.map((operation) => ({
      operation,
      matches: summarize(shown.find(({ entry }) => entry.id === operation.id)?.matches ?? []),
    }));
    const isPartial =
      chosen.length > MAX_RESULTS || mayHaveMore(words, hits, new Set(ids), chosen.length > 0);
    return { found, ignored, isTooLong: false, isPartial, limit };
  }

  /** What the index does not cover: its backlog, and encrypted titles. */
  private async recent(): Promise<Pick<SearchResult, 'limit'> & { recent: IdempotencyEntry[] }> {
    const unindexed = await this.candidates.recent(false, MAX_RECENT);
    const indexed = this.index.hasTitles ? [] : await this.candidates.recent(true, MAX_RECENT);
    const limits = [
      { cause: 'not_indexed' as const, oldest: unindexed[MAX_RECENT - 1] },
      { cause: 'encrypted' as const, oldest: indexed[MAX_RECENT - 1] },
    ].flatMap(({ cause, oldest }) => (oldest ? { cause, since: new Date(oldest.acceptedAt) } : []));
    const [limit] = limits.sort((a, b) => b.since.getTime() - a.since.getTime());
    return { recent: [...unindexed, ...indexed], limit };
  }

  private async match(
    words: string[],
    found: IdempotencyEntry[],
    hits: Hits[],
  ): Promise<Matched[]> {
    const entries = [...new Map(found.map((entry) => [entry.id, entry])).values()];
    const references = await this.referencesOf(entries.map(({ id }) => id));
    const byId = hits.filter(({ id }) => id !== undefined);
    const matcher = new Matcher(words);
    return entries.map((entry) => {
      const known = byId
        .filter((hit) => hit.found.some(({ entryId }) => entryId === entry.id))
        .map(({ start, end, id = '' }): Span => ({ field: 'id', value: id, start, end }));
      const title = openDescription(this.keyring, entry);
      const fields = fieldsOf(entry, references.get(entry.id) ?? [], title);
      return { entry, ...matcher.match(fields, known) };
    });
  }

  private async referencesOf(ids: string[]): Promise<Map<string, { reference: string | null }[]>> {
    const byEntry = new Map(ids.map((id) => [id, [] as { reference: string | null }[]]));
    if (ids.length === 0) return byEntry;
    const { effects } = this.tables.all;
    const query = effects.select(['entryId', 'reference']).where({ entryId: In(ids) });
    for (const effect of effects.read(await this.database.select(query)))
      byEntry.get(effect.entryId)?.push(effect);
    return byEntry;
  }
}

/** The ids of the entries to read: first those that rare words, or several, name. */
function bestOf(hits: readonly Hits[]): string[] {
  const scores = new Map<string, { weight: number; acceptedAt: number }>();
  for (const { found, isCut, start, end } of hits) {
    const weight = (end - start) * (isCut ? 1 : 10 + 1000 / found.length);
    for (const { entryId, acceptedAt } of found)
      scores.set(entryId, { weight: (scores.get(entryId)?.weight ?? 0) + weight, acceptedAt });
  }
  return [...scores]
    .sort(([, a], [, b]) => b.weight - a.weight || b.acceptedAt - a.acceptedAt)
    .slice(0, MAX_CANDIDATES)
    .map(([id]) => id);
}

/** The results, best first, and the words that were left out to get them. */
function choose(
  matched: readonly Matched[],
  words: readonly string[],
  hits: readonly Hits[],
): { chosen: Matched[]; ignored: string[] } {
  // Order 1 comes before the orders of account 1.
  const ordered = matched.toSorted(
    (a, b) =>
      Number(b.matches.some(namesId)) - Number(a.matches.some(namesId)) ||
      b.entry.acceptedAt - a.entry.acceptedAt,
  );
  const complete = ordered.filter(({ unmatched }) => unmatched.length === 0);
  // "ch 5" is the receipt ch_5, if there is one, and not Charlie's order 5.
  const whole = complete.filter(({ matches }) => matches.length === 1 && matches.every(namesId));
  if (words.length > 1 && whole.length > 0) return { chosen: whole, ignored: [] };
  if (complete.length > 0) return { chosen: complete, ignored: [] };

  // A word that matches elsewhere may be another customer's name, and a number another order.
  const isNoise = words.map(
    (word, at) =>
      isName(word) &&
      !hits.some(({ start, end }) => start === at && end === at + 1) &&
      matched.every(({ unmatched }) => unmatched.includes(at)),
  );
  const chosen = ordered.filter(
    ({ matches, unmatched }) => matches.some(namesId) && unmatched.every((at) => isNoise[at]),
  );
  return { chosen, ignored: chosen.length > 0 ? words.filter((_, at) => isNoise[at]) : [] };
}

/** False if some word is so rare that every entry which has it was read. */
function mayHaveMore(
  words: readonly string[],
  hits: readonly Hits[],
  read: ReadonlySet<string>,
  hasResults: boolean,
): boolean {
  return words.every((word, at) => {
    const own = hits.filter(({ start, end }) => start <= at && at < end);
    // A name without any hit may be ignored, or be that of the operation.
    if (own.length === 0) return isName(word) && hasResults && hits.some(({ isCut }) => isCut);
    return own.some(({ isCut, found }) => isCut || found.some(({ entryId }) => !read.has(entryId)));
  });
}

/** Each field once. */
function summarize(spans: readonly Span[]): SearchMatch[] {
  const fields = [...new Set(spans.map(({ field }) => field))];
  return fields.map((field) => {
    const values = spans.flatMap((span) => (span.field === field ? span.value : []));
    return { field, value: [...new Set(values)].join(' ') };
  });
}
