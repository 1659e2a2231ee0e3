import type { DataSource, Driver, EntityMetadata, QueryRunner } from 'typeorm';
import { Semaphore } from '../semaphore.js';
import { join, raw, sql, type Row, type Sql, type SqlValue } from '../sql.js';
import type { Dialect, SingleConnection } from '../dialect.js';
import { createOwnRunner } from '../typeorm/runners.js';
import type { Session } from '../session.js';
import { SqliteSession } from './sqlite.session.js';

interface SqlJsDatabase {
  exec(text: string, values: SqlValue[]): { columns: string[]; values: unknown[][] }[];
}

interface BetterSqliteDatabase {
  prepare(text: string): {
    reader: boolean;
    all(values: readonly SqlValue[]): Row[];
    run(values: readonly SqlValue[]): void;
  };
}

/** sql.js and better-sqlite3. */
export class SqliteDialect implements Dialect {
  readonly now = raw(`CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)`);
  readonly poolSize = 1;
  readonly isolation = 'SERIALIZABLE';
  readonly factoryIsolation = 'SERIALIZABLE';
  readonly byPrimaryKey = raw('');
  readonly shared: SingleConnection;

  constructor(readonly dataSource: DataSource) {
    // The driver hands everyone the same runner, and the module needs one to itself.
    const Runner = createOwnRunner(dataSource).constructor as new (driver: Driver) => QueryRunner;
    const runner = new Runner(dataSource.driver);
    this.shared = {
      runner: Object.assign(runner, { manager: dataSource.createEntityManager(runner) }),
      turn: new Semaphore(),
      execute: (statement) => this.execute(statement),
    };
  }

  render(statement: Sql): string {
    return statement.text(() => '?');
  }

  canChangeNewerRows(): boolean {
    return false;
  }

  pathOf(metadata: EntityMetadata): string[] {
    return metadata.tablePath.split('.');
  }

  isAnyOf(column: Sql, ids: readonly string[]): Sql {
    return sql`${column} IN (${join(ids)})`;
  }

  /** No link carries a row, so none is too long to read with its claim. */
  isLongerThan(): Sql {
    return raw('0');
  }

  deleteByKey(table: Sql, condition: Sql): Sql {
    return sql`DELETE FROM ${table} WHERE ${condition}`;
  }

  unlessPresent(insert: Sql, key: Sql): Sql {
    return sql`${insert} ON CONFLICT (${key}) DO NOTHING`;
  }

  deleteBatch(table: Sql, condition: Sql): Sql {
    return this.deleteByKey(table, condition);
  }

  async connect(): Promise<Session> {
    await this.shared.turn.acquire();
    return new SqliteSession(this.shared);
  }

  connectForBackground(): Promise<Session> {
    return this.connect();
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  private execute(statement: Sql): Row[] {
    const text = this.render(statement);
    const database: unknown = Reflect.get(this.dataSource.driver, 'databaseConnection');
    if (this.dataSource.options.type === 'sqljs') {
      const [result] = (database as SqlJsDatabase).exec(text, [...statement.values]);
      const toRow = (values: unknown[]): Row =>
        Object.fromEntries(values.map((value, index) => [result?.columns[index], value])) as Row;
      return result?.values.map(toRow) ?? [];
    }
    const prepared = (database as BetterSqliteDatabase).prepare(text);
    if (prepared.reader) return prepared.all(statement.values);
    prepared.run(statement.values);
    return [];
  }
}
