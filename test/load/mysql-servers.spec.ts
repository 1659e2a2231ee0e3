import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { mysqlFamily } from '../contract/dialects/mysql-family.js';
import { Note, Stage } from '../contract/transaction/stage.js';
import {
  createDatabase,
  type DatabaseServer,
  describeEach,
  startApp,
  startProcess,
  startServer,
  type TestDatabase,
} from '../support/index.js';
import { buy, buyUntilServed, KEYED_ROUTES, SHOP_FIXTURE, shopOptions } from './shop.js';

describeEach(mysqlFamily, 'a server that logs statements for its replicas', (name) => {
  let server: DatabaseServer;
  let database: TestDatabase;
  beforeAll(async () => {
    const args = ['--log-bin=log', '--server-id=1', '--binlog-format=STATEMENT'];
    server = await startServer(name, { args });
    database = await createDatabase(name, server.url);
  }, 240_000);
  afterAll(() => server?.stop());

  describe('serves a handler that', () => {
    let app: Stage;
    beforeAll(async () => {
      const [settings] = await database.query(
        'SELECT @@log_bin AS logs, @@binlog_format AS format',
      );
      expect(settings).toEqual({ logs: 1, format: 'STATEMENT' });
      app = await new Stage({ database }).start();
    });
    afterAll(() => app?.close());

    it.each<[string, (injected) => unknown]>([
      ['sends no statement', () => 'done'],
      ['only reads', ({ manager }) => manager.find(Note)],
      ['only reads, with a raw query', ({ manager }) => manager.query('SELECT * FROM note')],
      ['writes', ({ manager }) => manager.save(Note, { text: 'saved' })],
    ])('%s', async (_, handler) => {
      const reply = await app.play(handler);

      expect([reply.status, (await reply.retry()).replayed]).toEqual([201, true]);
    });
  });

  // One failed connection from there makes the driver drop the primary for good.
  it("sweeps without the app's pool, under TypeORM's `replication`", async () => {
    const { url } = database;
    const typeorm = { replication: { master: { url }, slaves: [{ url }] } };
    const app = await startApp({ database }, shopOptions({ typeorm }));
    try {
      const connect = jest.spyOn(app.dataSource.driver, 'obtainMasterConnection');
      await sweep(app.nest);

      expect(connect).not.toHaveBeenCalled();
    } finally {
      await app.close();
    }
  });

  it("recovers from a restart while the app is idle, under TypeORM's `replication`", async () => {
    const { url } = database;
    const input = {
      typeorm: { replication: { master: { url }, slaves: [{ url }] } },
      idempotency: { dispatch: { interval: 20 }, sweepInterval: 50 },
    };
    const child = await startProcess(SHOP_FIXTURE, { database, input });
    try {
      expect((await buy(child, 'keyed', { name: 'before' })).status).toBe(201);
      await server.kill();
      // Time for the module's background queries to fail again and again.
      await sleep(1000);
      await server.start();

      for (const route of ['bare', ...KEYED_ROUTES]) {
        await buyUntilServed(child, route, { name: route });
      }
      expect((await child.get('/purchases')).status).toBe(200);
      expect(await database.count('purchase', `name <> 'before'`)).toBe(4);
    } finally {
      await child.kill();
    }
  }, 120_000);
});
