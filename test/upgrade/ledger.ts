import { EFFECTS, GAP, ledgerKeysOf } from './shop/histories.js';
import { callProvider, SIGNED } from './shop/payments.js';
import type { UpgradedShop } from './upgraded-shop.js';

const selector = (operation: string, key: string) => ({ account: 'alice', operation, key });
const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

/** What the ledger knew before the upgrade, and the work that it had left open. */
export function describeLedger({ shop, seen, withSales }: UpgradedShop): void {
  const { format } = shop.edition;
  const refusalOf = async (...payment: Parameters<typeof shop.pay>) =>
    (await withSales(0, () => shop.pay(...payment))).json.code;
  const stateOf = async (operation: string, key: string) => (await shop.find(operation, key)).state;

  describe('the ledger', () => {
    it.each(ledgerKeysOf(format))('knows that in %s, %s is %s', async (operation, key, state) => {
      const status = await shop.find(operation, key);

      expect(status).toMatchObject({ ...seen.statuses[key], state });
      if (key === 'never-sent') return;
      const decisions = await shop.ledger.decisions(selector(operation, key));
      expect(asJson(decisions)).toMatchObject(seen.decisions[key]);
    });

    it('finds an entry by its business id and by its reference', async () => {
      const scope = { account: 'alice', operation: 'payments' };
      const status = seen.statuses['paid'];

      expect(await shop.ledger.find({ ...scope, businessId: 'paid' })).toMatchObject(status);
      expect(await shop.ledger.find({ ...scope, reference: status.reference })).toMatchObject(
        status,
      );
    });

    it.each([
      ['payments', { order: 'paid' }],
      ['payments', EFFECTS.confirmed],
      ['rentals', { order: 'rented' }],
      ['rentals', { order: 'released' }],
      ['reviewed', { order: 'happened' }],
    ])('reconciles a late retry in %s of %j, and refuses a new key', async (operation, payment) => {
      const late = await withSales(0, () => shop.pay(operation, payment));

      expect(late.json).toMatchObject(seen.statuses[payment.order]);
      expect(await refusalOf(operation, payment, 'new')).toBe('idempotency_operation_exists');
    });

    it.each([
      ['held', 'idempotency_operation_held'],
      ['in-gap', 'idempotency_operation_held'],
      ['dismissed', 'idempotency_key_expired'],
    ])('refuses the key "%s" with %s', async (order, code) => {
      expect(await refusalOf('reviewed', { order })).toBe(code);
    });

    it('lets a person settle an open hold', async () => {
      await shop.ledger.resolve({
        ...selector('reviewed', 'held'),
        outcome: 'happened',
        ...SIGNED,
      });
      const late = await withSales(0, () => shop.pay('reviewed', { order: 'held' }));

      expect(late.json).toMatchObject({ state: 'completed', hold: 'happened' });
    });

    it('releases only what was still kept', async () => {
      const release = (key: string) => shop.ledger.release(selector('rentals', key));

      expect([await release('released'), await release('rented')]).toEqual([0, 1]);
    });

    describe('with an intent', () => {
      const order = 'authorized';
      const under = (intent: string) => ({ 'idempotency-intent': seen.intents[intent] });

      it.each(format >= 2 ? ['spent', 'revoked'] : ['spent'])(
        'refuses one that is %s',
        async (name) => {
          const code = await refusalOf('payments', { order }, name, under(name));

          expect(code).toBe('idempotency_intent_invalid');
        },
      );

      it.each([
        ['open', { order }],
        ['approved', { order, amount: 7 }],
      ])('runs the %s one once, and only for its parameters', async (name, payment) => {
        const other = await refusalOf('payments', { ...payment, amount: 8 }, 'other', under(name));
        const first = await withSales(1, () => shop.pay('payments', payment, name, under(name)));
        const second = await refusalOf('payments', payment, 'second', under(name));

        expect(first.status).toBe(201);
        expect([other, second]).toEqual(Array(2).fill('idempotency_intent_invalid'));
      });
    });

    describe('with calls inside the request', () => {
      const call = (order: string, names: string[], ending, key?: string) =>
        callProvider(shop.idempotency, { order, key, names, ending });

      it('repeats no call that succeeded, and frees one that was declined', async () => {
        expect(await call('call-paid', ['a'], 'paid')).toEqual([]);
        expect(await call('call-paid', ['a'], 'paid', 'new')).toEqual([]);
        expect(await call('call-declined', ['a'], 'paid', 'another-card')).toHaveLength(1);
      });

      it('finishes a lost call under its downstream key, and under no other', async () => {
        expect(await call('call-lost', ['a'], 'paid', 'new')).toEqual([]);
        expect(await call('call-lost', ['a'], 'paid')).toEqual(seen.downstreamKeys['call-lost']);
        expect(await stateOf('calls', 'call-lost')).toBe('completed');
      });

      it('lets the refusal of one lost call settle no other', async () => {
        const [a, b] = seen.downstreamKeys['calls-lost'];
        await shop.effects.settle(b, { state: 'failed', ...SIGNED });
        await call('calls-lost', ['b'], 'declined');

        expect(await stateOf('calls', 'calls-lost')).toBe('unknown');
        expect(await call('calls-lost', ['a'], 'paid', 'new')).toEqual([]);
        expect(await call('calls-lost', ['a'], 'paid')).toEqual([a]);
        expect(await stateOf('calls', 'calls-lost')).not.toBe('unknown');
      });

      if (format < 2) return;
      it('honours a business id that a correction has taken again', async () => {
        expect(await call('corrected', ['a'], 'paid', 'new')).toEqual([]);
      });
    });

    if (format >= 2) {
      it.each([
        ['reviewed', 'never-ran', 'never-ran'],
        ['cards', 'card-declined', 'another-card'],
      ])('runs in %s the order %s, which was left free', async (operation, order, key) => {
        const reply = await withSales(1, () => shop.pay(operation, { order }, key));

        expect(reply.status).toBe(201);
      });

      it('shows a description and the reason for a refusal in the console', async () => {
        const { text } = await shop.console('declined');

        expect(text).toContain('Zoë bought declined');
        expect(text).toContain('No funds, Zoë');
      });
    }

    it('has the gap that was declared', async () => {
      const correct = (declaredTo: Date) =>
        shop.ledger.correctGap({ ...GAP, declaredTo, ...SIGNED });

      await expect(correct(GAP.from)).rejects.toMatchObject({ code: 'not_found' });
      await expect(correct(GAP.to)).resolves.toBeUndefined();
    });
  });
}
