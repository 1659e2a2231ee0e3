import { Controller, Post } from '@nestjs/common';
import { IdempotencyService, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey, sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, useApp } from '../../support/index.js';
import { CONSOLE } from '../console/desk.js';

@Controller()
class OrdersController {
  @Post('orders')
  @Idempotent('orders', {
    ledger: { id: ({ body }) => body.id, describe: ({ body }) => body.title.trim() },
  })
  create() {}
}

describeEach(databases, 'ledger.describe', (database) => {
  const encryption = { keys: ['a secret that is long enough to be used'] };
  const app = useApp(
    { database },
    { controllers: [OrdersController], idempotency: { console: CONSOLE, encryption } },
  );
  const order = (id: string, title?: string, account = 'alice') =>
    app.post('/orders', { key: id, json: { id, title }, account });
  const entryOf = (businessId: string) =>
    app.dataSource.getRepository('IdempotencyEntry').findOneByOrFail({ businessId });
  async function pageOf(id: string) {
    const headers = { cookie: 'staff=sam' };
    return (await app.get(`/console/operations/${(await entryOf(id)).id}`, { headers })).text;
  }

  it('outlasts the record, is encrypted, and is in no status', async () => {
    await order('1', 'Order 1, Zoë, 20.00 EUR');
    const selector = { account: 'alice', operation: 'orders', key: '1' };
    await expireKey(app.nest, selector);
    await sweep(app.nest);

    expect(await pageOf('1')).toContain('Order 1, Zoë, 20.00 EUR');
    const status = await app.nest.get(OperationLedger).find(selector);
    expect(JSON.stringify([await entryOf('1'), status])).not.toContain('20.00');
  });

  it('becomes one short line', async () => {
    await order('2', `One\r\n\0line ${'😀'.repeat(300)}`);
    expect(/One line (😀*)/u.exec(await pageOf('2'))![1]).toBe('😀'.repeat(191));
  });

  it('does not fail a request by throwing', async () => {
    expect((await order('3')).status).toBe(201);
    expect(app.logs.map(({ text }) => text)).toContainEqual(
      expect.stringContaining('"ledger.describe" of "orders"'),
    );
  });

  it("describes a job's input", async () => {
    const ledger = { id: ({ id }) => id, describe: ({ id }) => `Payout ${id}` };
    const job = { operation: 'payouts', account: 'alice', key: 'job', input: { id: 'p4' }, ledger };
    await app.nest.get(IdempotencyService).run(job, () => undefined);
    expect(await pageOf('p4')).toContain('Payout p4');
  });

  it("goes with its account's responses", async () => {
    await order('5', 'For Bob', 'bob');
    await order('6', 'For Carol', 'carol');

    expect(await app.nest.get(IdempotencyService).eraseResponses('bob')).toMatchObject({
      erased: 1,
    });
    expect((await entryOf('5')).description).toBeNull();
    expect(await pageOf('6')).toContain('For Carol');
  });
});
