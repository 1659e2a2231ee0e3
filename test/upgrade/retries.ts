import { ConflictException } from '@nestjs/common';
import { requestsOf } from './shop/requests.js';
import { answerOf } from './shop/shop.js';
import { jobResult, MUTATIONS, PATTERNS, runJob } from './shop/transports.js';
import type { UpgradedShop } from './upgraded-shop.js';

/** Every retry of what was answered before the upgrade. None may run a handler. */
export function describeRetries({ shop, seen, withSales }: UpgradedShop): void {
  const { format } = shop.edition;
  const requests = requestsOf(format);
  const names = Object.keys(requests);
  const send = (name: string, changes = {}) =>
    withSales(0, () => shop.send({ ...requests[name], ...changes }));

  describe('a retry', () => {
    it.each(names.filter((name) => !requests[name].late))(
      'replays the %s request',
      async (name) => {
        const retry = await send(name);

        expect(answerOf(retry)).toEqual(seen.answers[name]);
        expect(retry.replayed).toBe(true);
      },
    );

    it.each(names.filter((name) => requests[name].late))(
      'reconciles the %s request',
      async (name) => {
        const retry = await send(name);

        expect([retry.status, retry.json.state]).toEqual([201, 'completed']);
        expect(retry.headers['idempotent-reconciled']).toBe('true');
      },
    );

    it.each([
      ['json', { json: { sku: 'another' } }],
      ['json', { path: '/orders/4?gift=yes&tag=a&tag=b' }],
      ['raw-body', { body: 'a,b\n1,3' }],
      ['webhook', { json: { id: 'evt_1', type: 'refunded' } }],
      ['inherited-entry', { json: { sku: 'another' } }],
    ])('is refused if the %s request comes with %j', async (name, changes) => {
      expect((await send(name, changes)).json.code).toBe('idempotency_key_reused');
    });

    it.each(Object.entries(MUTATIONS))('replays the %s', async (name, query) => {
      expect(await withSales(0, () => shop.mutate(name, query))).toEqual(seen.answers[name]);
    });

    it.each(PATTERNS)('replays the reply to the message "%s"', async (pattern) => {
      expect(await withSales(0, () => shop.sendMessage(pattern))).toEqual(seen.answers[pattern]);
    });

    it("replays a job's result, with every kind of value", async () => {
      expect(await withSales(0, () => runJob(shop.app, 'result'))).toEqual(jobResult());
    });

    it("replays a job's error", async () => {
      const error = await withSales(0, () => runJob(shop.app, 'refused').catch((thrown) => thrown));

      expect(error).toBeInstanceOf(ConflictException);
      expect(error.message).toBe('Sold out');
    });

    it('is told that its response was erased', async () => {
      const error = await withSales(0, () => runJob(shop.app, 'erased').catch((thrown) => thrown));

      expect(error.code).toBe('idempotency_response_erased');
    });

    if (format === 1) {
      it('replays an input that would now be refused', async () => {
        expect(await withSales(0, () => runJob(shop.app, 'opaque'))).toEqual(jobResult());
        await expect(runJob(shop.app, 'opaque', 'new')).rejects.toThrow(TypeError);
      });
      return;
    }

    it.each([
      ['host-record', { headers: { host: 'b.example.test' } }],
      ['host-entry', { headers: { host: 'b.example.test' } }],
      ['listed-host-record', { headers: { host: 'b.example.test' } }],
      ['unnamed-host', { headers: { host: 'b.example.test' } }],
      ['inherited-record', { path: '/fees/record' }],
      ['inherited-entry', { path: '/fees/entry' }],
      ['two-router-prefixes', { path: '/north/stock/7' }],
    ])('does not give the answer of the %s request to %j', async (name, changes) => {
      const reply = await shop.send({ ...requests[name], ...changes });

      // Another tenant's key may also run as its own, but must never be taken for the stored one.
      expect([reply.replayed, reply.headers['idempotent-reconciled']]).toEqual([false, undefined]);
      expect([201, 422]).toContain(reply.status);
    });

    it.each([
      ['POST /carts', 'every-route'],
      ['PATCH /carts/:cartId/items/:id', 'route-parameters'],
      ['POST /teams/:team/admin/reports/:id', 'router-prefix'],
      ['POST /carts/:id/settle', 'unnamed-entry'],
    ])('finds its status under the name %s, which a client may have kept', async (name, key) => {
      const path = `/idempotency/operations/${encodeURIComponent(name)}/${key}`;

      expect((await shop.send({ method: 'GET', path })).json.state).toBe('completed');
    });
  });
}
