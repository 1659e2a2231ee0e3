import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { OperationLedger } from 'nestjs-typeorm-idempotency';
import {
  createDatabase,
  databases,
  describeEach,
  serverTool,
  startApp,
  type TestApp,
  type TestDatabase,
} from '../../support/index.js';
import {
  age,
  DAY,
  shipmentsOptions,
  firstSent,
  HOUR,
  ledgerOf,
  named,
  POLICIES,
  reset,
  send,
  Shipment,
  signed,
  statusOf,
  withIntent,
} from './shipments-fixture.js';

const HELD = '423 operation_held';

/** Runs one of the server's own client programs on a database. */
function client({ name, url, id }: TestDatabase, program: 'dump' | 'load', input?: Buffer) {
  const run = (tool: string, args: string[]) =>
    execFileSync(serverTool(name as never, tool), args, { input, stdio: 'pipe' });
  if (name === 'postgres') {
    return program === 'dump'
      ? run('pg_dump', [url])
      : run('psql', ['-Xq', '-vON_ERROR_STOP=1', url]);
  }
  const { hostname, port, username, password } = new URL(url);
  const tools =
    name === 'mysql'
      ? { dump: 'mysqldump', load: 'mysql' }
      : { dump: 'mariadb-dump', load: 'mariadb' };
  const login = [`--user=${username}`, `--password=${decodeURIComponent(password)}`];
  return run(tools[program], [
    '--no-defaults',
    '--protocol=tcp',
    `--host=${hostname}`,
    `--port=${port}`,
    ...login,
    id,
  ]);
}

/** Dumps the app's database into an empty one. sql.js has no place but its options. */
async function backUp({ database, dataSource }: TestApp, copy: TestDatabase): Promise<object> {
  if (database.name === 'sqljs') return { database: dataSource.sqljsManager.exportDatabase() };
  if (database.name === 'better-sqlite3') {
    rmSync(copy.url, { force: true });
    await dataSource.query('VACUUM INTO ?', [copy.url]);
  } else client(copy, 'load', client(database, 'dump'));
  return {};
}

describeEach(databases, 'a database restored from a dump', (database) => {
  const instruction = (name: string, hoursAgo?: number) => ({
    key: name,
    json: { order: name },
    headers: hoursAgo === undefined ? {} : firstSent(Date.now() - hoursAgo * HOUR),
  });
  const [before, queued, during] = [
    instruction('before', 5),
    instruction('queued', 5),
    instruction('during', 1),
  ];
  const undated = instruction('undated');
  let app: TestApp;
  let copy: TestDatabase;
  let intent: string;
  let to: Date;

  beforeAll(async () => {
    copy = await createDatabase(database);
    const lost = await startApp({ database }, shipmentsOptions());
    let typeorm: object;
    try {
      await reset(lost, Date.now() - 30 * DAY);
      await lost.post('/reject', before);
      ({ intent } = await ledgerOf(lost).authorize({ ...named('reject', 'before'), ...signed }));
      await age(lost, 2 * HOUR);
      typeorm = await backUp(lost, copy);

      for (const policy of POLICIES) {
        for (const call of [queued, during, undated]) await lost.post(`/${policy}`, call);
      }
      await lost.post('/reject', withIntent(before, 'again', intent));
      expect(await lost.count(Shipment)).toBe(11);
    } finally {
      await lost.close();
    }

    to = new Date(Date.now() - 60_000);
    const gap = { from: new Date(Date.now() - 2 * HOUR), to, holdUndated: true, ...signed };
    app = await startApp(
      { database: copy },
      shipmentsOptions({
        typeorm: { ...typeorm, synchronize: false },
        // Before init(), so before any traffic or dispatch.
        configure: (nest) => nest.get(OperationLedger).declareGap(gap),
      }),
    );
  }, 60_000);
  afterAll(async () => {
    await app?.close();
    await copy.drop();
  });

  it('replays what the dump holds, and vouches for nothing before the end of the gap', async () => {
    expect(await send(app, 'reject', before)).toBe('201 replayed');
    for (const operation of ['reject', 'execute']) {
      expect(await statusOf(app, operation, 'during')).toEqual({
        operation,
        state: 'not_found',
        recognizedSince: to.toISOString(),
      });
    }
  });

  it.each(POLICIES)(
    'holds what ran in the gap, even if first sent before it, under %s',
    async (policy) => {
      for (const call of [queued, during, undated]) {
        expect(await send(app, policy, call)).toBe(HELD);
        expect(await statusOf(app, policy, call.key)).toMatchObject({
          state: 'held',
          effects: [{ state: 'unknown' }],
        });
      }
      expect(await send(app, policy, { ...instruction('during', 0), key: 'fresh' })).toBe(
        '422 operation_exists',
      );
      expect(await app.count(Shipment)).toBe(1);
    },
  );

  it('voids an older intent, and holds the request that may have spent it', async () => {
    const today = withIntent(instruction('before', 0), 'today', intent);

    expect(await send(app, 'reject', today)).toBe('422 intent_invalid');
    expect(await send(app, 'reject', withIntent(before, 'again', intent))).toBe(HELD);
    expect((await statusOf(app, 'reject', 'again')).state).toBe('held');
    expect(await app.count(Shipment)).toBe(1);
  });

  it('runs new and authorized work, and undated work once the gap is closed', async () => {
    expect(await send(app, 'reject', instruction('new', 0))).toBe('201');
    const lostWork = instruction('lost-work', 1);
    await app.post('/reject', lostWork);
    const issued = await ledgerOf(app).authorize({ ...named('reject', 'lost-work'), ...signed });
    expect(await send(app, 'reject', withIntent(lostWork, 'redone', issued.intent))).toBe('201');
    await ledgerOf(app).closeGap(signed);

    expect(await send(app, 'reject', instruction('undated-new'))).toBe('201');
    expect(await send(app, 'reject', instruction('straggler', 1))).toBe(HELD);
    expect(await app.count(Shipment)).toBe(4);
  });

  it.each([
    [{ from: new Date(2), to: new Date(1) }, '"from"'],
    [{ from: null, to: new Date() }, '"from"'],
    [{ from: new Date(0), to: '2026-01-01 10:00' }, 'Date'],
    [{ from: new Date(0), to: new Date(), holdUndated: 'yes' }, '"holdUndated"'],
    [{ from: new Date(0), to: new Date(), by: '' }, '"by"'],
  ])('refuses a malformed gap (%#)', async (gap, name) => {
    await expect(ledgerOf(app).declareGap({ ...signed, ...gap })).rejects.toThrow(name);
    expect(await app.count('IdempotencyGap')).toBe(1);
  });
});
