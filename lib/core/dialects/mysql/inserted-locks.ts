import type { AppStatement } from '../session.js';

const INSERT = /^\s*INSERT\s+INTO\s+([^\s(]+)/i;
const DELETE = /^\s*DELETE\s+FROM\s+([^\s;]+)/i;

interface InsertedRow {
  readonly table: string;
  readonly values: readonly unknown[];
  isBeforeRead: boolean;
}

/**
 * Notices a row that serves as a lock: it is inserted, other tables are read, and it is deleted.
 * Until that delete it looks like any other row, so the reads cannot be given a locking clause.
 */
export class InsertedLocks {
  /** One of them has guarded a read that saw the rows from before it. */
  hasGuardedStaleRead = false;
  /** The latest of each table. */
  private readonly rows = new Map<string, InsertedRow>();

  /** For a statement that is sent after the snapshot was made. */
  noteWrite({ text, values = [] }: AppStatement): void {
    const table = tableIn(INSERT, text);
    if (table) this.rows.set(table, { table, values: Object.values(values), isBeforeRead: false });
    const row = this.rows.get(tableIn(DELETE, text));
    this.hasGuardedStaleRead ||=
      row?.isBeforeRead === true &&
      Object.values(values).every((each) => row.values.includes(each));
  }

  noteStaleRead(text: string): void {
    const words = text.toLowerCase().split(/[^\w$]+/);
    for (const row of this.rows.values()) row.isBeforeRead ||= !words.includes(row.table);
  }
}

/** Its name in lower case, without quotes or a database. Empty if the statement is of another kind. */
function tableIn(statement: RegExp, text: string): string {
  const path = statement.exec(text)?.[1] ?? '';
  return path
    .slice(path.lastIndexOf('.') + 1)
    .replaceAll('`', '')
    .toLowerCase();
}
