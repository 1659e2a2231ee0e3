import { readFileSync, writeFileSync } from 'node:fs';
import { idempotencyEntities, idempotencyMigrations } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { databases, describeEach, useDatabase } from '../support/index.js';

/** A column or constraint to a line, so that a diff shows which one changed. */
function spread(statement: string): string {
  return statement.replace(
    /^(CREATE TABLE \S+ \()|, (?=["`]\w+["`] |[A-Z])/g,
    (_, head = ',') => `${head}\n  `,
  );
}

describeEach(databases, 'the schema', (name) => {
  const database = useDatabase(name);
  let dataSource: DataSource;

  beforeAll(async () => {
    dataSource = await new DataSource({
      ...database.options,
      entities: idempotencyEntities,
      migrations: idempotencyMigrations,
    }).initialize();
  });
  afterAll(() => dataSource?.destroy());

  async function missingStatements() {
    const { upQueries } = await dataSource.driver.createSchemaBuilder().log();
    // TypeORM's own order depends on which entity's file the process happened to load first.
    const tableOf = (query: string) => /idempotency_\w+/.exec(query)![0];
    return upQueries.map(({ query }) => query).sort((a, b) => tableOf(a).localeCompare(tableOf(b)));
  }

  it('is as its report says; a change needs a new migration, then npm run update:reports', async () => {
    const statements = await missingStatements();
    const migrations = await dataSource.runMigrations();
    expect(await missingStatements()).toEqual([]);

    const report = [
      ...migrations.map((migration) => `-- ${migration.name}\n`),
      ...statements.map((statement) => `\n${spread(statement).trim()};\n`),
    ].join('');
    const file = new URL(`./reports/${name}.sql`, import.meta.url);
    if (process.env.UPDATE_REPORTS) writeFileSync(file, report);
    expect(report).toBe(readFileSync(file, 'utf8'));
  });
});
