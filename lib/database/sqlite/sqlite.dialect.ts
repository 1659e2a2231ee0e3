import type { DataSource, Driver, EntityMetadata, QueryRunner } from 'typeorm';
import { Semaphore } from '../semaphore.js';
import { join, raw, sql, type Row, type Sql, type SqlValue } from '../sql.js';
import type { ClaimSession, Dialect } from '../dialect.js';
import { createOwnRunner } from '../typeorm/runners.js';
import type { Session } from '../session.js';
import { SqliteSession, type SqliteConnection } from './sqlite.session.js';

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
  readonly shared: SqliteConnection;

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

  pathOf(metadata: EntityMetadata): string[] {
    return metadata.tablePath.split('.');
  }

  isAnyOf(column: Sql, ids: readonly string[]): Sql {
    return sql`${column} IN (${join(ids)})`;
  }

  unlessPresent(insert: Sql, key: Sql): Sql {
    return sql`${insert} ON CONFLICT (${key}) DO NOTHING`;
  }

  deleteBatch(table: Sql, condition: Sql): Sql {
    return sql`DELETE FROM ${table} WHERE ${condition}`;
  }

  async connect(): Promise<Session> {
    await this.shared.turn.acquire();
    return new SqliteSession(this.shared);
  }

  /**
   * One process serves the file, and it knows its own locks. A read needs no turn: an attempt
   * writes its record only as it commits, and its duplicates get their 409 until it has.
   */
  connectForClaims(): Promise<ClaimSession> {
    const done = (): Promise<void> => Promise.resolve();
    return Promise.resolve({
      exchange: async ({ claims, read }) => {
        await done();
        return {
          granted: claims.map(({ length }) => length),
          rows: read ? this.execute(read) : [],
        };
      },
      recover: done,
      unlockAll: done,
      send: (statement) => done().then(() => this.execute(statement)),
      close: done,
    });
  }

  isLocked(): Sql {
    return raw('0');
  }

  isCommitting(): Sql {
    return raw('0');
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
