import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { describeEach } from '../../support/index.js';
import { Note } from '../transaction/stage.js';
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
