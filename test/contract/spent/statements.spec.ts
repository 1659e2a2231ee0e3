// Which raw statements spend a key.
import { ServiceUnavailableException } from '@nestjs/common';
import { DataSource, type QueryRunner } from 'typeorm';
import { databases, describeEach, isServer, useDatabase } from '../../support/index.js';
import { useRoutes } from '../adoption/routes.js';
import { type Handler, Note } from '../transaction/stage.js';

const READS = {
  postgres: [
    'SELECT id FROM note ORDER BY RANDOM()',
    `SELECT json_build_object('a', 1), jsonb_set('{}', '{a}', to_jsonb(1))`,
    `SELECT age(now()), date_part('day', now()), split_part(md5('a'), 'b', 1)`,
    'SELECT lag(n) OVER (ORDER BY n) FROM generate_series(1, 3) AS numbers(n)',
    'SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id), gen_random_uuid() FROM note',
  ],
  mysql: [
    'SELECT id FROM note ORDER BY RAND()',
    `SELECT JSON_OBJECT('a', 1), JSON_UNQUOTE('"a"')`,
    `SELECT CURDATE(), DATEDIFF(NOW(), FROM_UNIXTIME(1)), CONCAT_WS('-', UUID(), LEFT('ab', 1))`,
    'SELECT ST_X(POINT(1, 2)), FOUND_ROWS()',
  ],
  sqlite: [
    'SELECT id FROM note ORDER BY RANDOM()',
    `SELECT json_object('a', 1), datetime('now'), printf('%d', 1), hex(randomblob(2)), typeof(1)`,
  ],
};

const BEGINS = {
  postgres: [
    'BEGIN ISOLATION LEVEL SERIALIZABLE',
    'start transaction isolation level repeatable read, read write, not deferrable;',
    '/* mine */ BEGIN WORK READ WRITE',
    'BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE',
  ],
  mysql: [
    'START TRANSACTION READ WRITE',
    'START TRANSACTION WITH CONSISTENT SNAPSHOT, READ WRITE',
    '/* mine */ BEGIN WORK',
  ],
  sqlite: ['BEGIN IMMEDIATE', 'BEGIN EXCLUSIVE TRANSACTION'],
};

let texts = 0;
const insert = () => `INSERT INTO note (text) VALUES ('note ${texts++}')`;

describeEach(databases, 'a key', (database) => {
  const family = !isServer(database) ? 'sqlite' : database === 'postgres' ? database : 'mysql';
  const app = useRoutes(database);
  const otherDatabase = useDatabase(database);
  let second: DataSource;
  beforeAll(async () => {
    const options = { ...otherDatabase.options, entities: [Note], synchronize: true };
    second = await new DataSource({ ...options, multipleStatements: true }).initialize();
  });
  afterAll(() => second.destroy());
  beforeEach(() => second.manager.clear(Note));

  const on = (dataSource: DataSource, work: (runner: QueryRunner) => Promise<unknown>) => {
    const runner = dataSource.createQueryRunner();
    return work(runner).finally(() => runner.release());
  };
  const sendAll = (statements: string[]) =>
    on(second, async (runner) => {
      for (const statement of statements) await runner.query(statement);
    });
  const stream = async (runner: QueryRunner, text: string) => (await runner.stream(text)).toArray();

  describe.each(['/attempt', '/not-ambient'])('on %s', (route) => {
    /** Runs `handler`, answers 503 and retries. `rows` are those of the second data source. */
    async function outcomeOf(handler: Handler) {
      let runs = 0;
      const first = await app.play(async (injected) => {
        runs++;
        await handler(injected);
        throw new ServiceUnavailableException();
      }, route);

      expect([first.status, (await first.retry()).status]).toEqual([503, 503]);
      return { runs, rows: await second.manager.count(Note) };
    }

    const FREE = { runs: 2, rows: 0 };
    const SPENT = { runs: 1, rows: 1 };

    it.each(READS[family])('stays free after %s', async (text) => {
      const read: Handler = ({ manager }) => manager.query(text).then(() => second.query(text));
      expect(await outcomeOf(read)).toEqual(FREE);
    });

    it.each(BEGINS[family])('stays free after %s and a rollback', async (begin) => {
      expect(await outcomeOf(() => sendAll([begin, insert(), 'ROLLBACK']))).toEqual(FREE);
    });

    it.each(BEGINS[family])('is spent by %s and a commit', async (begin) => {
      expect(await outcomeOf(() => sendAll([begin, insert(), 'COMMIT -- mine']))).toEqual(SPENT);
    });

    if (family === 'sqlite') return;
    const [begin] = BEGINS[family];

    it.each([
      ['a second BEGIN', () => [begin, insert(), begin, 'COMMIT']],
      ['a commit behind a read', () => [begin, insert(), 'SELECT 1; COMMIT']],
      ['a chained commit', () => [begin, insert(), 'COMMIT AND CHAIN', 'ROLLBACK']],
      ['a write after a rollback', () => [begin, 'ROLLBACK AND NO CHAIN', insert()]],
    ])('is spent with %s', async (_, statements) => {
      expect(await outcomeOf(() => sendAll(statements()))).toEqual(SPENT);
    });

    it('is spent by a streamed write', async () => {
      const text = () => insert() + (database === 'mysql' ? '' : ' RETURNING id');
      expect(await outcomeOf(() => on(second, (runner) => stream(runner, text())))).toEqual(SPENT);
    });

    it('stays free after a streamed read, and a streamed write that rolls back', async () => {
      const work = async (runner: QueryRunner) => {
        await stream(runner, 'SELECT id FROM note');
        await runner.startTransaction();
        await stream(runner, insert());
        await runner.rollbackTransaction();
      };
      expect(await outcomeOf(() => on(second, work))).toEqual(FREE);
    });

    it("is spent by a streamed write on the app's data source, unless that is undone", async () => {
      const { runs } = await outcomeOf(({ dataSource }) =>
        on(dataSource, (runner) => stream(runner, insert())),
      );
      expect([runs, await app.count(Note)]).toEqual(route === '/attempt' ? [2, 0] : [1, 1]);
    });

    if (family !== 'postgres') return;

    it("is spent by the app's own function with a name like a built-in one", async () => {
      await second.query(`CREATE OR REPLACE FUNCTION json_import() RETURNS void
        LANGUAGE sql AS $$ ${insert()} $$`);
      expect(await outcomeOf(() => second.query('SELECT json_import() AS id'))).toEqual(SPENT);
    });
  });
});
