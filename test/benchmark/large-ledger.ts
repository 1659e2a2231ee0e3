import { idempotencyEntities } from 'nestjs-typeorm-idempotency';
import { DataSource, type QueryRunner, TableIndex } from 'typeorm';
import { termsOfName } from '../../lib/ledger/search/words.js';
import type { TestDatabase } from '../support/database.js';

const TABLES = ['idempotency_entry', 'idempotency_effect', 'idempotency_search_term'];
const SYLLABLES = ['ba', 'de', 'fi', 'go', 'ku', 'la', 'me', 'ni', 'ro', 'su'];
/** Every name has three syllables. */
const NAMES = 1000;
/** It shares no factor with `NAMES`, so no two customers have the same full name. */
const LAST_NAMES = 997;
const FIRST_ACCOUNT = 50_000_000;
/** The newest entries, which the sweeper has not indexed yet. */
const UNINDEXED = 2000;

function nameAt(index: number): string {
  return [...String(index).padStart(3, '0')].map((digit) => SYLLABLES[digit]).join('');
}

/** What is stored for order `n` of `count`. Order 1 is the newest, and a customer has ten. */
export function orderAt(n: number, count: number) {
  const customer = n % (count / 10);
  return {
    account: String(FIRST_ACCOUNT + customer),
    firstName: nameAt(customer % NAMES),
    lastName: nameAt(customer % LAST_NAMES),
  };
}

/** The SQL that differs between the databases. `tag` is the ledger's `tagOf`, of SQL texts. */
function dialectOf({ name }: TestDatabase) {
  const json = (parts: string[]) => `CONCAT('["', ${parts.join(`, '","', `)}, '"]')`;
  if (name === 'postgres') {
    const tag = (...parts: string[]) =>
      `('x' || left(encode(sha256(${json(parts)}::bytea), 'hex'), 16))::bit(64)::bigint`;
    return {
      tag,
      idTerm: (id: string) => `(${tag(`'search'`, id)} | (1::bigint << 63))`,
      object: 'json_build_object',
      before: [`SET maintenance_work_mem = '256MB'`, `SET work_mem = '256MB'`],
      after: ['VACUUM ANALYZE', 'CHECKPOINT'],
    };
  }
  const bits = (...parts: string[]) =>
    `CAST(CONV(LEFT(SHA2(${json(parts)}, 256), 16), 16, 10) AS UNSIGNED)`;
  const redoLog = (verb: string) =>
    name === 'mysql' ? [`ALTER INSTANCE ${verb} INNODB REDO_LOG`] : [];
  return {
    tag: (...parts: string[]) => `CAST(${bits(...parts)} AS SIGNED)`,
    idTerm: (id: string) => `CAST(${bits(`'search'`, id)} | (1 << 63) AS SIGNED)`,
    object: 'JSON_OBJECT',
    before: ['SET sql_log_bin = 0', ...redoLog('DISABLE')],
    after: [...redoLog('ENABLE'), `ANALYZE TABLE ${TABLES}`],
  };
}

/**
 * Stores `count` orders as requests, workers and the sweeper would have, since those would take an
 * hour. Each has a title and a charge. Every tenth charge is waiting, after an outage.
 */
export async function fillLedger(database: TestDatabase, count: number): Promise<void> {
  const dataSource = new DataSource({ ...database.options, entities: [...idempotencyEntities] });
  await dataSource.initialize();
  await dataSource.synchronize();
  const runner = dataSource.createQueryRunner();
  const { before, after } = dialectOf(database);
  for (const sql of before) await runner.query(sql);

  // An index is much quicker to build at the end than row by row.
  for (const table of await runner.getTables(TABLES))
    await runner.dropIndices(table, [...table.indices]);
  await addOrders(runner, count);
  await addRows(runner, database);
  // From the entities, since TypeORM reads an index's columns from PostgreSQL in the wrong order.
  for (const { tableName, indices } of dataSource.entityMetadatas) {
    if (TABLES.includes(tableName))
      await runner.createIndices(
        tableName,
        indices.map((index) => TableIndex.create(index)),
      );
  }

  for (const sql of ['DROP TABLE orders_made, names_made, digits', ...after])
    await runner.query(sql);
  await runner.release();
  await dataSource.destroy();
}

