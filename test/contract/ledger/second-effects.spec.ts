import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, Gate, isServer, useApp } from '../../support/index.js';
import {
  age,
  DAY,
  ShipmentsFixture,
  shipmentsOptions,
  expire,
  firstSent,
  gist,
  HOUR,
  ledgerOf,
  named,
  reset,
  send,
  Shipment,
  signed,
  statusOf,
  withIntent,
} from './shipments-fixture.js';

const call = { key: 'k', json: { order: 'o1' } };
const [EXISTS, INVALID] = ['422 operation_exists', '422 intent_invalid'];
const HELD = '423 operation_held';

describeEach(databases, 'a second effect', (database) => {
  const app = useApp({ database }, shipmentsOptions());
  const authorize = async (operation, terms = {}) =>
    (await ledgerOf(app).authorize({ ...named(operation, 'k'), ...signed, ...terms })).intent;
  const history = (operation) => ledgerOf(app).decisions(named(operation, 'k'));
  beforeEach(() => reset(app));
  afterEach(() => app.expectNothingHeld());

  describe('for one business id', () => {
    it('is not bought by a fresh key, whatever its parameters', async () => {
      await app.post('/reject', { key: 'k', json: { order: 7 } });

      expect(await send(app, 'reject', { key: 'k2', json: { order: '7' } })).toBe(EXISTS);
      expect(await send(app, 'reject', { key: 'k2', json: { order: 7, weight: 1 } })).toBe(EXISTS);
      expect((await statusOf(app, 'reject', 'k2')).state).toBe('not_found');
      expect(await app.count(Shipment)).toBe(1);
    });

    it('is lawful under another id or operation, which no collation merges', async () => {
      const orders = ['e', 'E', 'é', 'e ', '📦', '🚚', 'x'.repeat(255)];
      for (const [index, order] of orders.entries()) {
        expect(await send(app, 'selective', { key: `k${index}`, json: { order, weight: 1 } })).toBe(
          '201',
        );
        const found = await ledgerOf(app).find({
          account: 'alice',
          operation: 'selective',
          businessId: order,
        });
        expect(found).toMatchObject({ state: 'completed', businessId: order });
      }
      expect(await send(app, 'hold', { key: 'k', json: { order: 'e' } })).toBe('201');
      expect(await app.count(Shipment)).toBe(orders.length + 1);
    });

    it.each([[''], [{}], [['a']], [1.5], ['a\0'], ['x'.repeat(256)]])(
      'is refused for a malformed id (%#)',
      async (order) => {
        expect(await send(app, 'reject', { key: 'k', json: { order } })).toBe(
          '400 business_id_invalid',
        );
        expect(await app.count(Shipment)).toBe(0);
      },
    );

    it('is a first effect where the earlier ones were refused', async () => {
      const byId = { account: 'alice', operation: 'reject', businessId: 'o1' };
      for (const key of ['r1', 'r2'])
        await app.post('/reject', { key, json: { order: 'o1', fail: 402 } });
      expect((await ledgerOf(app).find(byId)).state).toBe('failed');

      expect(await send(app, 'reject', call)).toBe('201');
      expect((await ledgerOf(app).find(byId)).state).toBe('completed');
      expect((await statusOf(app, 'reject', 'r1')).state).toBe('failed');
      expect(await app.count(Shipment)).toBe(1);
    });

    it('gets a 409 while its rival runs, which costs no other key its replay', async () => {
      const refused = { key: 'r', json: { order: 'o1', fail: 402 } };
      await app.post('/reject', refused);
      const gate = new Gate();
      app.nest.get(ShipmentsFixture).next = () => gate.pass();
      const first = app.post('/reject', call);
      await gate.reached;
      const rival = await send(app, 'reject', { ...call, key: 'k2' });
      const replay = await send(app, 'reject', refused);
      gate.open();
      await first;

      expect(rival).toBe('409 key_in_progress');
      // SQLite has no second connection to read the ledger with.
      expect(replay).toBe(isServer(database) ? '402 replayed' : '409 key_in_progress');
      expect(await app.count(Shipment)).toBe(1);
    });
  });

  describe('under an intent', () => {
    it.each([{ order: 'o1' }, {}])('happens once, and links the entries (%j)', async (json) => {
      await app.post('/reject', { key: 'k', json });
      const intent = await authorize('reject');
      const again = withIntent({ json }, 'k2', intent);

      expect(await send(app, 'reject', { ...again, key: 'k' })).toBe('201 replayed');
      expect(await send(app, 'reject', again)).toBe('201');
      expect(await send(app, 'reject', again)).toBe('201 replayed');
      expect(await send(app, 'reject', { ...again, key: 'k3' })).toBe(INVALID);
      await expire(app, 'reject', 'k2');
      expect(await send(app, 'reject', again)).toBe('422 key_expired');
      expect(await app.count(Shipment)).toBe(2);
      expect(await history('reject')).toEqual([
        { kind: 'authorized', ...signed, at: expect.any(Date) },
      ]);
      const [link] = await app.dataSource.getRepository('IdempotencyIntent').find();
      const entries = await app.dataSource.getRepository('IdempotencyEntry').find();
      expect([link.entryId, link.spentBy].sort()).toEqual(entries.map(({ id }) => id).sort());
    });

    it('needs the right intent, account, operation, id and parameters, in time', async () => {
      const body = { order: 'o1', weight: 1 };
      await app.post('/selective', { key: 'k', json: body });
      const intent = await authorize('selective', { expiresIn: '1h' });
      const again = withIntent({ json: body }, 'k2', intent);

      const answers = [
        await send(app, 'selective', withIntent(again, 'k2', 'guessed')),
        await send(app, 'selective', withIntent(again, 'k2', '')),
        await send(app, 'selective', { ...again, account: 'bob' }),
        await send(app, 'reject', again),
        await send(app, 'selective', { ...again, json: { ...body, order: 'o2' } }),
        await send(app, 'selective', { ...again, json: { ...body, weight: 2 } }),
      ];
      await age(app, HOUR);
      answers.push(await send(app, 'selective', again));

      expect(answers).toEqual(Array(7).fill(INVALID));
      expect(await app.count(Shipment)).toBe(1);
    });

    it.each([402, 500])('is still allowed after an attempt ends in %d', async (status) => {
      await app.post('/selective', call);
      const intent = await authorize('selective');
      const failing = withIntent({ json: { order: 'o1', fail: status } }, 'k2', intent);

      expect(await send(app, 'selective', failing)).toBe(String(status));
      expect(await send(app, 'selective', withIntent(call, 'k3', `"${intent}"`))).toBe('201');
      expect(await app.count(Shipment)).toBe(2);
    });

    it('takes the request that was approved in place of the original', async () => {
      await app.post('/docks/1', call);
      const json = { order: 'o1', weight: 2 };
      const query = { rush: true, lane: [1, 2] };
      const intent = await authorize('docks', {
        request: { params: { dock: 2 }, query, body: json },
      });

      expect(await send(app, 'docks/1', withIntent(call, 'k2', intent))).toBe(INVALID);
      expect(await send(app, 'docks/2', withIntent({ json }, 'k2', intent))).toBe(INVALID);
      expect(
        await send(app, 'docks/2?rush=true&lane=1&lane=2', withIntent({ json }, 'k2', intent)),
      ).toBe('201');
      expect(await app.count(Shipment)).toBe(2);
    });

    it("reads an approved request through the route's fingerprint", async () => {
      await app.post('/selective', call);
      const intent = await authorize('selective', { request: { body: { weight: 2 } } });
      const json = { order: 'o1', weight: 2, note: 'does not count' };

      expect(await send(app, 'selective', withIntent({ json }, 'k2', intent))).toBe('201');
    });

    it('takes the approved input of a job', async () => {
      const run = (key, input, intent?) =>
        app.nest
          .get(IdempotencyService)
          .run({ ...named('job', key), input, intent, ledger: { id: ({ order }) => order } }, () =>
            app.nest.get(ShipmentsFixture).ship(input),
          )
          .then(
            () => 'ran',
            ({ code }) => code,
          );
      const input = { order: 'o1', due: new Date(0), weight: 2 };
      await run('k', call.json);
      const intent = await authorize('job', { input });

      expect(await run('k2', input)).toBe('idempotency_operation_exists');
      expect(await run('k2', call.json, intent)).toBe('idempotency_intent_invalid');
      expect(await run('k2', input, intent)).toBe('ran');
      expect(await app.count(Shipment)).toBe(2);
      await expect(authorize('job', { input, request: {} })).rejects.toThrow('approves one thing');
    });

    it('needs an entry, an author and a reason', async () => {
      await expect(authorize('reject')).rejects.toMatchObject({ code: 'not_found' });
      await app.post('/reject', call);

      await expect(authorize('reject', { by: ' ' })).rejects.toThrow('"by"');
      await expect(authorize('reject', { reason: undefined })).rejects.toThrow('"reason"');
      expect(await app.count('IdempotencyIntent')).toBe(0);
    });

    it('is not allowed by an attempt that rolls back', async () => {
      await app.post('/reject', call);
      let intent;
      app.nest.get(ShipmentsFixture).next = async () => (intent = await authorize('reject'));
      expect(await send(app, 'execute', { json: { fail: 409 } })).toBe('409');

      expect(await send(app, 'reject', withIntent(call, 'k2', intent))).toBe(INVALID);
      expect(await history('reject')).toEqual([]);
    });
  });

  describe.each(['known', 'unknown'])('of a hold on a key that is %s', (kind) => {
    const late = { ...call, headers: firstSent(Date.now() - 2 * DAY) };
    const ran = Number(kind === 'known');
    const resolve = (outcome, more = {}) =>
      ledgerOf(app).resolve({ ...named('hold', 'k'), ...signed, outcome, ...more });
    beforeEach(async () => {
      if (ran) await app.post('/hold', call).then(() => expire(app, 'hold', 'k'));
      await Promise.all(Array.from({ length: 6 }, () => app.post('/hold', late)));
    });

    it('waits for one review, however often it comes', async () => {
      expect(await send(app, 'hold', call)).toBe(HELD);
      expect(await send(app, 'hold', { ...call, key: 'fresh' })).toBe(EXISTS);
      expect(await history('hold')).toMatchObject([{ kind: 'held' }]);
      expect(await app.count(Shipment)).toBe(ran);
    });

    it('is answered as done once it is found to have happened', async () => {
      await resolve('happened', { found: 'paper-12' });
      const reply = await app.post('/hold', late);

      expect(gist(reply)).toBe(ran ? '201 reconciled' : '200 reconciled');
      expect(reply.json).toMatchObject({ state: 'completed', hold: 'happened' });
      expect(reply.json.reference === 'paper-12').toBe(!ran);
      expect('acceptedAt' in reply.json).toBe(Boolean(ran));
      expect(await app.count(Shipment)).toBe(ran);
    });

    it('is refused for good once dismissed, which claims no new knowledge', async () => {
      await resolve('dismissed');
      await expect(resolve('happened')).rejects.toMatchObject({ code: 'conflict' });
      await age(app, 399 * DAY);
      await sweep(app.nest);

      expect(await send(app, 'hold', late)).toBe('422 key_expired');
      expect(await statusOf(app, 'hold', 'k')).toMatchObject({
        state: ran ? 'completed' : 'unknown',
        hold: 'dismissed',
      });
      expect(await history('hold')).toMatchObject([
        { kind: 'held' },
        { kind: 'dismissed', ...signed },
      ]);
      expect(await app.count(Shipment)).toBe(ran);
    });

    it('runs under a new key only, once authorized', async () => {
      const intent = await authorize('hold');

      expect(await send(app, 'hold', withIntent(late, 'k', intent))).toBe('422 key_expired');
      expect(await send(app, 'hold', withIntent(late, 'k2', intent))).toBe('201');
      expect((await statusOf(app, 'hold', 'k')).hold).toBe('authorized');
      expect(await app.count(Shipment)).toBe(ran + 1);
    });

    it.each(['happened', 'dismissed'])(
      'keeps the first "%s" of a repeated one',
      async (outcome) => {
        await resolve(outcome);
        await resolve(outcome, { by: 'support-8', found: 'paper-13' });

        expect(await history('hold')).toMatchObject([
          { kind: 'held' },
          { kind: outcome, ...signed },
        ]);
        expect((await statusOf(app, 'hold', 'k')).reference).not.toBe('paper-13');
      },
    );

    it('keeps one of two decisions made at once', async () => {
      const results = await Promise.allSettled([resolve('happened'), resolve('dismissed')]);

      expect(
        results.flatMap((each) => (each.status === 'rejected' ? each.reason.code : [])),
      ).toEqual(['conflict']);
      expect(await history('hold')).toHaveLength(2);
    });
  });
});
