import { Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { describeEach, useApp } from '../../support/index.js';
import { emptyOrdersBeforeEach, httpTargets, Order, Orders, withOrders } from '../http/orders.js';

@Controller()
class OrdersController {
  constructor(private readonly orders: Orders) {}

  @Post('orders')
  @Idempotent('orders', { required: true })
  place() {
    return this.orders.place();
  }

  @Post('hex')
  @Idempotent('hex', { header: 'Request-Token', keyPattern: /[a-f]+|x/gi })
  hex() {
    return this.orders.place();
  }
}

describeEach(httpTargets, "another API's header and keys", (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [OrdersController],
    idempotency: { header: 'X-Request-Id', keyPattern: /^.+$/, routes: { path: 'i', guards: [] } },
  });
  const send = (key: string | string[]) =>
    app.post('/orders', { headers: { 'x-request-id': key } });
  emptyOrdersBeforeEach(app);

  it.each(['order:42/pay', 'a b,c?d#e%f\\g"h', '/'.repeat(255)])(
    'replays the key %s, bare or quoted, and finds its status',
    async (key) => {
      const [first, quoted] = [await send(key), await send(JSON.stringify(key))];
      const status = await app.get(`/i/operations/orders/${encodeURIComponent(key)}`);

      expect([first.status, quoted.text, quoted.replayed]).toEqual([201, first.text, true]);
      expect(status.json.state).toBe('completed');
      expect(await app.count(Order)).toBe(1);
    },
  );

  it.each([[['a', 'b']], ['k'.repeat(256)], ['é'], ['"open'], ['']])(
    'refuses %j, whatever the pattern allows',
    async (key) => {
      expect((await send(key)).json).toMatchObject({
        code: 'invalid_idempotency_key',
        detail: expect.stringMatching(/X-Request-Id header.*match \/\^\.\+\$\//),
      });
      expect(await app.count(Order)).toBe(0);
    },
  );

  it('takes no key from the default header, and says which it needs', async () => {
    expect((await app.post('/orders', { key: 'k' })).json).toMatchObject({
      code: 'idempotency_key_required',
      detail: expect.stringContaining('X-Request-Id'),
    });
  });

  it("matches a route's own pattern against the whole key, every time", async () => {
    const statuses = [];
    for (const key of ['AB', 'AB', 'ab!', '!x']) {
      statuses.push((await app.post('/hex', { headers: { 'request-token': key } })).status);
    }

    expect(statuses).toEqual([201, 201, 400, 400]);
    expect(await app.count(Order)).toBe(1);
  });

  it('publishes both in the contract', async () => {
    expect((await app.get('/i/contract')).json.operations).toMatchObject({
      orders: { header: 'X-Request-Id', keyPattern: { source: '^.+$', flags: '' } },
      hex: { header: 'Request-Token', keyPattern: { source: '^(?:[a-f]+|x)$', flags: 'i' } },
    });
  });
});
