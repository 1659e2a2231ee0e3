import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { describeEach } from '../../support/index.js';
import { messageOf, Note } from '../transaction/stage.js';
import { postgresOnly, ROUTES, useRoutes } from './routes.js';

describeEach(postgresOnly, "a service that changes PostgreSQL's settings", (database) => {
  const app = useRoutes(database, { idempotency: { dispatch: false } });
  beforeEach(() =>
    app.database.query(`
      DROP SCHEMA IF EXISTS tenant CASCADE;
      CREATE SCHEMA tenant;
      CREATE TABLE tenant.note (LIKE public.note INCLUDING ALL)`),
  );

  const saveAfter =
    (statement: string) =>
    ({ manager }) =>
      manager.transaction(async (inner) => {
        await inner.query(statement);
        return inner.save(Note, { text: 'saved' });
      });
  const saveForTenant = saveAfter('SET LOCAL search_path TO tenant');
  const tenantNotes = () => app.database.query('SELECT text FROM tenant.note');

  describe.each([...ROUTES, '/ledger', '/external'])('on %s', (route) => {
    async function expectSuccess(handler) {
      const reply = await app.play(handler, route);
      expect(reply.status).toBe(201);
      if (route !== '/plain') expect((await reply.retry()).text).toBe(reply.text);
    }

    it('writes to the schema of its search_path', async () => {
      await expectSuccess(saveForTenant);

      expect(await tenantNotes()).toEqual([{ text: 'saved' }]);
      expect(await app.texts()).toEqual([]);
    });

    it.each([
      "TIME ZONE 'Pacific/Kiritimati'",
      "DateStyle TO 'German'",
      "bytea_output TO 'escape'",
    ])('may SET LOCAL %s', async (setting) => {
      await expectSuccess(saveAfter(`SET LOCAL ${setting}`));
      expect(await app.texts()).toEqual(['saved']);
    });

    it('may write after a transaction() that it made read only', async () => {
      await expectSuccess(async ({ manager }) => {
        await manager.transaction(async (inner) => {
          await inner.query('SET TRANSACTION READ ONLY');
          await inner.find(Note);
        });
        return manager.save(Note, { text: 'saved' });
      });

      expect(await app.texts()).toEqual(['saved']);
    });
  });

  const tenantOf = async (on) =>
    (await on.query(`SELECT coalesce(current_setting('app.tenant', true), '') AS id`))[0].id;
  const setLocal = (on, id: string) => on.query(`SELECT set_config('app.tenant', $1, true)`, [id]);

  describe.each(ROUTES)('a local setting on %s', (route) => {
    it.each([
      [`SET LOCAL app.tenant = 'a'`],
      [`/* why */ set local "app"."tenant" to 'a'; SELECT 1`],
      [`SELECT set_config('app.tenant', 'a', true)`],
      ['SELECT pg_catalog.set_config($1, $2, $3)', ['app.tenant', 'a', true]],
      [`DO $$ BEGIN EXECUTE format('SET LOCAL app.tenant = %L', 'a'); END $$`],
    ])('ends with the transaction() that ran %s', async (...[statement, values]) => {
      const { json } = await app.play(async ({ manager }) => {
        const inside = await manager.transaction(async (inner) => {
          await inner.query(statement, values);
          return [await tenantOf(inner), await tenantOf(manager), await tenantOf(inner)];
        });
        return [...inside, await tenantOf(manager), await manager.transaction(tenantOf)];
      }, route);

      expect(json).toEqual(['a', '', 'a', '', '']);
    });

    it('follows savepoints, be they nested transactions or raw', async () => {
      const { json } = await app.play(
        ({ manager }) =>
          manager.transaction(async (outer) => {
            await outer.transaction((inner) => setLocal(inner, 'a'));
            const released = await tenantOf(outer);
            const fail = (on) => setLocal(on, 'b').then(() => on.query('SELECT 1 / 0'));
            await messageOf(outer.transaction(fail));
            const undone = await tenantOf(outer);
            await outer.query('SAVEPOINT own');
            await messageOf(fail(outer));
            await outer.query('ROLLBACK TO SAVEPOINT own');
            await tenantOf(manager);
            return [released, undone, await tenantOf(outer)];
          }),
        route,
      );

      expect(json).toEqual(['a', 'a', 'a']);
    });

    it('ends a role before the next statement, and before the record', async () => {
      const isMonitor = async (on) => (await on.query('SHOW role'))[0].role === 'pg_monitor';
      const asMonitor = (on) => on.query('SET LOCAL ROLE pg_monitor').then(() => isMonitor(on));
      const { json } = await app.play(
        async ({ manager }) => [
          await manager.transaction(asMonitor),
          await isMonitor(manager),
          await manager.transaction(asMonitor),
        ],
        route,
      );

      expect(json).toEqual([true, false, true]);
    });
  });

  it('keeps a setting of the session for the attempt, and out of the pool', async () => {
    const { json } = await app.play(async ({ manager }) => {
      await manager.query(`SET app.tenant = 'a'`);
      await manager.transaction((inner) => setLocal(inner, 'b'));
      return [await tenantOf(manager), await manager.transaction(tenantOf)];
    });
    const later = await Promise.all([1, 2, 3, 4].map(() => tenantOf(app.dataSource)));

    expect([json, later.join('')]).toEqual([['a', 'a'], '']);
  });

  it('refuses a local setting whose name is computed', async () => {
    const computed = `SELECT set_config('app.' || 'tenant', 'a', true)`;
    const { text } = await app.play(({ manager }) =>
      messageOf(manager.transaction((inner) => inner.query(computed))),
    );

    expect(text).toContain("Give the setting's name as a literal or a parameter");
  });

  it("leaves the module's tables in reach of its services", async () => {
    await app.play(() => 'earlier', '/ledger', 'earlier');
    const { json } = await app.play(async (injected) => {
      await saveForTenant(injected);
      await app.nest.get(EffectOutbox).enqueue('receipt', {});
      const earlier = { account: 'alice', operation: 'stage.ledger', key: 'earlier' };
      return app.nest.get(OperationLedger).find(earlier);
    }, '/ledger');

    expect(json.state).toBe('completed');
    expect(await app.count('IdempotencyEffect', { name: 'receipt' })).toBe(1);
  });

  it("keeps its record out of a table of the same name in the service's schema", async () => {
    await app.database.query(
      'CREATE TABLE tenant.idempotency_record (LIKE public.idempotency_record INCLUDING ALL)',
    );
    const reply = await app.play(saveForTenant);

    expect((await reply.retry()).replayed).toBe(true);
    expect(await app.database.query('SELECT * FROM tenant.idempotency_record')).toEqual([]);
  });
});
