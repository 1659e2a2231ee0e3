import { Body, Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { channel } from 'node:diagnostics_channel';
import {
  databases,
  describeEach,
  Gate,
  isServer,
  useApp,
  useDatabase,
} from '../../support/index.js';
import { emptyOrdersBeforeEach, Order, Orders, withOrders } from '../http/orders.js';

let gate: Gate;

@Controller()
class OrdersController {
  constructor(private readonly orders: Orders) {}

  @Post('patient')
  @Idempotent('patient')
  async patient(@Body() body) {
    const sku = await this.orders.place();
    await gate.pass();
    if (body.failsFirst && gate.arrivals === 1) throw new Error('The first attempt fails.');
    return sku;
  }

  @Post('ledger')
  @Idempotent('ledger', { ledger: true })
  ledger(@Body() body) {
    return this.patient(body);
  }

  @Post('brief')
  @Idempotent('brief', { wait: 60 })
  brief(@Body() body) {
    return this.patient(body);
  }
}

describeEach(databases, 'a duplicate with `wait`', (name) => {
  const database = useDatabase(name);
  const options = {
    ...withOrders,
    controllers: [OrdersController],
    idempotency: { wait: '20s', maxWaiting: 1 },
  };
  const app = useApp({ database }, options);
  const other = isServer(name)
    ? useApp({ database }, { ...options, typeorm: { poolSize: 1, synchronize: false } })
    : app;
  emptyOrdersBeforeEach(app);
  beforeEach(() => void (gate = new Gate()));
  afterEach(() => app.expectNothingHeld());

  /** Only one of two duplicates has room to wait, so the other's 409, and a third's, show that it waits. */
  async function duplicate(path: string, json: object) {
    const call = { key: randomUUID(), json };
    const first = app.post(path, call);
    await gate.reached;
    const duplicates = [other.post(path, call), other.post(path, call)];
    expect((await Promise.race(duplicates)).status).toBe(409);
    expect((await other.post(path, call)).status).toBe(409);
    if (other !== app) await other.dataSource.query('SELECT 1');
    gate.open();
    const waited = (await Promise.all(duplicates)).find(({ status }) => status !== 409);
    return [await first, waited];
  }

  it.each(['/patient', '/ledger'])(
    'gets the replay on %s, and leaves the pool free',
    async (path) => {
      const [first, waited] = await duplicate(path, {});

      expect([waited.status, waited.text, waited.replayed]).toEqual([201, first.text, true]);
      expect(await app.count(Order)).toBe(1);
    },
  );

  it('runs if the first attempt rolls back', async () => {
    const [first, waited] = await duplicate('/patient', { failsFirst: true });

    expect([first.status, waited.status, waited.replayed]).toEqual([500, 201, false]);
    expect(await app.count(Order)).toBe(1);
  });

  it('gets 409 in the end, as one delivery', async () => {
    const call = { key: 'k', json: {} };
    const first = app.post('/brief', call);
    await gate.reached;
    const events = [];
    const listener = (event) => events.push(event);
    channel('idempotency:delivery').subscribe(listener);
    const late = await other.post('/brief', call);
    channel('idempotency:delivery').unsubscribe(listener);
    gate.open();

    expect([late.status, (await first).status]).toEqual([409, 201]);
    expect(events).toMatchObject([{ code: 'idempotency_key_in_progress' }]);
    expect(events[0].duration).toBeGreaterThanOrEqual(60);
  });
});
