import { Controller, Post } from '@nestjs/common';
import { IdempotencyService, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { randomUUID } from 'node:crypto';
import {
  databases,
  describeEach,
  startApp,
  useApp,
  useDatabase,
  isServer,
} from '../../support/index.js';
import { emptyOrdersBeforeEach, Order, Orders, withOrders } from '../http/orders.js';

@Controller()
class Checkout {
  constructor(
    private readonly orders: Orders,
    private readonly idempotency: IdempotencyService,
  ) {}

  @Post('guest')
  @Idempotent('guest', { account: 'anonymous', ledger: { id: ({ body }) => body.cart } })
  async guest() {
    return { sku: await this.orders.place(), account: this.idempotency.current().account };
  }

  @Post('merchant')
  @Idempotent('merchant', { account: ({ headers }) => headers['x-merchant'] })
  merchant() {
    return this.orders.place();
  }
}

describeEach(databases, "a route's own account", (name) => {
  const database = useDatabase(name);
  const app = useApp(
    { database },
    { ...withOrders, controllers: [Checkout], idempotency: { routes: { path: 'i', guards: [] } } },
  );
  const asGuest = (key: string, json = {}) => app.post('/guest', { key, json, account: null });
  emptyOrdersBeforeEach(app);

  it("replays to a guest, but to nobody who is signed in, and gives the key's status", async () => {
    const key = randomUUID();
    const first = await asGuest(key);
    const retry = await asGuest(key);
    const signedIn = await app.post('/guest', { key, json: {}, account: 'alice' });
    const status = await app.get(`/i/operations/guest/${key}`, { account: null });

    expect([first.json, retry.replayed]).toEqual([{ sku: retry.json.sku }, true]);
    expect((await asGuest(key, { other: 1 })).json.code).toBe('idempotency_key_reused');
    expect(signedIn.json).toMatchObject({ status: 422, detail: expect.stringMatching(/ user\./) });
    expect(status.json.state).toBe('completed');
    expect(await app.count('IdempotencyEntry', { account: '' })).toBe(1);
    expect((await app.get('/i/contract')).json.operations.guest.scope).toEqual(['operation']);
    expect(await app.count(Order)).toBe(1);
  });

  it('refuses a key that is too short to be random', async () => {
    expect((await asGuest('k'.repeat(21))).json).toMatchObject({
      status: 400,
      code: 'invalid_idempotency_key',
      detail: expect.stringMatching(/guess.*22 characters/),
    });
    expect((await asGuest('k'.repeat(22))).status).toBe(201);
    expect(await app.count(Order)).toBe(1);
  });

  it("keeps business ids among all guests, where 'anonymous' finds them", async () => {
    const [key, scope] = [randomUUID(), { account: 'anonymous', operation: 'guest' }];
    await asGuest(key, { cart: 7 });
    const second = await asGuest(randomUUID(), { cart: 7 });
    await expireKey(app.nest, { ...scope, key });

    expect(second.json.code).toBe('idempotency_operation_exists');
    expect((await asGuest(key, { cart: 7 })).json.code).toBe('idempotency_key_expired');
    expect(await app.nest.get(OperationLedger).find({ ...scope, businessId: 7 })).toMatchObject({
      state: 'completed',
    });
    expect(await app.count(Order)).toBe(1);
  });

  it("scopes keys and statuses by a route's function", async () => {
    const as = (merchant: string) => ({ key: 'k', headers: { 'x-merchant': merchant } });
    await app.post('/merchant', as('a'));
    await app.post('/merchant', { ...as('a'), account: 'bob' });
    await app.post('/merchant', as('b'));
    const stateOf = async (merchant: string) =>
      (await app.get('/i/operations/merchant/k', as(merchant))).json.state;

    expect([await stateOf('a'), await stateOf('c')]).toEqual(['completed', 'not_found']);
    expect(await app.count(Order)).toBe(2);
  });

  if (!isServer(name)) return;

  it("shows a guest's status to a worker, and its key to no account", async () => {
    const job = { account: 'anonymous', operation: 'guest', key: randomUUID() };
    await asGuest(job.key);
    const worker = await startApp({ database }, { typeorm: { synchronize: false } });
    try {
      const service = worker.nest.get(IdempotencyService);

      expect((await worker.nest.get(OperationLedger).find(job)).state).toBe('completed');
      expect(await service.run(job, () => 'its own')).toBe('its own');
      await expect(service.run({ ...job, account: '' }, () => 0)).rejects.toMatchObject({
        code: 'idempotency_account_required',
      });
    } finally {
      await worker.close();
    }
  });
});
