// The ways in which apps tell each connection of its tenant.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { DataSource } from 'typeorm';

export const tenants = new AsyncLocalStorage<string>();

/** Runs `work` for a tenant, and awaits it there. */
export const as = (tenant: string, work) => tenants.run(tenant, async () => await work());

const FOR_SESSION = `SELECT set_config('app.tenant', $1, false)`;
const FOR_TRANSACTION = `SELECT set_config('app.tenant', $1, true)`;

/** `patch` gets each runner that is made for a tenant, and the methods that it had. */
export const wrappingRunners = (patch) => (dataSource: DataSource) => {
  const create = dataSource.createQueryRunner.bind(dataSource);
  dataSource.createQueryRunner = (mode) => {
    const runner = create(mode);
    const names = ['connect', 'query', 'release', 'startTransaction'];
    const original = Object.fromEntries(names.map((name) => [name, runner[name].bind(runner)]));
    if (tenants.getStore()) patch(runner, original, tenants.getStore());
    return runner;
  };
};

/** Sends `set` before a runner's first statement, and `reset` at its release. */
export const aroundQueries = (set: string, reset: string) =>
  wrappingRunners((runner, { query, release }, tenant) => {
    let ready;
    runner.query = async (...args) => {
      await (ready ??= query(set, [tenant]));
      return query(...args);
    };
    runner.release = async () => {
      if (ready) await query(reset);
      return release();
    };
  });

function setLocally(runner, { query, startTransaction }, tenant) {
  runner.startTransaction = async (level) => {
    await startTransaction(level);
    await query(FOR_TRANSACTION, [tenant]);
  };
}

export const WRAPPERS: Record<string, (dataSource: DataSource) => void> = {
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
  'query() and release()': aroundQueries(FOR_SESSION, 'RESET app.tenant'),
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
