import { idempotencyEntities, idempotencyMigrations } from 'nestjs-typeorm-idempotency';
import { DataSource, DefaultNamingStrategy } from 'typeorm';
import {
  createDatabase,
  databases,
  describeEach,
  serverDatabases,
  useDatabase,
} from '../../support/index.js';
import { begin, expectReplay, startPayments, tally, fixtureOf } from './payments-fixture.js';

const snake = (name: string) => name.replace(/(?<=.)[A-Z]/g, '_$&').toLowerCase();

class SnakeCase extends DefaultNamingStrategy {
  override tableName(target: string, given: string | undefined) {
    return `${given ?? snake(target)}s`;
  }

  override columnName(property: string, given: string | undefined) {
    return given ?? snake(property);
  }
}

/** Every column, key and index of the module's tables, as the database describes them. */
async function tablesOf(source: DataSource) {
  const runner = source.createQueryRunner();
  const tables = await runner.getTables(source.entityMetadatas.map(({ tablePath }) => tablePath));
  await runner.release();
  const byName = (list) => [...list].sort((a, b) => a.name.localeCompare(b.name));
  return byName(tables).map(({ name, columns, indices, uniques }) => ({
    name,
    columns: byName(columns),
    indices: byName(indices),
    uniques: byName(uniques),
  }));
}

describeEach(databases, 'the schema', (name) => {
  const naming = { entityPrefix: 'shop_', namingStrategy: new SnakeCase() };
  const cases: [string, object][] = [
    ['default names', {}],
    ['a prefix and a naming strategy', naming],
  ];
  if (name === 'postgres') cases.push(['a schema too', { ...naming, schema: 'Billing' }]);

  describe.each(cases)('with %s', (_, options) => {
    let database;
    beforeEach(async () => {
      database = await createDatabase(name);
      if ('schema' in options) await database.query('CREATE SCHEMA "Billing"');
    });
    afterEach(() => database.drop());

    it('is the same from migrations as from synchronize, and is reverted whole', async () => {
      const source = await new DataSource({
        ...database.options,
        ...options,
        entities: idempotencyEntities,
        migrations: idempotencyMigrations,
      }).initialize();
      try {
        const ran = await source.runMigrations();
        const migrated = await tablesOf(source);
        expect(migrated).toHaveLength(idempotencyEntities.length);
        expect((await source.driver.createSchemaBuilder().log()).upQueries).toEqual([]);

        for (let left = ran.length; left > 0; left--) await source.undoLastMigration();
        expect(await tablesOf(source)).toEqual([]);

        await source.synchronize();
        expect(migrated).toEqual(await tablesOf(source));
      } finally {
        await source.destroy();
      }
    });

    it('serves an app on a named data source that ran the migrations', async () => {
      const typeorm = { name: 'billing', migrations: idempotencyMigrations, migrationsRun: true };
      const app = await startPayments(
        { database },
        {
          typeorm: { ...options, ...typeorm, synchronize: false },
          idempotency: { dataSource: 'billing' },
        },
      );
      try {
        await app.dataSource.synchronize();
        const first = await app.post('/pay', { key: 'k' });

        expectReplay(await app.post('/pay', { key: 'k' }), first);
        expect(await tally(app)).toEqual({ runs: 1, payments: 1, records: 1 });
      } finally {
        await app.close();
      }
    });
  });
});

describeEach(serverDatabases, 'apps that share a server but not their tables', (name) => {
  const [database, otherDatabase] = [useDatabase(name), useDatabase(name)];

  it.each([
    ['a prefix', database, { entityPrefix: 'other_' }],
    ['a database', otherDatabase, {}],
  ])('do not share a key across %s', async (title, theirs, typeorm) => {
    const call = { key: title.replace(' ', '-') };
    const app = await startPayments({ database });
    const other = await startPayments({ database: theirs }, { typeorm });
    const attempt = await begin(app, '/pay', call);
    const reply = await other.post('/pay', call);
    const { runs } = fixtureOf(other);
    await attempt.finish();
    await Promise.all([app.close(), other.close()]);

    expect([reply.status, runs]).toEqual([201, 1]);
  });
});
