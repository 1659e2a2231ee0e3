import { APP_INTERCEPTOR } from '@nestjs/core';
import { IdempotencyModule } from 'nestjs-typeorm-idempotency';
import { Column, DataSource, Entity, type EntityManager, PrimaryGeneratedColumn } from 'typeorm';
import { describeEach, Gate, TestDatabase } from '../../support/index.js';
import { messageOf, Note, useStage } from '../transaction/stage.js';
import { postgresOnly, ROUTES } from './routes.js';
import { aroundQueries, as, tenants, WRAPPERS } from './tenants.js';

@Entity('invoice')
class Invoice {
  @PrimaryGeneratedColumn() id: number;
  @Column('text') tenant: string;
}

/** More than the pool has connections. */
const TENANTS = Array.from({ length: 14 }, (_, n) => `tenant-${n}`);
const [A, B] = TENANTS;

function middleware(request, _response, next) {
  return request.query.middleware ? tenants.run(request.query.middleware, next) : next();
}

const interceptor = {
  intercept(context, next) {
    const tenant = context.switchToHttp().getRequest().query.interceptor;
    return tenant ? tenants.run(tenant, () => next.handle()) : next.handle();
  },
};

const ALL_WRAPPERS = {
  ...WRAPPERS,
  'a stored function': aroundQueries('SELECT enter_tenant($1)', 'DISCARD ALL'),
};

const owners = (rows) => rows.map(({ tenant }) => tenant);
const read = (manager: EntityManager) => manager.find(Invoice).then(owners);
const readRaw = (manager: EntityManager) => manager.query('SELECT * FROM invoice').then(owners);

async function bill(manager: EntityManager) {
  const before = await manager.find(Invoice);
  await manager.save(Invoice, { tenant: tenants.getStore() });
  const after = await Promise.all([manager.find(Invoice), manager.query('SELECT * FROM invoice')]);
  return [before, ...after].map((rows) => rows.map(({ tenant }) => tenant));
}

