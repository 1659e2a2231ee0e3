import { DataSource, type DataSourceOptions, type QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';

/** A runner for the module's own statements, which joins no attempt. */
export function createOwnRunner(dataSource: DataSource): QueryRunner {
  const runner = dataSource.driver.createQueryRunner('master');
  return Object.assign(runner, { manager: dataSource.createEntityManager(runner) });
}

/** An app's wrapper may fail after the pool has handed the connection over. */
export async function connectOrRelease<Connection>(runner: QueryRunner): Promise<Connection> {
  try {
    return (await runner.connect()) as Connection;
  } catch (error) {
    await runner.release();
    throw error;
  }
}

/** Whether the app has put code of its own around the runner's statements, as to set a tenant. */
export function isWrapped(runner: QueryRunner): boolean {
  const native = Object.getPrototypeOf(runner) as QueryRunner;
  return runner.query !== native.query || runner.startTransaction !== native.startTransaction;
}

/** Begins through the runner, so that the app's wrapper runs and knows of the transaction. */
export function startWrapped(runner: QueryRunner, isolation: IsolationLevel): Promise<void> {
  forgetTransaction(runner);
  return runner.startTransaction(isolation);
}

/** For a transaction that was ended past the runner. */
export function forgetTransaction(runner: QueryRunner): void {
  Object.assign(runner, { isTransactionActive: false, transactionDepth: 0 });
}

export interface SideConnection<Connection> {
  readonly connection: Connection;
  close(): Promise<void>;
}

/** One connection beside the app's pool. `poolOfOne` holds the driver's own settings for that. */
export async function connectBesidePool<Connection>(
  app: DataSource,
  poolOfOne: object,
): Promise<SideConnection<Connection>> {
  const options: DataSourceOptions & { replication?: object } = app.options;
  const source = await new DataSource({
    ...options,
    extra: { ...(options.extra as object), ...poolOfOne },
    replication: options.replication && { ...options.replication, slaves: [] },
    entities: [],
    subscribers: [],
    migrations: [],
    synchronize: false,
    migrationsRun: false,
    dropSchema: false,
    installExtensions: false,
    cache: false,
    logging: false,
    logger: undefined,
  } as DataSourceOptions).initialize();

  const runner = source.createQueryRunner('master');
  const close = (): Promise<void> => runner.release().then(() => source.destroy());
  try {
    return { connection: (await runner.connect()) as Connection, close };
  } catch (error) {
    await close();
    throw error;
  }
}
