import type { DataSource } from 'typeorm';

/** Notes the statements that make the tables. TypeORM calls it for each query. */
export class SchemaLog {
  readonly statements: string[] = [];

  logQuery(sql: string) {
    if (/^(CREATE|ALTER|DROP) /.test(sql)) this.statements.push(sql);
  }

  logQueryError() {}
  logQuerySlow() {}
  logSchemaBuild() {}
  logMigration() {}
  log() {}
}

/** Each value is read as the server's own text, so that no driver rounds or parses it. */
async function insertOf(dataSource: DataSource, table: string, columns: string[]) {
  const { driver, options } = dataSource;
  const isMysql = options.type === 'mysql' || options.type === 'mariadb';
  const names = columns.map((column) => driver.escape(column));
  const texts = names.map((name) => `CAST(${name} AS ${isMysql ? 'CHAR' : 'TEXT'}) AS ${name}`);
  const rows = await dataSource.query(
    `SELECT ${texts.join(', ')} FROM ${driver.escape(table)} ORDER BY 1`,
  );
  const literalOf = (text: string | null) => {
    if (text === null) return 'NULL';
    return `'${(isMysql ? text.replaceAll('\\', '\\\\') : text).replaceAll("'", "''")}'`;
  };
  const values = rows.map((row) => `(${columns.map((column) => literalOf(row[column]))})`);
  return `INSERT INTO ${driver.escape(table)} (${names}) VALUES\n${values.join(',\n')}`;
}

/** One statement for each table of the app, and for TypeORM's list of migrations. */
export async function insertsOf(dataSource: DataSource): Promise<string[]> {
  const inserts = [await insertOf(dataSource, 'migrations', ['timestamp', 'name'])];
  for (const { tableName, columns } of dataSource.entityMetadatas) {
    const names = columns.map(({ databaseName }) => databaseName);
    inserts.push(await insertOf(dataSource, tableName, names));
  }
  return inserts;
}
