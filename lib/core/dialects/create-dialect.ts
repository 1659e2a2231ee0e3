import type { DataSource } from 'typeorm';
import type { Dialect } from './dialect.js';
import { MysqlDialect } from './mysql/mysql.dialect.js';
import { PostgresDialect } from './postgres/postgres.dialect.js';
import { SqliteDialect } from './sqlite/sqlite.dialect.js';

/** `name` is the data source's, for errors. */
export async function createDialect(dataSource: DataSource, name: string): Promise<Dialect> {
  if (!dataSource.isInitialized) {
    throw new Error(
      `Data source "${name}" is not initialized, so IdempotencyModule cannot use it. ` +
        `Initialize it in its provider's factory, or drop "manualInitialization".`,
    );
  }
  const { type } = dataSource.options;
  switch (type) {
    case 'postgres':
      return PostgresDialect.create(dataSource);
    case 'mysql':
    case 'mariadb':
      return MysqlDialect.create(dataSource);
    case 'sqljs':
    case 'better-sqlite3':
      return new SqliteDialect(dataSource);
    default:
      throw new Error(
        `Data source "${name}" uses the "${type}" driver, on which IdempotencyModule cannot claim ` +
          `a key. Use postgres, mysql, mariadb, better-sqlite3 or sqljs.`,
      );
  }
}
