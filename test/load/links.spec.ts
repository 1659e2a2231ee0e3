import { ReplicatedPostgres } from '../cluster/replicated-postgres.js';
import { Relay } from '../contract/dialects/relay.js';
import { WireTap } from '../faults/wire-tap.js';
import {
  createDatabase,
  describeEach,
  describeWith,
  serverDatabases,
  startApp,
  TcpProxy,
  until,
} from '../support/index.js';
import {
  begin,
  buy,
  buyUntilServed,
  countPurchases,
  KEYED_ROUTES,
  ordersNamed,
  Purchase,
  shopOf,
  shopOptions,
  statusesOf,
  useLinkedShop,
} from './shop.js';

describeEach(serverDatabases, 'handlers that wait before their first write', (name) => {
  const { app, link, database } = useLinkedShop(name, (upstream) => new TcpProxy(upstream));

  it.each(KEYED_ROUTES)('all succeed on /%s, though every connection is cut', async (route) => {
    const orders = ordersNamed(route, 20);
    const running = await Promise.all(orders.map((order) => begin(app, route, order)));

    link.cutAll();
    // The app's pool takes a moment to notice, with or without the module.
    await until(async () => (await app.get('/purchases')).status === 200);

    expect(await statusesOf(running.map((each) => each.finish()))).toEqual(orders.map(() => 201));
    expect((await buy(app, route, orders[0])).replayed).toBe(true);
    expect(shopOf(app).runs.filter((run) => run.startsWith(route))).toHaveLength(20);
    expect(await countPurchases(database, route)).toBe(20);
  });

  it('keep their keys through the cut', async () => {
    const running = await begin(app, 'keyed', { name: 'kept' });
    link.cutAll();

    await until(async () => (await buy(app, 'keyed', { name: 'kept' })).status === 409);
    expect((await running.finish()).status).toBe(201);
    expect(shopOf(app).runs.filter((run) => run === 'kept')).toHaveLength(1);
  });
});

describeEach(serverDatabases, 'a stream whose connection is cut', (name) => {
  const { app, link } = useLinkedShop(name, (upstream) => new TcpProxy(upstream));
  beforeAll(() => app.dataSource.manager.insert(Purchase, ordersNamed('earlier', 1000)));

  it.each([
    ['before the first write', undefined],
    ['after the first write', 'pen'],
  ])(
    'fails its consumer, %s',
    async (_, item) => {
      const order = { name: `cut-${item}`, item };
      const running = await begin(app, 'keyed', order);
      const reply = await running.finish(async () => {
        const query = app.dataSource.createQueryBuilder(Purchase, 'purchase');
        const rows = await query.select(`REPEAT('x', 100000)`, 'text').stream();
        await rows.forEach(() => link.cutAll());
      });

      expect([reply.status, reply.json.code]).toEqual([500, undefined]);
      await buyUntilServed(app, 'keyed', order);
      await app.expectNothingHeld();
    },
    20_000,
  );
});

// The bytes take seconds to pass, and what they pass through does not depend on the database.
describeEach(serverDatabases.slice(0, 1), 'a slow link to the database', (name) => {
  const { app, link } = useLinkedShop(name, (upstream) => new Relay(upstream));

  it('replays many large answers, and meanwhile fails no other request', async () => {
    const large = ordersNamed('large', 30, { answerBytes: 500_000 });
    const firsts = await Promise.all(large.map((order) => buy(app, 'keyed', order)));
    const running = await begin(app, 'keyed', { name: 'running' });
    link.bytesPerSecond = 2_000_000;

    const retries = large.map((order) => buy(app, 'keyed', order));
    await Promise.race(retries);
    const duplicate = await buy(app, 'keyed', { name: 'running' });
    const replays = (await Promise.all(retries)).filter(({ text }, at) => text === firsts[at].text);

    expect([duplicate.status, (await running.finish()).status]).toEqual([409, 201]);
    expect(replays).toHaveLength(retries.length);
  });
});

describeWith(['postgres'], 'an address that leads to a standby for a while', () => {
  const cleanups: (() => unknown)[] = [];
  afterAll(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });

  it('serves keys again once it leads to the primary, though the standby stays up', async () => {
    const pair = new ReplicatedPostgres('async');
    cleanups.push(() => pair.stop());
    await pair.start();
    const database = await createDatabase('postgres', pair.primary.url);
    const address = await new WireTap(database).start();
    cleanups.push(() => address.close());
    // The app's own pool forgets the standby only by letting its connections go idle.
    const typeorm = { extra: { idleTimeoutMillis: 5 } };
    const app = await startApp({ database: address }, shopOptions({ typeorm }));
    cleanups.push(() => app.close());
    await pair.detachStandby();

    address.upstream = pair.onStandby(database);
    address.cutAll();
    await until(async () => (await app.get('/purchases')).status === 200);
    for (const route of KEYED_ROUTES) {
      expect((await buy(app, route, { name: route })).status).toBeGreaterThanOrEqual(500);
    }

    address.upstream = database;
    for (const route of KEYED_ROUTES) await buyUntilServed(app, route, { name: route });
    expect(await database.count('purchase')).toBe(KEYED_ROUTES.length);
  }, 120_000);
});
