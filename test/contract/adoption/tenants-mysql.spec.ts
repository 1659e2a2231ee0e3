import { databases, describeEach, useDatabase } from '../../support/index.js';
import { messageOf, useStage } from '../transaction/stage.js';
import { ROUTES } from './routes.js';
import { aroundQueries, as, tenants, wrappingRunners } from './tenants.js';

const mysqlFamily = databases.filter((name) => name === 'mysql' || name === 'mariadb');

describeEach(mysqlFamily, "a wrapper that sets MySQL's session", (name) => {
  const others = [useDatabase(name), useDatabase(name)];
  const database = useDatabase(name);
  beforeAll(() => database.query('CREATE PROCEDURE enter_tenant(id text) SET @tenant = id'));

  const KINDS = {
    'a variable': ['@tenant', aroundQueries('SET @tenant = ?', 'SET @tenant = NULL')],
    'a procedure': ['@tenant', aroundQueries('CALL enter_tenant(?)', 'SET @tenant = NULL')],
    'USE, on connect()': [
      'DATABASE()',
      wrappingRunners((runner, { connect, release }, tenant) => {
        let ready;
        const use = (connection, id) => connection.promise().query('USE ??', [id]);
        runner.connect = () => (ready ??= connect().then((on) => use(on, tenant).then(() => on)));
        runner.release = async () => {
          if (ready) await use(await ready, database.id);
          return release();
        };
      }),
    ],
    'a variable, on the driver': [
      '@tenant',
      ({ driver }) => {
        const obtain = driver.obtainMasterConnection.bind(driver);
        driver.obtainMasterConnection = async () => {
          const tenant = tenants.getStore() ?? null;
          const connection = await obtain();
          await connection.promise().query('SET @tenant = ?', [tenant]);
          return connection;
        };
      },
    ],
  };

  describe.each(Object.keys(KINDS))('by %s', (kind) => {
    const [expression, wrap] = KINDS[kind];
    const app = useStage({ database });
    beforeAll(() => wrap(app.dataSource));
    const read = async (manager) => (await manager.query(`SELECT ${expression} AS id`))[0].id;
    const nobody = () => (expression === '@tenant' ? null : database.id);

    it.each(ROUTES)('keeps parallel and nested tenants apart on %s', async (route) => {
      const [a, b] = others.map(({ id }) => id);
      const { json } = await app.play(async ({ manager }) => {
        const parallel = await Promise.all([a, b, a].map((id) => as(id, () => read(manager))));
        const nested = await as(a, () =>
          manager.transaction(async (own) => [await as(b, () => read(manager)), await read(own)]),
        );
        return [...parallel, ...nested, await read(manager)];
      }, route);

      expect(json).toEqual([a, b, a, b, a, nobody()]);
    });

    it('leaves no tenant in the pool after a rollback', async () => {
      await app.playAndFail(({ dataSource }) =>
        as(others[0].id, () => read(dataSource.createQueryRunner())),
      );
      const later = await Promise.all([1, 2, 3, 4].map(() => read(app.dataSource)));

      expect(later).toEqual(later.map(nobody));
    });
  });

  describe('by hand', () => {
    const app = useStage({ database });

    it.each(ROUTES)("gives each runner's variable back as it was, on %s", async (route) => {
      const literals = ['9007199254740993', `'it''s ?'`, '1.50', `x'00ff'`];
      const { json } = await app.play(async ({ dataSource }) => {
        const runners = literals.map(() => dataSource.createQueryRunner());
        for (const [at, runner] of runners.entries())
          await runner.query(`SET @v = ${literals[at]}`);
        const same = runners.map((runner, at) =>
          runner
            .query(`SELECT HEX(@v) = HEX(${literals[at]}) AS same`)
            .finally(() => runner.release()),
        );
        return (await Promise.all(same)).map(([row]) => Number(row.same));
      }, route);

      expect(json).toEqual([1, 1, 1, 1]);
    });

    it("refuses a wrapper's SET ROLE", async () => {
      aroundQueries('SET ROLE ?', 'DO 0')(app.dataSource);
      const { text } = await app.play(({ manager }) =>
        messageOf(as('a', () => manager.query('SELECT 1'))),
      );

      expect(text).toContain('cannot be kept from');
    });
  });
});
