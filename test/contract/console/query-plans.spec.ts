import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { AbstractLogger } from 'typeorm';
import { databases, describeEach, isServer } from '../../support/index.js';
import { useDesk } from './desk.js';

/** They make 4,096 entries, among which every planner prefers an index that it can use. */
const DOUBLINGS = 12;
/** A search reads up to 1,000 rows for one term. */
const MAX_ROWS = 1100;
const ROWS_READ = /(?:actual .*?rows=|Removed by .*: |"r_rows": )([\d.e+]+)/;

class Statements extends AbstractLogger {
  readonly seen = new Map<string, [sql: string, parameters: unknown[]]>();

  override logQuery(sql: string, parameters: unknown[] = []) {
    const isWorkers = sql.includes('REPLACE(');
    if (/^SELECT .*idempotency_(entry|effect|search_term)/s.test(sql) && !isWorkers)
      this.seen.set(sql + String(parameters), [sql, parameters]);
  }

  protected writeLog() {}
}

describeEach(databases, "the console's queries", (database) => {
  const logger = new Statements();
  const desk = useDesk({ database }, { typeorm: { logger } });
  const run = (sql: string, parameters?: unknown[]) => desk.app.dataSource.query(sql, parameters);

  /** Copies every row under other ids and tags. All stay with one account and operation. */
  async function double(entity: string, step: number) {
    const { driver, manager } = desk.app.dataSource;
    const { tableName, columns } = manager.getRepository(entity).metadata;
    const names = columns.map(({ databaseName }) => databaseName);
    const values = names.map((name) => {
      const column = driver.escape(name);
      if (/^(businessTag|keyTag|referenceTag|acceptedAt)$/.test(name))
        return `${column} - ${2 ** step}`;
      if (name === 'term') return `CASE WHEN term < 0 THEN term + ${2 ** step} ELSE term END`;
      if (name !== 'id' && name !== 'entryId') return column;
      const parts = [`'${String.fromCharCode(103 + step)}'`, `SUBSTR(${column}, 1, 31)`];
      return isServer(database) ? `CONCAT(${parts.join()})` : parts.join(' || ');
    });
    const list = names.map((name) => driver.escape(name)).join();
    await run(`INSERT INTO ${tableName} (${list}) SELECT ${values.join()} FROM ${tableName}`);
  }

  /** The steps of a query that read many rows. The servers run it, and count them. */
  async function longStepsOf(sql: string, parameters: unknown[]): Promise<string[]> {
    if (!isServer(database)) return longStepsOnSqlite(sql, parameters);
    const analyze = database === 'mariadb' ? 'ANALYZE FORMAT=JSON' : 'EXPLAIN ANALYZE';
    const plan: object[] = await run(`${analyze} ${sql}`, parameters);
    const steps = plan.flatMap((row) => String(Object.values(row)[0]).split('\n'));
    return steps.filter((step) => Number(ROWS_READ.exec(step)?.[1]) > MAX_ROWS);
  }

  /** The index of an account or operation is short only where it gives a page in order. */
  async function longStepsOnSqlite(sql: string, parameters: unknown[]): Promise<string[]> {
    const plan = await run(`EXPLAIN QUERY PLAN ${sql}`, parameters);
    const steps: string[] = plan.map(({ detail }) => detail);
    const isPage =
      /ORDER BY .*"acceptedAt".* LIMIT/.test(sql) &&
      !steps.includes('USE TEMP B-TREE FOR ORDER BY');
    return steps.filter(
      (step) =>
        /^SCAN (entry|effect|found)/.test(step) ||
        (!isPage && /\((accountTag|operation)=/.test(step)),
    );
  }

  it('read few rows of a large ledger, whatever is searched for', async () => {
    await desk.stick('1', 'charge', 'confirmed');
    await sweep(desk.app.nest);
    for (let step = 0; step < DOUBLINGS; step++) {
      await double('IdempotencyEntry', step);
      await double('IdempotencyEffect', step);
      await double('IdempotencySearchTerm', step);
    }
    const key = await desk.stick('lost');
    const tables = 'idempotency_entry, idempotency_effect, idempotency_search_term';
    if (isServer(database))
      await run(`ANALYZE ${database === 'postgres' ? '' : 'TABLE'} ${tables}`);
    expect(await desk.app.count('IdempotencyEntry')).toBe(2 ** DOUBLINGS + 1);

    logger.seen.clear();
    const firstFound = {
      '': 'lost',
      'Order #1': '1',
      'Alice 1': '1',
      CH_1: '1',
      Alice: 'lost',
      [key]: 'lost',
      'no such thing': undefined,
    };
    for (const [q, id] of Object.entries(firstFound))
      expect([q, (await desk.search({ q })).ids[0]]).toEqual([q, id]);

    // Hundreds of ids are so large a share of this table that a scan of it is the better plan.
    const statements = [...logger.seen.values()].filter(([, { length }]) => length < 200);
    expect(statements.length).toBeGreaterThan(10);
    for (const [sql, parameters] of statements)
      expect([sql, await longStepsOf(sql, parameters)]).toEqual([sql, []]);
  }, 120_000);
});
