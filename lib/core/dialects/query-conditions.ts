import { inspect } from 'node:util';
import type { AppStatement } from './session.js';

export type Query = Pick<AppStatement, 'text' | 'values'>;

/** The values that a statement compares each column with. */
export type Conditions = ReadonlyMap<string, readonly string[]>;

const PARAMETER = /((?<![-@#>])[<>]=?\s*|\bBETWEEN\s+|\bAND\s+)?(?:\$(\d+)|\?)/gi;
/** A string or a number, or else a word, which `(` may follow. */
const TOKEN = /'([^']*)'|(\d+\b)|([^\s'(),;=<>!]+)(\()?/g;
const STARTS_CONDITION = /^(?:where|on|having|and|or)$/;
const ENDS_CONDITION = /^(?:select|limit|offset|order|group|returning)$/;
const OPERATOR = /^(?:in|any|not|i?like|[^\p{L}_].*)$/u;
/** Only so much of a value counts, which keeps a large one from being copied. */
const MAX_VALUE_LENGTH = 4096;

/**
 * The conditions after `WHERE`, `ON` and `HAVING`, by each column's name as it is written. Bounds, such
 * as the current time, are left out.
 */
export function conditionsOf(query: Query): Conditions {
  const conditions = new Map<string, string[]>();
  let column: string | undefined;
  for (const [, text, number, word = '', call] of withValues(query).matchAll(TOKEN)) {
    const value = text ?? number;
    if (value !== undefined) {
      if (column === undefined) continue;
      if (!conditions.has(column)) conditions.set(column, []);
      conditions.get(column)?.push(value);
    } else if (STARTS_CONDITION.test(word)) column = '';
    else if (ENDS_CONDITION.test(word)) column = undefined;
    else if (column !== undefined && !call && !OPERATOR.test(word)) column = word;
  }
  return conditions;
}

/** Every string and number in the statement. */
export function valuesOf(query: Query): string[] {
  return [...withValues(query).matchAll(TOKEN)].flatMap(([, text, number]) => text ?? number ?? []);
}

/** In lower case, since a database may ignore case, and without the quotes around names. */
export function normalize(text: string): string {
  return text.replace(/["`]/g, '').toLowerCase();
}

function withValues({ text, values }: Query): string {
  let position = 0;
  return normalize(text).replace(PARAMETER, (_, bound?: string, number?: string) => {
    const value = values?.[number ? Number(number) - 1 : position++];
    return bound ?? [value].flat().map(literalOf).join();
  });
}

/** MySQL stores a boolean as a number. */
function literalOf(value: unknown): string {
  const plain = typeof value === 'boolean' ? Number(value) : value;
  const text = typeof plain === 'object' ? inspect(plain) : String(plain);
  return `'${text.slice(0, MAX_VALUE_LENGTH).toLowerCase().replaceAll("'", '_')}'`;
}