/** `orderAt` as a table, in the order of the ids, which spares MySQL a random page for each row. */
async function addOrders(runner: QueryRunner, count: number): Promise<void> {
  const names = Array.from({ length: NAMES }, (_, n) => n).map(
    (n) => `(${n}, '${nameAt(n)}', ${termsOfName(nameAt(n))[0]})`,
  );
  for (const sql of [
    'CREATE TABLE names_made (n int PRIMARY KEY, name varchar(8), term bigint)',
    `INSERT INTO names_made VALUES ${names}`,
    `CREATE TABLE digits AS SELECT high.n * ${NAMES} + low.n + 1 AS n,
        (high.n * ${NAMES} + low.n + 1) % ${count / 10} AS customer
      FROM names_made high, names_made low WHERE high.n < ${count / NAMES}`,
    `CREATE TABLE orders_made AS SELECT MD5(CONCAT(digits.n)) AS id, digits.n,
        ${FIRST_ACCOUNT} + customer AS account, ${Date.now() - 3_600_000} - digits.n AS since,
        given.name AS given, given.term AS given_term, family.name AS family, family.term AS family_term
      FROM digits JOIN names_made given ON given.n = customer % ${NAMES}
        JOIN names_made family ON family.n = customer % ${LAST_NAMES} ORDER BY 1`,
  ])
    await runner.query(sql);
}

async function addRows(runner: QueryRunner, database: TestDatabase): Promise<void> {
  const { tag, idTerm, object } = dialectOf(database);
  const isWaiting = 'n % 10 = 0';
  const waiting = (value: string | number, otherwise = 'NULL') =>
    `CASE WHEN ${isWaiting} THEN ${value} ELSE ${otherwise} END`;
  const insert = (table: string, row: Record<string, string | number>) => {
    const columns = Object.keys(row).map((name) => runner.connection.driver.escape(name));
    return runner.query(
      `INSERT INTO ${table} (${columns}) SELECT ${Object.values(row)} FROM orders_made`,
    );
  };

  await insert('idempotency_entry', {
    id: 'id',
    accountTag: tag('account'),
    keyTag: tag('id'),
    businessTag: tag('n'),
    businessScope: tag('account', `'orders.pay'`, 'n'),
    permit: 0,
    acceptedAt: 'since',
    retention: 0,
    attentionSince: waiting('since'),
    listedAs: waiting(`'waiting'`),
    isIndexed: `CASE WHEN n > ${UNINDEXED} THEN 1 END`,
    version: 0,
    responseStatus: 201,
    account: 'account',
    operation: `'orders.pay'`,
    businessId: 'n',
    description: `${object}('json', CONCAT('"Order ', n, ', ', given, ' ', family, '"'))`,
    commitment: `CONCAT('1::', id)`,
    local: `'committed'`,
    state: waiting(`'partial'`, `'completed'`),
  });
  await insert('idempotency_effect', {
    id: `CONCAT(LEFT(id, 24), '0effec70')`,
    entryId: 'id',
    position: 0,
    mode: `'outbox'`,
    name: `'charge'`,
    authority: `'payments'`,
    payment: 1,
    state: waiting(`'pending'`, `'confirmed'`),
    reference: waiting('NULL', `CONCAT('ch_', n)`),
    referenceTag: waiting('NULL', tag(`CONCAT('ch_', n)`)),
    tries: 1,
    createdAt: 'since',
    failingSince: waiting('since'),
    settledAt: waiting('NULL', 'since'),
  });

  const terms = [
    idTerm('n'),
    idTerm('account'),
    termsOfName('order')[0],
    'given_term',
    'family_term',
    idTerm(`CONCAT('ch', n)`),
  ];
  const { escape } = runner.connection.driver;
  await runner.query(`INSERT INTO idempotency_search_term (${escape('entryId')}, term, ${escape('acceptedAt')})
    SELECT id, CASE kinds.kind ${terms.map((term, kind) => `WHEN ${kind} THEN ${term}`).join(' ')} END, since
    FROM orders_made, (SELECT n AS kind FROM names_made WHERE n < ${terms.length}) kinds
    WHERE n > ${UNINDEXED} AND NOT (kind = 4 AND given = family) AND NOT (kind = 5 AND ${isWaiting})`);
}
