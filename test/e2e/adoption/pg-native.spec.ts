import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { postgresOnly } from '../../contract/adoption/routes.js';
import {
  type AppProcess,
  Daemon,
  describeEach,
  describeWith,
  expectNothingHeld,
  freePort,
  queryOnce,
  skipsAreFailures,
  startProcess,
  useDatabase,
} from '../../support/index.js';
import { ORDER_ROUTES } from './orders.controller.js';

// TypeORM uses pg-native wherever it can load it, so only this test's child is told where it is.
const NODE_PATH = fileURLToPath(new URL('../../support/native/node_modules', import.meta.url).href);
const runs = skipsAreFailures || existsSync(join(NODE_PATH, 'pg-native'));

describeEach(runs ? postgresOnly : [], 'pg-native, from npm run test:install-native', (name) => {
  describeWith(['pgbouncer'], 'behind PgBouncer in transaction mode', (program) => {
    const database = useDatabase(name);
    let bouncer: Daemon;
    let app: AppProcess;

    beforeAll(async () => {
      const { hostname, port, username, password } = new URL(database.url);
      const pooled = new URL(database.url);
      pooled.host = `127.0.0.1:${await freePort()}`;
      const login = `user=${username}${password && ` password=${password}`}`;

      bouncer = new Daemon();
      const settings = join(bouncer.directory, 'pgbouncer.ini');
      const lines = [
        '[databases]',
        `* = host=${hostname} port=${port || 5432} ${login}`,
        '[pgbouncer]',
        'listen_addr = 127.0.0.1',
        `listen_port = ${pooled.port}`,
        'unix_socket_dir =',
        'auth_type = any',
        'pool_mode = transaction',
        // Fewer than the app's connections, so that each changes hands all the time.
        'default_pool_size = 5',
        'server_round_robin = 1',
      ];
      writeFileSync(settings, lines.join('\n'));
      const ready = () => queryOnce(pooled.href, 'SELECT 1');
      await bouncer.start({ program, args: [settings], ready });
      app = await startProcess(new URL('./pg-native.fixture.ts', import.meta.url), {
        database: { name, url: pooled.href },
        env: { NODE_PATH },
      });
      expect(await app.call('isNative')).toBe(true);
    });
    afterAll(async () => {
      await app?.kill();
      await bouncer?.stop();
    });

    it.each(ORDER_ROUTES)('leaves no lock after %s', async (route) => {
      const statuses = Array.from({ length: 45 }, (_, n) => [201, 404, 500][n % 3]);
      const sendAll = () =>
        Promise.all(
          statuses.map((status, n) => {
            const json = { text: `${route} ${n}`, status: status === 201 ? undefined : status };
            return app.post(route, { key: `k${n}`, json });
          }),
        );

      const replies = await sendAll();
      await expectNothingHeld(database);
      expect(replies.map(({ status }) => status)).toEqual(statuses);
      if (route !== '/plain') {
        const answers = (all) => all.map(({ status, text }) => [status, text]);
        expect(answers(await sendAll())).toEqual(answers(replies));
        await expectNothingHeld(database);
      }
      const kept = route === '/plain' ? 45 : 15;
      expect(await database.count('note', `text LIKE '${route}%'`)).toBe(2 * kept);
    });
  });
});
