import { Controller, Post, RequestMethod } from '@nestjs/common';
import { Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import {
  databases,
  describeEach,
  Gate,
  isServer,
  startApp,
  type TestApp,
  useDatabase,
} from '../../support/index.js';
import { Order, Orders, withOrders } from '../http/orders.js';

const ledger = { afterWindow: 'reconcile', ledger: { id: ({ body }) => body.invoice } } as const;

interface Release {
  prefix?: string;
  base: string;
  parameter: string;
  isNamed?: boolean;
  shipAt?: string[];
  gate?: Gate;
}

function controllerOf({ base, parameter, isNamed, shipAt = ['ship'], gate }: Release) {
  @Controller(`${base}/:${parameter}`)
  class OrdersController {
    constructor(private readonly orders: Orders) {}

    @Post(shipAt)
    async ship() {
      await gate?.pass();
      return this.orders.place();
    }

    @Post('pay')
    @(isNamed ? Idempotent('orders.pay', ledger) : Idempotent(ledger))
    pay() {
      return this.orders.place();
    }
  }
  const { prototype } = OrdersController;
  if (isNamed) {
    const ship = Object.getOwnPropertyDescriptor(prototype, 'ship');
    Idempotent('orders.ship')(prototype, 'ship', ship);
    Object.defineProperty(prototype, 'ship', ship);
  }
  return OrdersController;
}

const FIRST: Release = { base: 'api/orders', parameter: 'id' };
const OLD_NAME = 'POST /api/orders/:id/pay';

describeEach(databases, 'a retry after a deploy', (name) => {
  const database = useDatabase(name);
  /** sql.js keeps its data in memory, so each app hands it to the next. */
  let saved: Uint8Array | undefined;

  const start = (release: Release) =>
    startApp(
      { database },
      {
        ...withOrders,
        controllers: [controllerOf(release)],
        idempotency: { everyRoute: true, routes: { path: 'i', guards: [] } },
        typeorm: (saved ? { database: saved } : {}) as object,
        configure: (nest) =>
          nest.setGlobalPrefix(release.prefix ?? '', {
            exclude: [{ path: 'orders/:x/ship', method: RequestMethod.GET }],
          }),
      },
    );

  async function during<T>(release: Release, work: (app: TestApp) => Promise<T>): Promise<T> {
    const app = await start(release);
    try {
      return await work(app);
    } finally {
      if (name === 'sqljs') saved = app.dataSource.sqljsManager.exportDatabase();
      await app.close();
    }
  }

  const ship = (app: TestApp, key: string) => app.post('/api/orders/7/ship', { key });
  const pay = (app: TestApp, key: string, invoice: string, headers = {}) =>
    app.post('/api/orders/7/pay', { key, json: { invoice }, headers });

  it.each([
    ['renames a parameter', { ...FIRST, parameter: 'orderId' }, 'POST /api/orders/:orderId/pay'],
    ['moves a prefix', { prefix: 'api', base: 'orders', parameter: 'id' }, OLD_NAME],
    ['names the route', { ...FIRST, parameter: 'orderId', isNamed: true }, 'orders.pay'],
  ] as [string, Release, string][])(
    'that %s runs nothing again',
    async (title, next, operation) => {
      const key = title.replaceAll(' ', '-');
      const old = { account: 'alice', operation: OLD_NAME, key };
      const [shipped, paid, count, intent] = await during(
        FIRST,
        async (app) =>
          [
            await ship(app, key),
            await pay(app, key, key),
            await app.count(Order),
            (await app.nest.get(OperationLedger).authorize({ ...old, by: 'sam', reason: 'Twice' }))
              .intent,
          ] as const,
      );

      await during(next, async (app) => {
        const prefix = next.prefix ? `/${next.prefix}` : '';
        const statusPath = `${prefix}/i/operations/${encodeURIComponent(OLD_NAME)}/${key}`;
        const { operations } = (await app.get(`${prefix}/i/contract`)).json;

        expect((await ship(app, key)).text).toBe(shipped.text);
        expect((await pay(app, key, key)).text).toBe(paid.text);
        await expireKey(app.nest, { ...old, operation });
        expect((await pay(app, key, key)).json.state).toBe('completed');
        expect((await pay(app, `${key}-2`, key)).json.code).toBe('idempotency_operation_exists');
        expect((await app.get(statusPath)).json.state).toBe('completed');
        expect(
          await app.nest
            .get(OperationLedger)
            .find({ account: 'alice', operation, businessId: key }),
        ).toMatchObject({ state: 'completed' });
        expect(Object.keys(operations)).toContain(operation);
        const api = createIdempotentClient({
          baseUrl: app.url,
          contract: `${prefix}/i/contract`,
          headers: () => ({ 'x-account': 'alice' }),
        });
        const saved = api.prepare({ operation: OLD_NAME, key, path: '/api/orders/7/pay' });
        expect(await api.check(saved)).toMatchObject({ state: 'succeeded' });
        expect(await app.count(Order)).toBe(count);

        expect((await pay(app, `${key}-2`, key, { 'idempotency-intent': intent })).status).toBe(
          201,
        );
        expect(await app.count(Order)).toBe(count + 1);
      });
    },
  );

  it('that names the route still keeps a person from giving two orders one reference', async () => {
    const signed = { by: 'sam', reason: 'Restored' };
    const lost = new Date(Date.now() - 60_000);
    async function found(app: TestApp, operation: string, key: string) {
      const ledger = app.nest.get(OperationLedger);
      await ledger.declareGap({ ...signed, from: lost, to: new Date() });
      await pay(app, key, key, { 'idempotency-first-sent': lost.toUTCString() });
      const held = { account: 'alice', operation, key };
      return ledger.resolve({ ...held, ...signed, outcome: 'happened', found: 'R-1' });
    }

    await during(FIRST, (app) => found(app, OLD_NAME, 'lost-1'));
    await during({ ...FIRST, isNamed: true }, (app) =>
      expect(found(app, 'orders.pay', 'lost-2')).rejects.toThrow(/R-1 belongs to another/),
    );
  });

  if (!isServer(name)) return;

  it.each([
    ['removes another of its paths', {}],
    ['names a route with two paths', { shipAt: ['send', 'ship'], isNamed: true }],
  ])('that %s runs nothing again', async (title, next) => {
    const key = title.replaceAll(' ', '-');
    const first = await during({ ...FIRST, shipAt: ['send', 'ship'] }, (app) => ship(app, key));
    const retry = await during({ ...FIRST, ...next }, (app) => ship(app, key));

    expect([retry.replayed, retry.text]).toEqual([true, first.text]);
  });

  it('that removes another path still finds the keys of a wildcard', async () => {
    const send = (app: TestApp) => app.post('/api/orders/7/ship/a/b', { key: 'wildcard' });
    const first = await during({ ...FIRST, shipAt: ['send/*', 'ship/*'] }, send);
    const retry = await during({ ...FIRST, shipAt: ['ship/*'] }, send);

    expect([retry.replayed, retry.text]).toEqual([true, first.text]);
  });

  it('that names the route gets 409 while an old instance still runs it', async () => {
    const gate = new Gate();
    await during({ ...FIRST, gate }, (old) =>
      during({ ...FIRST, isNamed: true }, async (app) => {
        const first = ship(old, 'draining');
        await gate.reached;
        const early = await ship(app, 'draining');
        gate.open();

        expect(early.json.code).toBe('idempotency_key_in_progress');
        const { text } = await first;
        expect((await ship(app, 'draining')).text).toBe(text);
      }),
    );
  });
});
