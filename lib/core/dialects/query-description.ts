import { inspect } from 'node:util';
import type { AppStatement } from './session.js';
import { codeOf } from './statement-text.js';

export type Query = Pick<AppStatement, 'text' | 'values'>;

/** What the text of a read shows. */
export interface ReadDescription {
  /** The same for two reads that differ only in their bounds, such as the current time. */
  readonly signature: string;
  readonly tables: ReadonlySet<string>;
  /** What it compares columns with. Absent if any new row may change its result. */
  readonly values?: ReadonlySet<string>;
  /** Present if it asks one table for rows by their `id`. */
  readonly ids?: ReadonlySet<string>;
}

/** What the text of a write shows. With neither list, it may change any row. */
export interface WriteDescription {
  /** The values of its new rows, if it only adds rows. */
  readonly values?: readonly string[];
  /** Present if it picks its rows by their `id`. */
  readonly ids?: readonly string[];
}

const PARAMETER = /((?<![-@#>])[<>]=?\s*|\bBETWEEN\s+|\bAND\s+)?(?:\$(\d+)|\?)/gi;
const READ_TABLE = /\b(?:FROM|JOIN)\s+([^\s(),;]+)/gi;
const WRITTEN_TABLE = /\b(?:INTO|(?<!\b(?:FOR|DO|KEY)\s)UPDATE|DELETE\s+FROM)\s+([^\s(),;]+)/i;
/** As to find the next invoice number. */
const HIGHEST_OR_PATTERN = /\b(?:MAX\s*\(|DESC\s+LIMIT\b|I?LIKE\b)/i;
const COMPARED = /(?:=|\bIN\b)\s*(?:\w*\(\s*)*((?:(?:'[^']*'|\d+\b)[,\s]*)+)/gi;
const COMPARED_WITH_ID = new RegExp(String.raw`\bid["\`]?\s*${COMPARED.source}`, 'gi');
const VALUE = /'[^']*'|\b\d+\b/g;
/** Only so much of a value counts, which keeps a large one from being copied. */
const MAX_VALUE_LENGTH = 4096;

export function describeRead(read: Query): ReadDescription {
  const signature = withValues(read);
  const tables = new Set([...read.text.matchAll(READ_TABLE)].map(([, path]) => nameOf(path)));
  const ids = tables.size === 1 ? idsIn(signature) : undefined;
  const values = HIGHEST_OR_PATTERN.test(read.text) ? undefined : valuesAfter(COMPARED, signature);
  return { signature, tables, values: values && new Set(values), ids: ids && new Set(ids) };
}

export function describeWrite(write: Query): WriteDescription {
  const text = withValues(write);
  const onlyAdds = /^\s*INSERT\b/i.test(text) && !/\b(?:UPDATE|SELECT)\b/i.test(write.text);
  return onlyAdds ? { values: valuesIn(text) } : { ids: idsIn(text) };
}

/** Whether a write to one of the read's tables seems to change its result. */
export function changes(write: WriteDescription, { values, ids }: ReadDescription): boolean {
  if (write.values) return !values || write.values.some((value) => values.has(value));
  return !write.ids || !ids || write.ids.some((id) => ids.has(id));
}

export function tableWrittenBy({ text }: Query, driver: string): string {
  const start = Math.max(0, codeOf(text, driver).search(/\S/));
  return nameOf(WRITTEN_TABLE.exec(text.slice(start))?.[1]);
}

function withValues({ text, values }: Query): string {
  let position = 0;
  return text.replace(PARAMETER, (_, bound: string | undefined, number: string | undefined) => {
    const value = values?.[number ? Number(number) - 1 : position++];
    return bound ?? [value].flat().map(literalOf).join();
  });
}

/** In lower case, since a database may ignore case. MySQL stores a boolean as a number. */
function literalOf(value: unknown): string {
  const plain = typeof value === 'boolean' ? Number(value) : value;
  const text = typeof plain === 'object' ? inspect(plain) : String(plain);
  return `'${text.slice(0, MAX_VALUE_LENGTH).toLowerCase().replaceAll("'", '_')}'`;
}

function idsIn(text: string): string[] | undefined {
  const ids = /\sOR\s/i.test(text) ? [] : valuesAfter(COMPARED_WITH_ID, text);
  return ids.length > 0 ? ids : undefined;
}

function valuesAfter(comparison: RegExp, text: string): string[] {
  return [...text.matchAll(comparison)].flatMap(([, list = '']) => valuesIn(list));
}

function valuesIn(text: string): string[] {
  return (text.match(VALUE) ?? []).map((value) => value.replaceAll("'", '').toLowerCase());
}

/** Without its quotes and its schema. */
function nameOf(path = ''): string {
  return path
    .slice(path.lastIndexOf('.') + 1)
    .replace(/["`]/g, '')
    .toLowerCase();
}
