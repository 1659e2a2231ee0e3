// What a statement gives back, whether it comes first or finds the transaction open.
import { inspect } from 'node:util';
import type { DataSource, EntityManager } from 'typeorm';
import { databases, describeEach } from '../../support/index.js';
import { Note } from '../transaction/stage.js';
import { Counter, postgresOnly, useRoutes } from './routes.js';

type Service = (manager: EntityManager, dataSource: DataSource) => Promise<unknown>;

const onOwnRunner =
  (work): Service =>
  async (_, dataSource) => {
    const runner = dataSource.createQueryRunner();
    return work(runner).finally(() => runner.release());
  };

const inTurn = (...statements: string[]) =>
  onOwnRunner(async (runner) => {
    const results = [];
    for (const statement of statements) results.push(await runner.query(statement));
    return results.filter(Array.isArray);
  });

const errorOf = (work: Promise<unknown>) =>
  work.catch(({ name, message, query, parameters, code, constraint, position }) => {
    return { name, message, query, parameters, code, constraint, position };
  });

const EVERYWHERE: Record<string, Service> = {
  'the number of changed rows': async (manager) => [
    (await manager.update(Counter, [1, 2], { value: 5 })).affected,
    (await manager.delete(Counter, 3)).affected,
  ],
  'an upsert': (m) => m.upsert(Counter, { id: 1, value: 5 }, ['id']).then(() => m.find(Counter)),
  'a page and its count': (manager) => manager.findAndCount(Counter, { take: 1, skip: 1 }),
  'a save() in chunks': (manager) =>
    manager.save(Note, [{ text: 'a' }, { text: 'b' }, { text: 'c' }], { chunk: 2 }),
  'the error of a duplicate': (manager) => errorOf(manager.insert(Counter, { id: 1, value: 0 })),
  'the error of a missing row': (manager) => errorOf(manager.findOneByOrFail(Counter, { id: 3 })),
  'a statement that ends in a comment': (m) => m.query('SELECT value FROM counter -- all'),
  'a statement that ends in a semicolon': (m) => m.query('SELECT value FROM counter;'),
  "the state of a runner's transaction": onOwnRunner(async (runner) => {
    const states = [runner.isTransactionActive];
    for (const step of ['startTransaction', 'commitTransaction']) {
      await runner[step]();
      states.push(runner.isTransactionActive);
    }
    return states;
  }),
};

const POSTGRES: Record<string, Service> = {
  'values of many types': (manager) =>
    manager.query(
      'SELECT $1::timestamptz a, $2::bytea b, $3::int[] c, $4::jsonb d, $5::bigint e, $6::text f',
      [new Date(0), Buffer.from([0, 255]), [1, 2], { a: [null] }, '9007199254740993', null],
    ),
  'UPDATE with RETURNING': (m) => m.query('UPDATE counter SET value = $1 RETURNING *', [5]),
  'several statements in one string': (m) => m.query('UPDATE counter SET value = 5; SELECT 1'),
  'an empty statement': (manager) => manager.query(''),
  'a DO block': (manager) => manager.query('DO $$ BEGIN UPDATE counter SET value = 5; END $$'),
  'the position of a syntax error': (manager) => errorOf(manager.query('SELECT 1 FROM FROM')),
  'the error of a missing parameter': (m) => errorOf(m.query('SELECT $1::int, $2::int', [1])),
  'a temporary table': inTurn(
    'CREATE TEMPORARY TABLE scratch AS SELECT 1 AS n',
    'SELECT n FROM scratch',
    'DROP TABLE scratch',
  ),
  'a savepoint of its own': (manager) =>
    manager.transaction(async (inner) => {
      await inner.query('SAVEPOINT own');
      await inner.update(Counter, 1, { value: 5 });
      await inner.query('ROLLBACK TO SAVEPOINT own');
      return inner.find(Counter);
    }),
};

const MYSQL: Record<string, Service> = {
  'LAST_INSERT_ID() and ROW_COUNT()': inTurn(
    `INSERT INTO note (text) VALUES ('a')`,
    'SELECT LAST_INSERT_ID() AS id, ROW_COUNT() AS changed',
  ),
  'a session variable': inTurn('SET @total = 5', 'SELECT @total AS total'),
  'a temporary table': inTurn(
    'CREATE TEMPORARY TABLE scratch SELECT 1 AS n',
    'SELECT n FROM scratch',
    'DROP TEMPORARY TABLE scratch',
  ),
};

describeEach(databases, 'a service gets the same with and without the decorator', (database) => {
  const app = useRoutes(database);
  const own = { postgres: POSTGRES, mariadb: MYSQL, mysql: MYSQL }[database];

  async function observe(route: string, service: Service, afterWrite: boolean) {
    const { manager } = app.dataSource;
    await manager.clear(Counter);
    await manager.insert(
      Counter,
      [1, 2].map((id) => ({ id, value: 0 })),
    );
    await manager.clear(Note);
    if (database === 'postgres') await manager.query('ALTER SEQUENCE note_id_seq RESTART');
    if (!own) await manager.query('DELETE FROM sqlite_sequence');

    const { status, text } = await app.play(async ({ manager, dataSource }) => {
      if (afterWrite) await manager.insert(Note, { text: 'first' });
      return inspect(await service(manager, dataSource), { depth: null });
    }, route);
    return { status, text, notes: await app.texts(), counters: await manager.find(Counter) };
  }

  it.each(Object.entries({ ...EVERYWHERE, ...own }))('for %s', async (_, service) => {
    for (const afterWrite of [false, true]) {
      const plain = await observe('/plain', service, afterWrite);

      expect(plain.status).toBe(201);
      expect(await observe('/attempt', service, afterWrite)).toEqual(plain);
    }
  });
});

describeEach(postgresOnly, 'a select builder that writes', (database) => {
  const app = useRoutes(database);
  beforeAll(() =>
    app.database.query(`CREATE FUNCTION add_note() RETURNS int LANGUAGE sql
      AS $$ INSERT INTO note (text) VALUES ('added') RETURNING id $$`),
  );

  it.each<[string, (builder) => unknown]>([
    ['a function', (builder) => builder.select('add_note()').fromDummy()],
    [
      'a common table expression',
      (builder) =>
        builder
          .addCommonTableExpression(
            `INSERT INTO note (text) VALUES ('added') RETURNING id`,
            'added',
          )
          .select('id')
          .from('added', 'added'),
    ],
  ])('in %s commits only with the attempt', async (_, build) => {
    const write = ({ dataSource }) => build(dataSource.createQueryBuilder()).getRawMany();

    await app.playAndFail(write);
    expect(await app.texts()).toEqual([]);
    await app.play(write);
    expect(await app.texts()).toEqual(['added']);
  });
});
