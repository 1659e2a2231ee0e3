import type { Subject } from './subject.js';
import { ORDER } from './shop.js';

const TABLE = 'idempotency_record';

/**
 * Copies a real record under other ids, since a million requests would take a quarter of an hour.
 * `expiresAt` is SQL.
 */
export async function addRecords({ app, database }: Subject, count: number, expiresAt?: string) {
  const isPostgres = database.name === 'postgres';
  await app.post('/orders', { key: 'model', json: ORDER });
  const [model] = await database.query(`SELECT * FROM ${TABLE} LIMIT 1`);
  const names = Object.keys(model).filter((name) => name !== 'id');
  const quote = (name: string) => (isPostgres ? `"${name}"` : `\`${name}\``);
  const values = names.map((name) => (name === 'expiresAt' && expiresAt) || quote(name));

  // The table doubles each time. Sorted ids spare MySQL a random page for each row.
  for (let added = 0; added < count;) {
    const batch = Math.min(added + 1, count - added);
    await database.query(`INSERT INTO ${TABLE} (id, ${names.map(quote)})
      SELECT MD5(CONCAT(id, '${Math.random()}')), ${values}
      FROM (SELECT * FROM ${TABLE} LIMIT ${batch}) models ORDER BY 1`);
    added += batch;
  }
  if (!isPostgres) return void (await database.query(`ANALYZE TABLE ${TABLE}`));
  await database.query('VACUUM ANALYZE');
  await database.query('CHECKPOINT');
}
