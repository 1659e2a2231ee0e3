import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeEach, serverDatabases, until } from '../../support/index.js';
import { useRoutes } from '../adoption/routes.js';

const SENDERS = {
  fetch: (url) => fetch(url, { method: 'POST', body: 'amount=1' }).then((reply) => reply.text()),
  'node:http': async (url) => {
    const [reply] = await once(request(url, { method: 'POST' }).end('amount=1'), 'response');
    await reply.toArray();
  },
};

describeEach(serverDatabases, 'a call that spends a key', (database) => {
  const app = useRoutes(database);
  let calls = 0;
  const provider = createServer((_, response) => response.end(String(++calls)));
  beforeAll(() => once(provider.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => void provider.close().closeAllConnections());

  it.each(Object.entries(SENDERS))('leaves by %s only once its mark is stored', async (_, send) => {
    const url = `http://127.0.0.1:${provider.address().port}`;
    await send(url);
    const blocker = app.dataSource.createQueryRunner();
    let callsWhileBlocked;
    calls = 0;

    const reply = await app.play(async () => {
      await blocker.startTransaction();
      await blocker.query('SELECT id FROM idempotency_lease FOR UPDATE');
      const sending = send(url);
      // Time in which a call that did not wait would arrive.
      await Promise.race([sending, sleep(100)]);
      callsWhileBlocked = calls;
      await blocker.rollbackTransaction().finally(() => blocker.release());
      await sending;
    }, '/not-ambient');

    expect([reply.status, callsWhileBlocked, calls]).toEqual([201, 0, 1]);
  });

  it.each(Object.entries(SENDERS))('never leaves by %s if a rival has the key', async (_, send) => {
    const url = `http://127.0.0.1:${provider.address().port}`;
    await until(async () => expect(await app.database.count('idempotency_lease')).toBe(0));
    let failure;
    calls = 0;

    const reply = await app.play(async () => {
      await app.database.query(`UPDATE idempotency_lease SET owner = 'rival'`);
      failure = await send(url).catch((error) => error.cause ?? error);
      // The rival fails, and gives the key back.
      await app.database.query('DELETE FROM idempotency_lease');
    }, '/not-ambient');

    expect([reply.status, calls]).toEqual([409, 0]);
    expect(failure.message).toMatch(/Another attempt may have its key/);
    expect(await app.database.count('idempotency_lease')).toBe(0);
  });
});
