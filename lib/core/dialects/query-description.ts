import type { DataSource, EntityMetadata } from 'typeorm';
import {
  conditionsOf,
  normalize,
  valuesOf,
  type Conditions,
  type Query,
} from './query-conditions.js';
import { codeOf } from './statement-text.js';

/** Which rows a statement asks for. */
interface Rows {
  /**
   * Two statements that share one of these ask for the same rows. There is one for each primary key
   * that it names, or else one for all of its conditions.
   */
  readonly selectors: readonly string[];
  /** Whether it reaches no rows but those with these primary keys. */
  readonly isByKey: boolean;
}

/** What the text of a read shows. */
export interface ReadDescription extends Rows {
  readonly tables: ReadonlySet<string>;
  /** What it compares columns with. Absent if any new row may change its result. */
  readonly values?: ReadonlySet<string>;
}

/** What the text of a write shows. */
export interface WriteDescription extends Rows {
  /** The values of its new rows, if it only adds rows. */
  readonly values?: readonly string[];
}

const READ_TABLE = /\b(?:from|join)\s+([^\s(),;]+)/g;
const WRITTEN_TABLE = /\b(?:into|(?<!\b(?:for|do|key)\s)update|delete\s+from)\s+([^\s(),;]+)/;
const FIRST_READ_TABLE = /\bfrom\s+([^\s(),;]+)(?:\s+(?:as\s+)?([^\s(),;]+))?/;
const CHANGED_TABLE = /^(?:update|delete\s+from)\s+([^\s(),;]+)(?:\s+(?:as\s+)?([^\s(),;]+))?/;
const ANY_TABLE = /\b(?:from|join|update|into|using)\s+[^\s(]/g;
/** As to find the next invoice number. */
const HIGHEST_OR_PATTERN = /\b(?:max\s*\(|desc\s+limit\b|i?like\b)/;

const primaryKeys = new WeakMap<readonly EntityMetadata[], Map<string, string[]>>();

export function describeRead(read: Query, dataSource: DataSource): ReadDescription {
  const text = normalize(read.text);
  const conditions = conditionsOf(read);
  return {
    ...rowsOf(text, FIRST_READ_TABLE, conditions, dataSource),
    tables: new Set([...text.matchAll(READ_TABLE)].map(([, path]) => nameOf(path))),
    values: HIGHEST_OR_PATTERN.test(text) ? undefined : new Set([...conditions.values()].flat()),
  };
}

export function describeWrite(write: Query, dataSource: DataSource): WriteDescription {
  const text = fromFirstWord(write, dataSource.options.type);
  if (CHANGED_TABLE.test(text)) return rowsOf(text, CHANGED_TABLE, conditionsOf(write), dataSource);
  const onlyAdds = /^insert\b/.test(text) && !/\b(?:update|select)\b/.test(text);
  return { selectors: [], isByKey: false, values: onlyAdds ? valuesOf(write) : undefined };
}

/** Whether a write to one of the read's tables seems to change its result. */
export function changes(write: WriteDescription, read: ReadDescription): boolean {
  if (write.values) return !read.values || write.values.some((value) => read.values?.has(value));
  return !write.isByKey || !read.isByKey || asksForSameRows(write, read);
}

export function asksForSameRows(one: Rows, other: Rows): boolean {
  const selectors = new Set(one.selectors);
  return other.selectors.some((selector) => selectors.has(selector));
}

export function tableWrittenBy(write: Query, driver: string): string {
  return nameOf(WRITTEN_TABLE.exec(fromFirstWord(write, driver))?.[1]);
}

/** Without the comments before it. */
function fromFirstWord({ text }: Query, driver: string): string {
  return normalize(text.slice(Math.max(0, codeOf(text, driver).search(/\S/))));
}

function rowsOf(text: string, table: RegExp, conditions: Conditions, dataSource: DataSource): Rows {
  if (conditions.size === 0) return { selectors: [text], isByKey: false };
  const [, path = '', alias] = table.exec(text) ?? [];
  const isAlone = text.match(ANY_TABLE)?.length === 1;
  // The table's own columns get one spelling. A bare name may be another table's, if there is one.
  const qualifiers = [alias, path, nameOf(path), isAlone ? '' : undefined];
  const spell = (column: string): string =>
    qualifiers.includes(column.replace(/\.?[^.]*$/, '')) ? `${path}.${nameOf(column)}` : column;
  const values = new Map([...conditions].map(([column, list]) => [spell(column), list]));

  const key = primaryKeyOf(nameOf(path), dataSource).map((name) => values.get(`${path}.${name}`));
  if (!key.every((list) => list !== undefined)) {
    const sorted = [...values]
      .map(([column, list]) => `${column}=${list.toSorted().join()}`)
      .sort();
    return { selectors: [`${path} ${sorted.join(' ')}`], isByKey: false };
  }
  const selectors = Array.from(
    { length: Math.max(...key.map((list) => list.length)) },
    (_, row) => `${path} ${key.map((list) => list[row] ?? list[0]).join()}`,
  );
  return { selectors, isByKey: isAlone && !/\bor\b/.test(text) };
}

/** A table that no entity describes is taken to have an `id`. */
function primaryKeyOf(table: string, { entityMetadatas }: DataSource): string[] {
  let keys = primaryKeys.get(entityMetadatas);
  if (!keys) {
    keys = new Map();
    for (const { tableName, primaryColumns } of entityMetadatas) {
      const names = primaryColumns.map(({ databaseName }) => normalize(databaseName));
      if (names.length > 0) keys.set(normalize(tableName), names);
    }
    primaryKeys.set(entityMetadatas, keys);
  }
  return keys.get(table) ?? ['id'];
}

/** Without its schema, or a column without its table. */
function nameOf(path = ''): string {
  return path.slice(path.lastIndexOf('.') + 1);
}
