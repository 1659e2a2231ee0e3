import type { DataSource, Driver, QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';

/** A runner for the module's own statements, which joins no attempt and has no wrapper of the app's. */
export function createOwnRunner(dataSource: DataSource): QueryRunner {
  const { driver } = dataSource;
  const runner = (Object.getPrototypeOf(driver) as Driver).createQueryRunner.call(driver, 'master');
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
