import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { wasRefused } from '../status/derived-columns.js';
import {
  groupedFormOf,
  idFormOf,
  isAmount,
  isName,
  namesOf,
  termsOfId,
  termsOfName,
  wordsOf,
} from './words.js';

/** A part of an operation that some of a search's words have matched. */
export interface SearchMatch {
  /** `id`: a key, an intent, or the id of a request or an effect. `reference` is also an effect's. */
  field: 'businessId' | 'reference' | 'id' | 'account' | 'title' | 'operation';
  /** As it is stored, or for a title the words that matched. */
  value: string;
}

/** The words from `start` up to `end` are one way of writing the value. */
export interface Span extends SearchMatch {
  readonly start: number;
  readonly end: number;
}

export function namesId({ field }: SearchMatch): boolean {
  return field === 'businessId' || field === 'reference' || field === 'id';
}

/** What a search can match of an entry. */
export function fieldsOf(
  entry: IdempotencyEntry,
  effects: readonly Pick<IdempotencyEffect, 'reference'>[],
  title: string | undefined,
): SearchMatch[] {
  const values: [SearchMatch['field'], string | null | undefined][] = wasRefused(entry, effects)
    ? [['account', entry.account]]
    : [
        ['businessId', entry.businessId],
        ...[entry, ...effects].map(({ reference }): ['reference', string | null] => [
          'reference',
          reference,
        ]),
        ['account', entry.account],
        ['title', title],
        ['operation', entry.operation],
      ];
  return values.flatMap(([field, value]) => (value ? { field, value } : []));
}

/** The terms under which the fields are indexed. An operation's name only narrows a search. */
export function termsOf(fields: readonly SearchMatch[]): Set<string> {
  return new Set(fields.flatMap(termsOfField));
}

function termsOfField({ field, value }: SearchMatch): string[] {
  const words = wordsOf(value);
  if (field === 'operation' || words.length === 0) return [];
  if (field !== 'title' && field !== 'account') return termsOfId(words);
  // Each name alone, and run together with the next ones, as "De Luca" may be typed.
  const names = namesOf(words)
    .flatMap((run) => [run[0] as string, run.join('')])
    .map((name) => termsOfName(name)[0]);
  if (field === 'account') return [...termsOfId(words), ...names];
  const numbers = words.filter((word) => !isName(word));
  return [...numbers.flatMap((number) => termsOfId([idFormOf([number])])), ...names];
}

/** Some neighbouring words of a search, in the forms in which they are compared. */
interface Run extends Pick<Span, 'start' | 'end'> {
  /** Not set if one is an amount: "20.00" is not order 2000. */
  readonly idForm?: string;
  readonly groupedForm: string;
  /** Set if they have only letters. */
  readonly name?: string;
  /** Set for one word with a digit. */
  readonly number?: string;
}

/** Matches one search with the fields of many entries. */
export class Matcher {
  private readonly runs: Run[] = [];

  constructor(private readonly words: readonly string[]) {
    for (let start = 0; start < words.length; start++) {
      for (let end = start + 1; end <= words.length; end++) {
        const typed = words.slice(start, end);
        const joined = typed.join('');
        const name = isName(joined) ? joined : undefined;
        const number = !name && typed.length === 1 ? numberOf(joined) : undefined;
        const idForm = typed.some(isAmount) ? undefined : idFormOf(typed);
        this.runs.push({ start, end, idForm, groupedForm: groupedFormOf(typed), name, number });
      }
    }
  }

  /**
   * Assigns the words to the fields, from left to right, each time by the longest match. `known`
   * are spans that an index has matched already.
   */
  match(
    fields: readonly SearchMatch[],
    known: readonly Span[],
  ): { matches: Span[]; unmatched: number[] } {
    const spans = [...fields.flatMap((field) => this.spansOf(field)), ...known];
    // Of two matches that are as long, an id says more than a name.
    spans.sort((a, b) => b.end - a.end || Number(namesId(b)) - Number(namesId(a)));
    const matches: Span[] = [];
    const unmatched: number[] = [];
    for (let at = 0; at < this.words.length;) {
      const longest = spans.find(({ start }) => start === at);
      if (longest) matches.push(longest);
      else unmatched.push(at);
      at = longest?.end ?? at + 1;
    }
    return { matches, unmatched };
  }

  private spansOf({ field, value }: SearchMatch): Span[] {
    const own = wordsOf(value);
    const isTitle = field === 'title';
    const [whole, grouped] = [idFormOf(own), groupedFormOf(own)];
    const hasNames = isTitle || field === 'account' || field === 'operation';
    const names = hasNames ? namesOf(own) : [];
    // The digits in an account's id are no number of their own.
    const numbers = isTitle ? own.map(numberOf) : [];
    const spans: Span[] = [];
    for (const { start, end, idForm, groupedForm, name, number } of this.runs) {
      const found =
        (!isTitle && (idForm === whole || groupedForm === grouped)) ||
        (name && findName(names, name)) ||
        (number && own[numbers.indexOf(number)]);
      if (found) spans.push({ field, value: isTitle ? String(found) : value, start, end });
    }
    return spans;
  }
}

/** An amount differs from the id that has its digits. */
function numberOf(word: string): string {
  return idFormOf([word]) + (isAmount(word) ? '.' : '');
}

/** The words of a text that a name matches: "mcdonald" matches "Mc Donald", and "mcd" "McDonald". */
function findName(names: readonly string[][], name: string): string | undefined {
  for (const run of names) {
    let joined = '';
    for (const [index, word] of run.entries()) {
      joined += word;
      if (joined.startsWith(name)) return run.slice(0, index + 1).join(' ');
      if (!name.startsWith(joined)) break;
    }
  }
  return undefined;
}
