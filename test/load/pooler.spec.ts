import { setTimeout as sleep } from 'node:timers/promises';
import {
  describeEach,
  describeWith,
  queryOnce,
  serverDatabases,
  startApp,
  type TestApp,
  until,
  useDatabase,
} from '../support/index.js';
import { PgBouncer } from '../support/pgbouncer.js';
import {
  begin,
  buy,
  countPurchases,
  furtherShopOptions,
  KEYED_ROUTES,
  shopOptions,
  statusesOf,
} from './shop.js';

const [INSTANCES, SERVER_CONNECTIONS] = [5, 2];
const postgresOnly = serverDatabases.filter((name) => name === 'postgres');

describeWith(['pgbouncer'], 'PgBouncer with fewer server connections than instances', () => {
  describeEach(postgresOnly, 'in transaction mode', (name) => {
    const database = useDatabase(name);
    const apps: TestApp[] = [];
    let bouncer: PgBouncer;

    beforeAll(async () => {
      bouncer = await new PgBouncer().serve(database, SERVER_CONNECTIONS);
      while (apps.length < INSTANCES) {
        const options = apps.length === 0 ? shopOptions() : furtherShopOptions();
        apps.push(await startApp({ database: bouncer }, options));
      }
    });
    afterAll(async () => {
      await Promise.all(apps.map((app) => app.close()));
      await bouncer?.stop();
    });

    const administer = (command: string) =>
      queryOnce(new URL('/pgbouncer', bouncer.url).href, command);

    it.each(KEYED_ROUTES)('serves a running request of each instance, on /%s', async (route) => {
      const orders = apps.map((_, index) => ({ name: `${route}-${index}` }));
      const running = await Promise.all(apps.map((app, index) => begin(app, route, orders[index])));

      expect((await apps[0].get('/purchases')).status).toBe(200);
      expect((await buy(apps[0], route, orders[1])).status).toBe(409);
      expect(await statusesOf(running.map((each) => each.finish()))).toEqual(apps.map(() => 201));
      expect((await buy(apps[0], route, orders[1])).replayed).toBe(true);
      expect(await countPurchases(database, route)).toBe(INSTANCES);
    });

    it('returns from PAUSE under keyed clients, and fails none of them', async () => {
      const waiting = await begin(apps[0], 'keyed', { name: 'paused-waiting' });
      const statuses: number[] = [];
      let isOver = false;
      const clients = Array.from({ length: 8 }, async (_, client) => {
        for (let count = 0; !isOver; count++) {
          const order = { name: `paused-${client}-${count}` };
          statuses.push((await buy(apps[client % 2], 'keyed', order)).status);
        }
      });
      await until(() => statuses.length >= 16);

      const pause = administer('PAUSE').then(() => 'returned');
      const paused = await Promise.race([pause, sleep(8000, 'still waiting', { ref: false })]);
      await administer('RESUME');
      isOver = true;
      statuses.push((await waiting.finish()).status);
      await Promise.all(clients);

      expect(paused).toBe('returned');
      expect(new Set(statuses)).toEqual(new Set([201]));
      expect(await countPurchases(database, 'paused')).toBe(statuses.length);
    });
  });
});
