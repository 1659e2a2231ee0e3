import { setTimeout as sleep } from 'node:timers/promises';
import { describeEach, serverDatabases, until, useApp } from '../support/index.js';
import {
  buy,
  countPurchases,
  KEYED_ROUTES,
  ordersNamed,
  shopOf,
  shopOptions,
  statusesOf,
} from './shop.js';

describeEach(serverDatabases, '100 requests at once, on a pool of 10', (database) => {
  const app = useApp({ database }, shopOptions({ typeorm: { poolSize: 10 } }));

  it('are all served, with 8 writes each', async () => {
    const orders = ordersNamed('hundred', 100, { rows: 8 });
    const replies = orders.map((order) => buy(app, 'keyed', order));

    expect(await statusesOf(replies)).toEqual(orders.map(() => 201));
    expect(await countPurchases(app.database, 'hundred')).toBe(800);
  });
});

describeEach(serverDatabases, 'a burst that the app serves without the module', (database) => {
  const app = useApp({ database }, shopOptions({ typeorm: { poolSize: 4 } }));

  it.each(['keyed', 'ledger'])('is served on /%s, though it waits for the pool', async (route) => {
    // Each takes a connection for its item, and keeps it for eight more writes and a short wait.
    const orders = ordersNamed(`burst-${route}`, 24, { item: 'pen', rows: 8 });
    const replies = [];
    for (const order of orders) {
      shopOf(app).stopOnce(order.name, () => sleep(250));
      replies.push(buy(app, route, order));
      await sleep(10);
    }

    expect(await statusesOf(replies)).toEqual(orders.map(() => 201));
    expect(await countPurchases(app.database, `burst-${route}`)).toBe(orders.length * 8);
  });

  it("is served while undecorated queries keep the pool's queue 1.5 seconds long", async () => {
    const slowQuery = `SELECT ${database === 'postgres' ? 'pg_sleep' : 'SLEEP'}(0.25)`;
    let [isOver, served] = [false, 0];
    const readers = Array.from({ length: 28 }, async () => {
      while (!isOver) await app.dataSource.query(slowQuery).then(() => served++);
    });
    await until(() => served >= 4);

    const replies = ['bare', ...KEYED_ROUTES].flatMap((route) =>
      ordersNamed(`queued-${route}`, 4).map((order) => buy(app, route, order)),
    );
    // By now each request has waited its turn once. Its later statements need no longer queue.
    await until(() => served >= 36);
    isOver = true;
    await Promise.all(readers);

    expect(await statusesOf(replies)).toEqual(replies.map(() => 201));
    expect(await countPurchases(app.database, 'queued')).toBe(replies.length);
  });
});
