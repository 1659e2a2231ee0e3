import type { ForeignKeys, Key } from './foreign-keys.js';
import { implies, queriesIn, type QueryParts, type Source } from './query-parts.js';

/** What a transaction has done. Times only put its statements in order. */
export interface History {
  insertedAt(key: Key, id: string): number | undefined;
  lastWrittenAt(table: string): number;
}

interface Column {
  readonly source?: Source;
  readonly keys: readonly Key[];
  /** Its alias and name. */
  readonly place: string;
}

const ID = /^(?:(\d+)|'([\w-]+)')$/;
const COLUMN = /^(?:(.+)\.)?([^.]+)$/;

/**
 * Whether a read meets only the transaction's new rows and rows that refer to them. `text` has its
 * values in place, and is one `SELECT` without `UNION` or `WITH`.
 */
export function readsOnlyNewRows(text: string, keys: ForeignKeys, history: History): boolean {
  return queriesIn(text).every((query) => query && keepsToNewRows(query, keys, history));
}

function keepsToNewRows(
  { sources, where }: QueryParts,
  foreignKeys: ForeignKeys,
  history: History,
): boolean {
  /** The sources with a column that can hold only new ids. */
  const tied = new Set<Source>();
  const tiedColumns = new Set<string>();
  /** The sources that have a part in every row of the result, so that their ON holds for all. */
  const required = new Set(sources.filter(({ isOptional }) => !isOptional));
  let earliest = Infinity;

  const find = (reference: string): Column => {
    const [, alias, name = ''] = COLUMN.exec(reference.replaceAll('`', '')) ?? [];
    const source = sources.find((each) => (alias ? each.alias === alias : sources.length === 1));
    const keys = source ? foreignKeys.keysIn(source.table, name) : [];
    return { source, keys, place: `${source?.alias}.${name.toLowerCase()}` };
  };
  const isNew = (key: Key, value: string): boolean => {
    const [, number, id = number] = ID.exec(value) ?? [];
    if (id === undefined) {
      const { keys, place } = find(value);
      return keys.length === 1 && keys[0] === key && tiedColumns.has(place);
    }
    const at = history.insertedAt(key, id);
    earliest = Math.min(earliest, at ?? Infinity);
    return at !== undefined;
  };
  const ties = (condition: string, source: Source): boolean => {
    const places = new Set<string>();
    const isTied = implies(condition, ({ column, others }) =>
      [[column, ...others], ...(others.length === 1 ? [[...others, column]] : [])].some(
        ([reference = '', ...values]) => {
          const { source: owner, keys, place } = find(reference);
          const holds = owner === source && keys.some((key) => values.every((v) => isNew(key, v)));
          if (holds) places.add(place);
          return holds;
        },
      ),
    );
    // With `a = 1 OR b = 1`, the row is tied but neither column is.
    if (isTied && places.size === 1) for (const place of places) tiedColumns.add(place);
    return isTied;
  };

  // One source can tie the next, in any order.
  for (let rounds = sources.length; rounds > 0; rounds--) {
    for (const source of sources) {
      const conditions = [where, ...[...required].map(({ on }) => on)];
      const isRequired = conditions.filter((condition) => ties(condition, source)).length > 0;
      if (isRequired) required.add(source);
      if (isRequired || ties(source.on, source)) tied.add(source);
    }
  }

  // Such a source has no rows yet, so neither has the query, whatever else it joins.
  const isEmpty = (source: Source): boolean =>
    tied.has(source) && history.lastWrittenAt(source.table) < earliest;
  return tied.size === sources.length || [...required].some(isEmpty);
}
