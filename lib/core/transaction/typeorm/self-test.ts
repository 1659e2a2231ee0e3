import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { DataSource } from 'typeorm';
import { runInScope } from '../context.js';
import { Scope, type TransactionOwner } from '../scope.js';

const WAYS: Record<string, (dataSource: DataSource) => Promise<unknown>> = {
  'query()': (dataSource) => dataSource.query('SELECT 1'),
  'a query builder': (dataSource) =>
    dataSource.createQueryBuilder().select('1', 'one').from('(SELECT 1 AS one)', 't').getRawMany(),
  'transaction()': (dataSource) => dataSource.transaction(() => Promise.resolve()),
};

/**
 * Joining relies on parts of TypeORM that are not its public API, and a write that stopped joining
 * would commit by itself with no error. So each way in is tried, on a scope that stops what reaches it.
 */
export async function assertJoins(dataSource: DataSource): Promise<void> {
  const reached = new Error('The statement has reached its scope.');
  const stop = (): never => {
    throw reached;
  };
  const scope = new Scope({ isAttempt: false, assertUsable: stop } as unknown as TransactionOwner);

  for (const [way, send] of Object.entries(WAYS)) {
    const result = await runInScope(dataSource, scope, () => send(dataSource)).catch(
      (error: unknown) => error,
    );
    if (result === reached) continue;
    throw new Error(
      `Work sent through ${way} does not join an attempt's transaction with typeorm ` +
        `${versionOf('typeorm')} ("${dataSource.options.type}") on Node ${process.versions.node}, so a ` +
        `retry could write twice. Use a version of typeorm that this package supports, and remove ` +
        `whatever replaces that method of the data source.`,
      { cause: result instanceof Error ? result : undefined },
    );
  }
}

function versionOf(name: string): string {
  try {
    const main = createRequire(join(process.cwd(), 'package.json')).resolve(name);
    const manifest = readFileSync(join(dirname(main), 'package.json'), 'utf8');
    return (JSON.parse(manifest) as { version: string }).version;
  } catch {
    return 'of an unknown version';
  }
}
