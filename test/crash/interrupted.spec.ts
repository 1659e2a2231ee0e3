import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import {
  type AppProcess,
  describeEach,
  expireLeases,
  serverDatabases,
  startProcess,
  useDatabase,
} from '../support/index.js';

const fixture = new URL('./interrupted.fixture.ts', import.meta.url);

describeEach(serverDatabases, 'a key whose process dies after a write has committed', (name) => {
  const database = useDatabase(name);
  let child: AppProcess;
  afterAll(() => child.kill());

  it('is told as interrupted by the problem, the status, the contract and the client', async () => {
    child = await startProcess(fixture, { database, platform: 'fastify' });
    const gate = await child.hold('written');
    const lost = child.post('/orders', { key: 'k' }).catch(() => undefined);
    await gate.reached;
    await Promise.all([child.kill(), lost]);
    child = await startProcess(fixture, { database, platform: 'express' });
    await expireLeases(database);

    const { status, json } = await child.post('/orders', { key: 'k' });
    const { operations } = (await child.get('/idempotency/contract')).json;
    expect(operations.orders.ambient).toBe(false);
    expect({ status, code: json.code }).toEqual(operations.orders.spentKey.unanswered);
    expect((await child.get(json.statusUrl)).json.state).toBe('unknown');

    const api = createIdempotentClient({
      baseUrl: child.url,
      contract: '/idempotency/contract',
      headers: () => ({ 'x-account': 'alice' }),
    });
    const instruction = api.prepare({ operation: 'orders', key: 'k', path: '/orders' });
    expect(await api.deliver(instruction)).toMatchObject({
      state: 'uncertain',
      reason: 'unsettled',
    });
    expect(await database.count('order')).toBe(1);
  });
});
