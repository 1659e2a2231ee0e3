import { OperationLedger } from 'nestjs-typeorm-idempotency';
import {
  describeEach,
  serverDatabases,
  startApp,
  until,
  useApp,
  useDatabase,
} from '../support/index.js';
import {
  begin,
  buy,
  countPurchases,
  furtherShopOptions,
  KEYED_ROUTES,
  ordersNamed,
  shopOf,
  shopOptions,
  statusesOf,
} from './shop.js';

const signed = { by: 'support-7', reason: 'Ticket 4411' };
const fail = () => Promise.reject(new Error('Failed on purpose.'));

describeEach(serverDatabases, 'leases', (name) => {
  const database = useDatabase(name);

  describe('of two instances', () => {
    const first = useApp({ database }, shopOptions());
    const second = useApp({ database }, furtherShopOptions());
    const ledger = () => second.nest.get(OperationLedger);
    const countLeases = () => database.count('idempotency_lease');
    afterEach(() => until(async () => expect(await countLeases()).toBe(0), 5000));

    /** As if their owner had frozen. It may renew them first, so `rival` is tried until it wins. */
    const afterExpiry = <T>(rival: () => Promise<T>) =>
      until(async () => {
        const expiresAt = second.dataSource.driver.escape('expiresAt');
        await database.query(`UPDATE idempotency_lease SET ${expiresAt} = 1`);
        return rival();
      }, 5000);

    async function overtake(route: string, order, key = order.name) {
      const reply = await second.post(`/${route}`, { key, json: order });
      expect(reply.status).toBe(201);
      return reply;
    }

    it.each(KEYED_ROUTES)(
      "never let the loser commit over a rival's record, on /%s",
      async (route) => {
        const order = { name: `rival-${route}` };
        const loser = await begin(first, route, order);
        const winner = await afterExpiry(() => overtake(route, order));
        const lost = await loser.finish();

        if (lost.status === 201) expect(lost.text).toBe(winner.text);
        expect((await buy(first, route, order)).text).toBe(winner.text);
        expect(await countPurchases(database, order.name)).toBe(1);
      },
    );

    it("never let the loser commit over a rival's business id", async () => {
      const order = { name: 'business-id' };
      const loser = await begin(first, 'ledger', order);
      await afterExpiry(() => overtake('ledger', order, 'another-key'));

      expect((await loser.finish()).status).toBeGreaterThanOrEqual(400);
      expect(await countPurchases(database, order.name)).toBe(1);
    });

    it("are not given back by a loser that ends during its rival's run", async () => {
      const order = { name: 'two-running' };
      const loser = await begin(first, 'keyed', order);
      const rival = await afterExpiry(() => begin(second, 'keyed', order));
      await loser.finish(fail);

      expect((await buy(first, 'keyed', order)).status).toBe(409);
      expect((await rival.finish()).status).toBe(201);
      expect(await countPurchases(database, order.name)).toBe(1);
    });

    it.each(['happened', 'dismissed'] as const)(
      'never let the loser commit over a hold that a person settled as %s',
      async (outcome) => {
        const order = { name: `hold-${outcome}` };
        const operation = { account: 'alice', operation: 'unkeyed-provider', key: order.name };
        const loser = await begin(first, 'unkeyed-provider', order);
        await afterExpiry(async () =>
          expect((await buy(second, 'unkeyed-provider', order)).status).toBe(423),
        );
        await ledger().resolve({ ...operation, outcome, ...signed });
        const decided = await ledger().find(operation);

        expect((await loser.finish()).status).toBeGreaterThanOrEqual(400);
        expect(await ledger().find(operation)).toEqual(decided);
        expect(await countPurchases(database, order.name)).toBe(0);
      },
    );

    it('never let the loser spend an intent that a person has revoked', async () => {
      const order = { name: 'revoked' };
      await overtake('ledger', order, 'original');
      const original = { account: 'alice', operation: 'ledger', key: 'original' };
      const { intent } = await ledger().authorize({ ...original, ...signed });
      const loser = await begin(first, 'ledger', order, { 'idempotency-intent': intent });
      await afterExpiry(() => ledger().revoke({ intent, ...signed }));

      expect((await loser.finish()).status).toBeGreaterThanOrEqual(400);
      expect(await countPurchases(database, order.name)).toBe(1);
    });

    it.each(KEYED_ROUTES)('are gone before the answer to a rollback, on /%s', async (route) => {
      const orders = ordersNamed(`retried-${route}`, 10);
      const retries = orders.map(async (order) => {
        shopOf(first).stopOnce(order.name, fail);
        expect((await buy(first, route, order)).status).toBe(500);
        return buy(second, route, order);
      });

      expect(await statusesOf(retries)).toEqual(orders.map(() => 201));
      expect(await countPurchases(database, `retried-${route}`)).toBe(10);
    });

    it('are all given back by a shutdown', async () => {
      const leaving = await startApp({ database }, furtherShopOptions());
      const running = await Promise.all(
        KEYED_ROUTES.map((route) => begin(leaving, route, { name: `shutdown-${route}` })),
      );
      const held = await countLeases().catch((error) => error.message);
      const closed = leaving.close();
      const statuses = await statusesOf(running.map((each) => each.finish()));
      await closed;

      expect(held).toBeGreaterThanOrEqual(running.length);
      expect(await countLeases()).toBe(0);
      expect(statuses).toEqual(running.map(() => 201));
    });
  });
});