describeEach(postgresOnly, 'row-level security', (name) => {
  // A superuser would bypass the policy.
  const database = new TestDatabase(name);
  const role = database.id;
  const url = Object.assign(new URL(database.url), { username: role, password: role }).href;

  beforeAll(async () => {
    await database.create();
    await database.query(`
      CREATE ROLE ${role} LOGIN PASSWORD '${role}';
      GRANT ALL ON SCHEMA public TO ${role};
      CREATE TABLE invoice (id serial PRIMARY KEY, tenant text NOT NULL);
      CREATE POLICY own ON invoice USING (tenant = current_setting('app.tenant', true));
      CREATE FUNCTION set_tenant(id text) RETURNS text LANGUAGE sql
        AS $$ SELECT set_config('app.tenant', id, false) $$;
      CREATE FUNCTION enter_tenant(id text) RETURNS void LANGUAGE plpgsql
        AS $$ BEGIN PERFORM set_tenant(id); END $$;
      ALTER TABLE invoice OWNER TO ${role}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`);
  });
  afterAll(async () => {
    await database.query(`DROP OWNED BY ${role}; DROP ROLE ${role}`);
    await database.drop();
  });
  beforeEach(async () => {
    await database.query('TRUNCATE invoice');
    await database.query('INSERT INTO invoice (tenant) SELECT unnest($1::text[])', [TENANTS]);
  });

  describe.each(Object.keys(ALL_WRAPPERS))('set by %s', (wrapper) => {
    describe.each(['before', 'after'])('wrapped %s the module boots', (moment) => {
      const useFactory = (dataSource: DataSource) => {
        if (moment === 'before') ALL_WRAPPERS[wrapper](dataSource);
        return { connectionTimeout: '30s' };
      };
      const app = useStage(
        { database },
        {
          entities: [Note, Invoice],
          typeorm: { url },
          idempotency: false,
          imports: [IdempotencyModule.forRootAsync({ inject: [DataSource], useFactory })],
          providers: [{ provide: APP_INTERCEPTOR, useValue: interceptor }],
          configure: (nest) => nest.use(middleware),
        },
      );
      beforeAll(() => void (moment === 'after' && ALL_WRAPPERS[wrapper](app.dataSource)));

      /** One wrapper acts only on a transaction. */
      const withTenant = (manager: EntityManager, work) =>
        wrapper === 'startTransaction()' ? manager.transaction(work) : work(manager);
      const service = ({ manager }) => withTenant(manager, bill);
      const asTenant = (tenant: string, manager: EntityManager, work) =>
        as(tenant, () => withTenant(manager, work));

      describe.each(ROUTES)('on %s', (route) => {
        it.each(['middleware', 'interceptor'])('keeps apart the tenants of the %s', async (by) => {
          const replies = await Promise.all(
            TENANTS.map((tenant) => app.play(service, `${route}?${by}=${tenant}`)),
          );

          expect(replies.map(({ json }) => json)).toEqual(
            TENANTS.map((own) => [[own], [own, own], [own, own]]),
          );
          expect(await database.count('invoice')).toBe(2 * TENANTS.length);
        });

        it('reads as the tenant that a raw query has found', async () => {
          const { json } = await app.play(async ({ manager }) => {
            const [{ found }] = await manager.query('SELECT $1::text AS found', [B]);
            return [await asTenant(found, manager, read), await withTenant(manager, read)];
          }, `${route}?middleware=${A}`);

          expect(json).toEqual([[B], [A]]);
        });

        it('serves several tenants, and one twice, in parallel', async () => {
          const all = [A, B, A, ...TENANTS.slice(2)];
          const { json } = await app.play(async ({ manager }) => {
            await manager.save(Note, { text: 'first' });
            const both = async (own) => [await readRaw(own), await read(own)];
            return Promise.all(all.map((tenant) => asTenant(tenant, manager, both)));
          }, route);

          expect(json).toEqual(all.map((tenant) => [[tenant], [tenant]]));
        });

        it('serves a tenant inside the transaction of another, and after a rollback', async () => {
          const { json } = await app.play(
            ({ manager }) =>
              manager.transaction(async (outer) => {
                const seen = [await read(outer), await asTenant(B, manager, read)];
                const undone = async (inner) => {
                  await inner.save(Invoice, { tenant: tenants.getStore() });
                  seen.push(await read(inner), await readRaw(outer));
                  throw new Error('Undone.');
                };
                seen.push(await messageOf(as(B, () => manager.transaction(undone))));
                seen.push(await as(B, () => outer.transaction(read)));
                return [...seen, await read(outer), await asTenant(B, manager, read)];
              }),
            `${route}?middleware=${A}`,
          );

          expect(json).toEqual([[A], [B], [B, B], [A], 'Undone.', [A], [A], [B]]);
        });

        it("keeps a runner's tenant after its own rollback", async () => {
          const { json } = await app.play(async ({ dataSource, manager }) => {
            const runner = dataSource.createQueryRunner();
            await messageOf(runner.manager.transaction((own) => own.query('SELECT 1 / 0')));
            await asTenant(B, manager, readRaw);
            return withTenant(runner.manager, read).finally(() => runner.release());
          }, `${route}?middleware=${A}`);

          expect(json).toEqual([A]);
        });

        it('shows nothing to a query without a tenant, then or later', async () => {
          const { json } = await app.play(async ({ manager }) => {
            await asTenant(A, manager, bill);
            return readRaw(manager);
          }, route);
          const later = await Promise.all(TENANTS.map(() => read(app.dataSource.manager)));

          expect([...json, ...later.flat()]).toEqual([]);
        });
      });

      it('follows the tenant in current().manager', async () => {
        const { json } = await app.play(({ idempotency }) =>
          Promise.all([A, B].map((id) => as(id, () => readRaw(idempotency.current().manager)))),
        );

        expect(json).toEqual([[A], [B]]);
      });

      it("keeps the tenant of a runner that outlives the attempt's commit", async () => {
        let runner;
        await app.play(({ dataSource }) => {
          runner = dataSource.createQueryRunner();
          return withTenant(runner.manager, readRaw);
        }, `/attempt?middleware=${A}`);
        const seen = await as(B, () => withTenant(runner.manager, read));
        await runner.release();

        expect([seen, await read(app.dataSource.manager)]).toEqual([[A], []]);
      });

      if (wrapper !== 'startTransaction()') {
        it('holds no connection for a plain read', async () => {
          const gate = new Gate();
          const reply = app.play(
            ({ manager }) => read(manager).finally(() => gate.pass()),
            `/attempt?middleware=${A}`,
          );
          await gate.reached;
          const { totalCount, idleCount } = app.dataSource.driver.master;
          gate.open();

          expect([totalCount - idleCount, (await reply).json]).toEqual([0, [A]]);
        });
      }
    });
  });
});
