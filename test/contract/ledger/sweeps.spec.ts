import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { describeEach, serverDatabases, until, useApp } from '../../support/index.js';
import {
  age,
  DAY,
  shipmentsOptions,
  ledgerOf,
  named,
  reset,
  send,
  Shipment,
  signed,
  statusOf,
} from './shipments-fixture.js';

const call = { key: 'k', json: { order: 'o1' } };

describeEach(serverDatabases, 'a sweep of the ledger', (database) => {
  const app = useApp({ database }, shipmentsOptions());
  const waiting =
    database === 'postgres'
      ? `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
      : `SELECT 1 FROM information_schema.processlist WHERE db = DATABASE()
          AND info REGEXP '^(UPDATE.*idempotency_entry|DELETE.*idempotency_decision)'`;
  const untilWaiting = (count: number) =>
    until(async () => (await app.dataSource.query(waiting)).length === count);
  beforeEach(() => reset(app));
  afterEach(() => app.expectNothingHeld());

  it('does not lose a hold that opens while its entry is being deleted', async () => {
    await app.post('/hold', call);
    await ledgerOf(app).authorize({ ...named('hold', 'k'), ...signed });
    await age(app, 500 * DAY);

    // The locked decision stops the sweep between its delete of the entry and its commit.
    const racing = await app.dataSource.transaction('READ COMMITTED', async (manager) => {
      await manager.query('SELECT id FROM idempotency_decision FOR UPDATE');
      const sweeping = sweep(app.nest);
      await untilWaiting(1);
      const late = send(app, 'hold', call);
      await untilWaiting(2);
      return [late, sweeping] as const;
    });

    expect((await Promise.all(racing))[0]).toBe('423 operation_held');
    expect((await statusOf(app, 'hold', 'k')).state).toBe('held');
    expect(await ledgerOf(app).decisions(named('hold', 'k'))).toMatchObject([{ kind: 'held' }]);
    expect(await send(app, 'hold', call)).toBe('423 operation_held');
    expect(await app.count(Shipment)).toBe(1);
  });

  it('shares a backlog with other sweepers, without a deadlock', async () => {
    await app.post('/reject', { key: 'k', json: {} });
    await age(app, 500 * DAY);
    const entries = app.dataSource.getRepository('IdempotencyEntry');
    const [entry] = await entries.find();
    const copy = (n: number) => ({ ...entry, id: `copy-${n}`, accountTag: 0, keyTag: n });
    await entries.insert(Array.from({ length: 700 }, (_, n) => copy(n)));
    // With true statistics, MySQL deletes a large share of a table by scanning all of it.
    await app.dataSource.query(
      `ANALYZE ${database === 'postgres' ? '' : 'TABLE'} idempotency_entry`,
    );

    await Promise.all([sweep(app.nest), sweep(app.nest), sweep(app.nest)]);

    expect(await app.count('IdempotencyEntry')).toBe(0);
  });
});
