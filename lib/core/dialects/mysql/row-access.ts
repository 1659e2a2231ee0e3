/** What some SQL does that matters to a snapshot. */
export interface RowAccess {
  /** It may wait for another transaction. */
  readonly takesLock: boolean;
  /** It may read rows without locking them, and so as the snapshot has them. */
  readonly readsSnapshot: boolean;
}

export const UNKNOWN_ACCESS: RowAccess = { takesLock: true, readsSnapshot: true };

/** A plain `INSERT` is left out: it waits for no row unless it is a duplicate. */
const TAKES_LOCK =
  /\b(?:UPDATE|DELETE|REPLACE(?!\s*\()|INSERT\s+IGNORE|INSERT\b[^;]*\bSELECT|FOR\s+SHARE|LOCK\s+IN\s+SHARE|GET_LOCK)\b/i;
/** To the end of its statement, since a write locks what its subqueries read. */
const WRITE = /\b(?:INSERT|(?<!\bFOR\s+)UPDATE|DELETE|REPLACE)\b(?!\s*\()[^;]*/gi;
const QUERY = /\bSELECT\b|(?:^|\(|\b(?:UNION|EXCEPT|INTERSECT|ALL|DISTINCT))\s*TABLE\b/gi;
const READS_TABLE = /\b(?:FROM|TABLE)\b/i;
/** It covers only the query that it ends, and with `OF` only some of that query's tables. */
const LOCKING_CLAUSE = /\bFOR\s+(?:UPDATE|SHARE)\b(?!\s+OF\b)|\bLOCK\s+IN\s+SHARE\b/gi;

const count = (pattern: RegExp, code: string): number => code.match(pattern)?.length ?? 0;

/** `code` is one statement or several, without comments and quoted text. */
export function accessOf(code: string): RowAccess {
  const readsSnapshot = (statement: string): boolean =>
    READS_TABLE.test(statement) && count(QUERY, statement) > count(LOCKING_CLAUSE, statement);
  return {
    takesLock: TAKES_LOCK.test(code),
    readsSnapshot: code.replace(WRITE, '').split(';').some(readsSnapshot),
  };
}

export function hasWrite(code: string): boolean {
  return count(WRITE, code) > 0;
}

/** Whether it has a query that is no part of a write. */
export function hasQuery(code: string): boolean {
  return count(QUERY, code.replace(WRITE, '')) > 0;
}
