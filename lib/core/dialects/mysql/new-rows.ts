import { isConflict, type AppStatement } from '../session.js';
import { join, raw, sql, unionOf } from '../sql.js';
import { statementsOf } from '../statement-text.js';
import type { ForeignKeys, Key } from './foreign-keys.js';
import { generatedIds, tableOfInsert, uuidsIn, valuesFor } from './inserted-ids.js';
import { sendMysql, type MysqlConnection } from './mysql-connection.js';
import { readsOnlyNewRows, type History } from './new-row-reads.js';
import { hasWrite } from './row-access.js';
import { wordsOf } from './stored-code.js';

/** Any other statement may undo or commit an insert, or change what a table's name means. */
const KEEPS_ROWS = /^[\s(]*(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|SET|SHOW|DO|RELEASE)\b/i;
const SAVEPOINT = /^(ROLLBACK TO )?SAVEPOINT (\w+)$/;

/** What is known of a statement before it is sent. */
export interface Circumstances {
  readonly hasSnapshot: boolean;
  readonly runsStoredCode: boolean;
}

/**
 * The rows that a transaction has inserted. Until it commits, a foreign key keeps everyone else from
 * referring to them, so even an old snapshot shows all the rows that do.
 */
export class NewRows implements History {
  private now = 0;
  private readonly ids = new Map<Key, Map<string, number>>();
  private readonly savepoints = new Map<string, number>();
  /** By the words of the tables' names. */
  private readonly writes = new Map<string, number>();
  private storedCodeRanAt = 0;

  constructor(
    private readonly foreignKeys: ForeignKeys,
    private readonly connection: MysqlConnection,
  ) {}

  /** Whether the read meets only these rows, and rows that refer to them. */
  cover({ text, values }: AppStatement): boolean {
    if (this.ids.size === 0) return false;
    return readsOnlyNewRows(this.connection.format(text, values), this.foreignKeys, this);
  }

  insertedAt(key: Key, id: string): number | undefined {
    return this.ids.get(key)?.get(id);
  }

  lastWrittenAt(table: string): number {
    const writtenAt = this.writes.get(wordsOf(table).at(-1) ?? '') ?? 0;
    return Math.max(writtenAt, this.storedCodeRanAt);
  }

  /** Every statement of the app must be sent through here, or be followed by `forget`. */
  async watch(
    { text, values }: AppStatement,
    { hasSnapshot, runsStoredCode }: Circumstances,
    send: () => Promise<unknown>,
  ): Promise<unknown> {
    const now = ++this.now;
    const parts = statementsOf(text, 'mysql');
    if (!parts.every((part) => KEEPS_ROWS.test(part))) this.forget();
    if (runsStoredCode) this.storedCodeRanAt = now;
    const keys = this.foreignKeys.keysOf(tableOfInsert(text) ?? '');
    if (keys.length > 0 || (this.ids.size > 0 && parts.some(hasWrite))) {
      for (const word of wordsOf(text)) this.writes.set(word, now);
    }
    if (keys.length === 0) return send();

    const insert = this.connection.format(text, values);
    const columns = [];
    for (const key of keys) {
      const given = valuesFor(key, insert);
      // A trigger may store another id than the one that is given.
      const uuids = runsStoredCode ? [] : uuidsIn(given);
      const isReused = hasSnapshot && uuids.length > 0 && (await this.mayShowRowsOf(key, uuids));
      columns.push({ key, given, uuids: isReused ? [] : uuids });
    }
    const result = await send();
    for (const { key, given, uuids } of columns) {
      for (const id of [...uuids, ...generatedIds(key, given, result)]) {
        this.ids.set(key, (this.ids.get(key) ?? new Map<string, number>()).set(id, now));
      }
    }
    return result;
  }

  /** For one of the module's own savepoint commands. */
  noteControl(command: string): void {
    const [, isRollback, name] = SAVEPOINT.exec(command) ?? [];
    if (!name) return;
    if (isRollback) this.forget(this.savepoints.get(name));
    else this.savepoints.set(name, this.now);
  }

  forget(after = 0): void {
    for (const ids of this.ids.values()) {
      for (const [id, at] of ids) if (at > after) ids.delete(id);
    }
  }

  /** An app can use a uuid again, and the snapshot may still have the rows of its earlier owner. */
  private async mayShowRowsOf({ referrers }: Key, uuids: string[]): Promise<boolean> {
    const reads = referrers.map(
      ({ table, column }) =>
        sql`SELECT 1 FROM ${raw(table)} WHERE ${raw(column)} IN (${join(uuids)})`,
    );
    try {
      return (await sendMysql(this.connection, unionOf(reads))).length > 0;
    } catch (error) {
      // A deadlock has ended the transaction. A missing table must not fail the app's insert.
      if (isConflict(error)) throw error;
      return true;
    }
  }
}
