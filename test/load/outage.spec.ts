import { once } from 'node:events';
import { createServer } from 'node:http';
import {
  describeEach,
  Gate,
  serverDatabases,
  startApp,
  TcpProxy,
  until,
} from '../support/index.js';
import { begin, buy, countPurchases, furtherShopOptions, Stock, useLinkedShop } from './shop.js';

describeEach(serverDatabases, 'a call that leaves while the database is away', (name) => {
  const { app, link, database } = useLinkedShop(name, (upstream) => new TcpProxy(upstream));
  let charges = 0;
  const provider = createServer((_, response) => response.end(String(++charges)));
  const charge = () => fetch(`http://127.0.0.1:${provider.address().port}`, { method: 'POST' });
  beforeAll(async () => {
    await once(provider.listen(0, '127.0.0.1'), 'listening');
    await app.dataSource.manager.insert(Stock, { item: 'pen', sold: 0 });
  });
  afterAll(() => void provider.close().closeAllConnections());

  it.each(['keyed', 'ledger'])('spends its key on /%s once the database is back', async (route) => {
    const order = { name: `away-${route}`, item: 'pen' };
    const running = await begin(app, route, order);
    charges = 0;

    await link.close();
    const reply = await running.finish(charge);
    await link.start(Number(new URL(link.url).port));

    const other = await startApp({ database }, furtherShopOptions());
    const retry = await until(async () => {
      const answer = await buy(other, route, order);
      return answer.status !== 409 && answer;
    }).finally(() => other.close());
    expect([reply.json.code, retry.json.code]).toEqual(Array(2).fill('idempotency_interrupted'));
    expect([charges, await countPurchases(database, order.name)]).toEqual([1, 0]);
  });

  it('spends its key as soon as the database is back, while its handler runs on', async () => {
    const order = { name: 'runs-on', item: 'pen' };
    const running = await begin(app, 'keyed', order);
    const spent = `${name === 'postgres' ? '"spentUntil"' : 'spentUntil'} IS NOT NULL`;
    const before = await database.count('idempotency_lease', spent);
    const gate = new Gate();

    await link.close();
    const reply = running.finish(() => charge().then(() => gate.pass()));
    await gate.reached;
    await link.start(Number(new URL(link.url).port));

    const isMarked = async () => (await database.count('idempotency_lease', spent)) > before;
    await until(isMarked, 5000).finally(() => gate.open());
    expect((await reply).status).toBe(500);
    expect((await buy(app, 'keyed', order)).replayed).toBe(true);
  });

  it('is refused if its lease has run out, since a retry may have run elsewhere', async () => {
    const order = { name: 'cut-off', item: 'pen' };
    const running = await begin(app, 'keyed', order);
    charges = 0;

    await link.close();
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 11_000);
    const reply = await running.finish(charge).finally(() => clock.mockRestore());
    await link.start(Number(new URL(link.url).port));

    expect([reply.status, charges]).toEqual([500, 0]);
    expect(reply.json.code).not.toBe('idempotency_interrupted');
  });
});
