import type { DataSource } from 'typeorm';
import { deferred, describeEach, Gate, serverDatabases } from '../../support/index.js';
import { useRoutes } from '../adoption/routes.js';
import { Note } from '../transaction/stage.js';

const POOL_SIZE = 3;

/** Each has a statement that changes a setting, one that resets it, and an expression that reads it. */
const MYSQL = [
  ['SET FOREIGN_KEY_CHECKS = 0', 'SET FOREIGN_KEY_CHECKS = 1', '@@foreign_key_checks'],
  [`/* import */ set session sql_mode = ''`, 'SET sql_mode = DEFAULT', '@@sql_mode'],
  ['/*!40014 SET UNIQUE_CHECKS = 0 */', 'SET UNIQUE_CHECKS = 1', '@@unique_checks'],
  ['SET @tenant = 7', 'SET @tenant = NULL', '@tenant'],
  ['SELECT @actor := 7', 'SELECT @actor := NULL', '@actor'],
  ['SELECT 7 INTO @shop', 'SELECT NULL INTO @shop', '@shop'],
  ['CALL set_zone()', 'SET time_zone = DEFAULT', '@@time_zone'],
];
const POSTGRES = [
  [`SET TIME ZONE 'Asia/Tokyo'`, 'RESET TIME ZONE', `current_setting('TimeZone')`],
  [
    `SELECT set_config('lock_timeout', '7s', false)`,
    'RESET lock_timeout',
    `current_setting('lock_timeout')`,
  ],
];

async function readOnEachConnection(dataSource: DataSource, expression: string) {
  const runners = Array.from({ length: POOL_SIZE }, () => dataSource.createQueryRunner());
  try {
    return await Promise.all(runners.map((each) => each.query(`SELECT ${expression} AS value`)));
  } finally {
    await Promise.all(runners.map((runner) => runner.release()));
  }
}

describeEach(serverDatabases, 'a setting that a service resets in `finally`', (database) => {
  const app = useRoutes(database, {
    typeorm: { poolSize: POOL_SIZE },
    idempotency: { timeout: 500 },
  });
  beforeAll(async () => {
    if (database === 'postgres') return;
    await app.database.query(`CREATE PROCEDURE set_zone() SET time_zone = '+09:00'`);
  });

  it.each(database === 'postgres' ? POSTGRES : MYSQL)(
    'stays on no pooled connection after a timeout: %s',
    async (change, reset, expression) => {
      const before = await readOnEachConnection(app.dataSource, expression);
      const gate = new Gate();
      const finished = deferred();

      const reply = await app.play(async ({ dataSource }) => {
        const runner = dataSource.createQueryRunner();
        try {
          await runner.query(change);
          await runner.manager.insert(Note, { text: 'imported' });
          await gate.pass();
        } finally {
          await runner.query(reset).catch(() => undefined);
          await runner.release();
          finished.resolve();
        }
      });
      gate.open();
      await finished.promise;

      expect(reply.json.code).toBe('idempotency_timeout');
      await app.expectNothingHeld();
      expect(await readOnEachConnection(app.dataSource, expression)).toEqual(before);
    },
  );
});
