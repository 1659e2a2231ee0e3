import { OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { OrderCharge } from '../../../sample-app/orders/order-charge.entity.js';
import { Order } from '../../../sample-app/orders/order.entity.js';
import { Payment } from '../../../sample-app/payments/payment.entity.js';
import { Reservation } from '../../../sample-app/reservations/reservation.entity.js';
import { databases, describeEach, until } from '../../support/index.js';
import { STAFF, useShop } from './shop.js';

const book = { sku: 'book', quantity: 1 };

describeEach(
  databases.filter((name) => name !== 'better-sqlite3'),
  'the sample shop',
  (database) => {
    const shop = useShop(database);
    const expire = (operation: string, key: string) =>
      expireKey(shop.running.app, { account: 'alice', operation, key });
    const statusesOf = (replies) => replies.map(({ status }) => status).sort();

    describe('orders', () => {
      it('replays a key, and takes the stock once', async () => {
        const first = await shop.post('/orders', { key: 'o1', json: book });
        const retry = await shop.post('/orders', { key: 'o1', json: book });

        expect([first.status, first.replayed]).toEqual([201, false]);
        expect([retry.status, retry.replayed, retry.text]).toEqual([201, true, first.text]);
        expect(await shop.count(Order)).toBe(1);
        expect(await shop.stockOf('book')).toBe(999_999);
      });

      it('makes another order with no key, a new key or another account', async () => {
        const before = await shop.count(Order);
        for (const call of [{}, {}, { key: 'o2' }, { key: 'o2', account: 'bob' }]) {
          expect((await shop.post('/orders', { ...call, json: book })).status).toBe(201);
        }
        expect(await shop.count(Order)).toBe(before + 4);
        expect((await shop.get('/orders', { account: 'bob' })).json).toHaveLength(1);
      });

      it('sells no more than it has', async () => {
        const json = { sku: 'lamp', quantity: 1 };
        const keys = [1, 2, 3, 4, 5, 6, 7].map((n) => `lamp-${n}`);
        const replies = await Promise.all(keys.map((key) => shop.post('/orders', { key, json })));

        expect(statusesOf(replies)).toEqual([201, 201, 201, 201, 201, 409, 409]);
        expect(await shop.count(Order, { sku: 'lamp' })).toBe(5);
        expect(await shop.stockOf('lamp')).toBe(0);
      });

      it.each([
        [401, { account: null, json: book }],
        [401, { account: 'mallory', json: book }],
        [400, {}],
        [400, { json: [] }],
        [400, { json: [book] }],
        [400, { json: { ...book, quantity: -1 } }],
        [400, { json: { ...book, accountId: 'bob' } }],
        [404, { json: { ...book, sku: 'piano' } }],
      ])('answers %i to %j', async (status, call) => {
        const before = await shop.count(Order);
        expect((await shop.post('/orders', call)).status).toBe(status);
        expect(await shop.count(Order)).toBe(before);
      });
    });

    describe('reservations', () => {
      const reserve = (key: string, purchaseOrder: string) =>
        shop.post('/reservations', { key, json: { ...book, purchaseOrder } });

      it('reserves once for a purchase order, whatever the key', async () => {
        expect((await reserve('r1', 'PO-1')).status).toBe(201);
        expect((await reserve('r2', 'PO-1')).json.code).toBe('idempotency_operation_exists');
        expect(await shop.count(Reservation, { purchaseOrder: 'PO-1' })).toBe(1);
      });

      it('does not bring a cancelled reservation back for a late retry', async () => {
        const stock = await shop.stockOf('book');
        const { id } = (await reserve('r3', 'PO-2')).json;
        const cancel = (account = 'alice') =>
          shop.request('DELETE', `/reservations/${id}`, { account });
        expect((await cancel('bob')).status).toBe(404);
        expect(statusesOf(await Promise.all([cancel(), cancel()]))).toEqual([204, 404]);

        await expire('reservations.create', 'r3');
        const late = await reserve('r3', 'PO-2');

        expect(late.headers['idempotent-reconciled']).toBe('true');
        expect(late.json).toMatchObject({ state: 'completed', reference: id });
        expect(await shop.count(Reservation, { purchaseOrder: 'PO-2' })).toBe(0);
        expect(await shop.stockOf('book')).toBe(stock);
        const decisions = await shop.running.app
          .get(OperationLedger)
          .decisions({ account: 'alice', operation: 'reservations.create', key: 'r3' });
        expect(decisions.map(({ kind }) => kind)).toEqual(['released']);
      });
    });

    describe('checkout', () => {
      let orderId: number;
      let booked: number;
      const pay = (key: string, json = {}, headers = {}) =>
        shop.post('/payments', { key, headers, json: { orderId, card: 'tok_visa', ...json } });
      const untilCharge = (id: string, state: string) =>
        until(async () => expect((await shop.get(`/payments/${id}`)).json.charge).toBe(state));
      const books = async () => (await shop.provider.get('/charges')).json.slice(booked);
      const outcomes = async () => (await books()).map(({ status }) => status);
      const order = async () => (await shop.get('/orders')).json.find(({ id }) => id === orderId);
      const expectShippedOnce = async () => {
        await until(async () => (await order()).shipment);
        const shipments = (await shop.provider.get('/shipments')).json;
        const [shipment, ...others] = shipments.filter((each) => each.orderId === orderId);
        expect([await order(), others]).toMatchObject([
          { status: 'paid', shipment: shipment.id },
          [],
        ]);
      };
      const setSwitches = (json) => shop.provider.request('PUT', '/switches', { json });
      const decide = (path: string, json, headers = STAFF) =>
        shop.post(`/support/${path}`, {
          headers,
          json: { account: 'alice', operation: 'payments.create', reason: 'By phone.', ...json },
        });

      beforeEach(async () => {
        await setSwitches({});
        orderId = (await shop.post('/orders', { json: book })).json.id;
        booked = (await shop.provider.get('/charges')).json.length;
      });

      it("charges once when the provider's reply is lost, and takes no other card meanwhile", async () => {
        await setSwitches({ loseReplies: true });
        const { id } = (await pay('lost')).json;
        await until(async () => (await books()).length === 1);
        await untilCharge(id, 'unknown');
        expect((await pay('lost-2')).json.code).toBe('idempotency_operation_exists');
        expect(await order()).toMatchObject({ status: 'new', shipment: null });

        await setSwitches({});
        await untilCharge(id, 'confirmed');
        expect(await books()).toMatchObject([{ status: 'paid', amount: 2500 }]);
        expect(await shop.count(Payment, { orderId })).toBe(1);
        await expectShippedOnce();
      });

      it('follows a declined card with one corrected card', async () => {
        const { id } = (await pay('declined', { card: 'tok_declined' })).json;
        await untilCharge(id, 'failed');
        await until(async () => (await order()).status === 'declined');

        const tabs = await Promise.all([1, 2, 3].map((n) => pay(`tab-${n}`)));
        expect(tabs.filter(({ status }) => status === 202)).toHaveLength(1);
        await expectShippedOnce();

        expect((await pay('again')).json.code).toBe('idempotency_operation_exists');
        expect(await outcomes()).toEqual(['declined', 'paid']);
      });

      it("does not charge for another account's order", async () => {
        const json = { orderId, card: 'tok_visa' };
        expect((await shop.post('/payments', { key: 'b', account: 'bob', json })).status).toBe(404);
        expect(await shop.count(Payment, { orderId })).toBe(0);
      });

      it('shows in the console no order that is not one of the customer’s own', async () => {
        await shop.post('/payments', {
          key: 'theirs',
          account: 'bob',
          json: { orderId, card: 'tok_visa' },
        });
        await shop.post('/payments', {
          key: 'no-order',
          account: 'bob',
          json: { card: 'tok_visa' },
        });
        const { text } = await shop.get('/console?account=bob', { headers: STAFF });

        expect(text).toContain('A request that our app refused');
        expect(text).not.toMatch(/Order (number )?(\d|undefined)/);
      });

      it('keeps an order paid when a second charge is recorded, and then corrected', async () => {
        await untilCharge((await pay('one')).json.id, 'confirmed');
        await expectShippedOnce();
        const { intent } = (await decide('intents', { key: 'one' })).json;
        await setSwitches({ down: true });
        await pay('two', {}, { 'idempotency-intent': intent });

        const ledger = shop.running.app.get(OperationLedger);
        const selector = { account: 'alice', operation: 'payments.create', key: 'two' };
        const second = async () => (await ledger.history(selector))!.requests[1];
        const { id, effects } = await second();
        const signed = { id, effect: effects[0].key, by: 'kim', reason: 'By phone.' };
        // It is refused for as long as the charge is unsent, or is being sent.
        await until(() => ledger.decide({ ...signed, action: 'confirm' }));
        await until(async () => !(await second()).effects[0].settledCall);
        await ledger.decide({ ...signed, action: 'correct', state: 'failed', override: true });
        await until(async () => !(await second()).effects[0].settledCall);

        expect(await shop.count(OrderCharge, { orderId, isPaid: false })).toBe(1);
        expect(await ledger.history(selector)).toMatchObject({ status: 'done', timesPaid: 1 });
        await setSwitches({});
        await expectShippedOnce();
      });

      it('holds a late retry until support settles it', async () => {
        await untilCharge((await pay('late')).json.id, 'confirmed');
        // A hold is not closed as done while its shipment is still to be sent.
        await expectShippedOnce();
        await expire('payments.create', 'late');
        expect((await pay('late')).status).toBe(423);

        const resolution = { key: 'late', outcome: 'happened' };
        expect((await decide('resolutions', resolution, {})).status).toBe(401);
        expect((await decide('resolutions', resolution)).status).toBe(204);
        expect((await decide('resolutions', resolution)).status).toBe(204);
        const opposite = { ...resolution, outcome: 'dismissed' };
        expect((await decide('resolutions', opposite)).status).toBe(409);
        expect((await decide('resolutions', { ...resolution, key: 'none' })).status).toBe(404);
        expect((await pay('late')).headers['idempotent-reconciled']).toBe('true');
        expect(await outcomes()).toEqual(['paid']);
      });

      it('charges once more for an intent', async () => {
        await untilCharge((await pay('first')).json.id, 'confirmed');
        const headers = {
          'idempotency-intent': (await decide('intents', { key: 'first' })).json.intent,
        };

        await untilCharge((await pay('second', {}, headers)).json.id, 'confirmed');
        expect((await pay('third', {}, headers)).json.code).toBe('idempotency_intent_invalid');
        expect(await outcomes()).toEqual(['paid', 'paid']);
        await expectShippedOnce();
      });
    });
  },
);
