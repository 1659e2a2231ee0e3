import { APP_INTERCEPTOR } from '@nestjs/core';
import { IdempotencyModule } from 'nestjs-typeorm-idempotency';
import { AsyncLocalStorage } from 'node:async_hooks';
import { Column, DataSource, Entity, type EntityManager, PrimaryGeneratedColumn } from 'typeorm';
import { describeEach, TestDatabase } from '../../support/index.js';
import { Note, useStage } from '../transaction/stage.js';
import { postgresOnly, ROUTES } from './routes.js';

@Entity('invoice')
class Invoice {
  @PrimaryGeneratedColumn() id: number;
  @Column('text') tenant: string;
}

const tenants = new AsyncLocalStorage<string>();
const TENANTS = Array.from({ length: 30 }, (_, n) => `tenant-${n}`);
const FOR_SESSION = `SELECT set_config('app.tenant', $1, false)`;
const FOR_TRANSACTION = `SELECT set_config('app.tenant', $1, true)`;

function middleware(request, _response, next) {
  return request.query.middleware ? tenants.run(request.query.middleware, next) : next();
}

const interceptor = {
  intercept(context, next) {
    const tenant = context.switchToHttp().getRequest().query.interceptor;
    return tenant ? tenants.run(tenant, () => next.handle()) : next.handle();
  },
};

/** `patch` gets each runner that is made for a tenant, and the methods that it had. */
const wrappingRunners = (patch) => (dataSource: DataSource) => {
  const create = dataSource.createQueryRunner.bind(dataSource);
  dataSource.createQueryRunner = (mode) => {
    const runner = create(mode);
    const names = ['connect', 'query', 'release', 'startTransaction'];
    const original = Object.fromEntries(names.map((name) => [name, runner[name].bind(runner)]));
    if (tenants.getStore()) patch(runner, original, tenants.getStore());
    return runner;
  };
};

function setLocally(runner, { query, startTransaction }, tenant) {
  runner.startTransaction = async (level) => {
    await startTransaction(level);
    await query(FOR_TRANSACTION, [tenant]);
  };
}

const WRAPPERS: Record<string, (dataSource: DataSource) => void> = {
  "the driver's obtainMasterConnection()": ({ driver }) => {
    const obtain = driver.obtainMasterConnection.bind(driver);
    driver.obtainMasterConnection = async () => {
      const tenant = tenants.getStore() ?? '';
      const [client, release] = await obtain();
      await client.query(FOR_SESSION, [tenant]);
      return [client, release];
    };
  },
  'connect() and release()': wrappingRunners((runner, { connect, release }, tenant) => {
    let ready;
    runner.connect = () =>
      (ready ??= connect().then((client) =>
        client.query(FOR_SESSION, [tenant]).then(() => client),
      ));
    runner.release = async () => {
      await (await ready)?.query('RESET app.tenant');
      return release();
    };
  }),
  'query() and release()': wrappingRunners((runner, { query, release }, tenant) => {
    let ready;
    runner.query = async (...args) => {
      await (ready ??= query(FOR_SESSION, [tenant]));
      return query(...args);
    };
    runner.release = async () => {
      if (ready) await query('RESET app.tenant');
      return release();
    };
  }),
  'startTransaction()': wrappingRunners(setLocally),
  'a transaction around each query()': wrappingRunners((runner, original, tenant) => {
    setLocally(runner, original, tenant);
    runner.query = async (...args) => {
      if (runner.isTransactionActive) return original.query(...args);
      await runner.startTransaction();
      const result = await original.query(...args);
      await runner.commitTransaction();
      return result;
    };
  }),
};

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

  describe.each(Object.keys(WRAPPERS))('set by %s', (wrapper) => {
    describe.each(['before', 'after'])('wrapped %s the module boots', (moment) => {
      const useFactory = (dataSource: DataSource) => {
        if (moment === 'before') WRAPPERS[wrapper](dataSource);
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
      beforeAll(() => void (moment === 'after' && WRAPPERS[wrapper](app.dataSource)));

      const service = ({ manager }) =>
        wrapper === 'startTransaction()' ? manager.transaction(bill) : bill(manager);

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
      });
    });
  });
});
