import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { describeWith } from '../../support/index.js';
import { loadRecipe } from '../recipes/load.js';
import { useBookings } from './bookings.js';
import { answer, dropReply, useNetwork } from './network.js';
import { usePage } from './page.js';

describeWith(['chromium'], 'a page on another origin', (chromium) => {
  const { app, network, booking, booked } = useBookings((nest) =>
    loadRecipe('client.md', 'enableCors', { app: nest, origin: /^http:\/\/127\.0\.0\.1:/ }),
  );
  const host = useNetwork(app);
  const openPage = usePage(chromium, host);

  const deliver = (page, input) =>
    page.evaluate(
      async ([baseUrl, input]) => {
        const api = globalThis.client.createIdempotentClient({
          baseUrl,
          contract: '/idempotency/contract',
          headers: () => ({ 'x-account': 'alice' }),
        });
        const { state, reason } = await api.deliver(api.prepare(input));
        return { state, reason };
      },
      [network.url, input],
    );

  it("retries a lost reply, and dates it on the server's clock", async () => {
    const page = await openPage();
    await page.clock.setSystemTime('2001-01-01');
    network.onSends(dropReply);

    expect(await deliver(page, booking('reject'))).toEqual({
      state: 'succeeded',
      reason: 'replayed',
    });
    expect(await booked()).toBe(1);
  });

  it('sends a form again, also from a copy that IndexedDB has kept over a reload', async () => {
    const page = await openPage();
    const send = (input?: object) =>
      page.evaluate(
        async ([baseUrl, input]) => {
          const { client, indexedDB } = globalThis;
          const headers = () => ({ 'x-account': 'alice' });
          const api = client.createIdempotentClient({ baseUrl, window: '1h', headers });
          const result = (request) =>
            new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
          const opening = indexedDB.open('queue');
          opening.onupgradeneeded = () => opening.result.createObjectStore('all');
          const database = await result(opening);
          const store = () => database.transaction('all', 'readwrite').objectStore('all');
          if (input) {
            const body = new FormData();
            body.append('seat', input.key);
            body.append(
              'passport',
              new File([Uint8Array.of(0, 255)], 'me.png', { type: 'image/png' }),
            );
            await result(store().put(api.prepare({ ...input, body }), 'upload'));
          }
          const { reason, response } = await api.deliver(await result(store().get('upload')));
          return [reason, response.body];
        },
        [network.url, input],
      );
    const replay = ['replayed', ['me.png', 'image/png', [0, 255]]];
    network.onSends(dropReply);

    expect(await send(booking('upload'))).toEqual(replay);
    await page.reload();
    expect(await send()).toEqual(replay);
    expect(await booked()).toBe(1);
  });

  it('tells a reconciled answer from the original', async () => {
    const [page, input] = [await openPage(), booking('reconcile')];
    await deliver(page, input);
    await expireKey(app.nest, { account: 'alice', ...input });

    expect(await deliver(page, input)).toEqual({ state: 'succeeded', reason: 'reconciled' });
    expect(await booked()).toBe(1);
  });

  it("learns from the status that the handler's redirect was a success", async () => {
    expect(await deliver(await openPage(), booking('redirects'))).toEqual({
      state: 'succeeded',
      reason: 'reconciled',
    });
    expect(await booked()).toBe(1);
  });

  it("does not follow a gateway's redirect", async () => {
    network.onSends(
      answer(307, { 'access-control-allow-origin': '*', location: `${host.url}/plain` }),
    );

    expect(await deliver(await openPage(), booking())).toMatchObject({ state: 'uncertain' });
    expect(host.sends).toEqual([]);
  });
});
