import { until } from '../support/index.js';
import { EFFECTS } from './shop/histories.js';
import { SIGNED } from './shop/payments.js';
import type { UpgradedShop } from './upgraded-shop.js';

const DAY = 86_400_000;

/** What a worker does with the effects that the upgrade found unfinished. */
export function describeEffects({ shop, seen }: UpgradedShop): void {
  const { format } = shop.edition;
  const keyOf = (order: string, position = 1) => seen.statuses[order].effects[position].key;
  const stateOf = async (order: string) => (await shop.find('payments', order)).state;
  const outcomesOf = (order: string) =>
    shop.provider.outcomes.filter(({ key }) => key === keyOf(order));
  const outcome = (order: string, state: string, reason?: string) => ({
    key: keyOf(order),
    payload: EFFECTS[order],
    state,
    reason,
  });
  const due = ['lost', 'unsent', 'pending'];

  it.each(due)('sends the %s effect under its key, and calls settled()', async (order) => {
    await until(async () => expect(await stateOf(order)).toBe('completed'));

    const delivery = { name: 'charge', key: keyOf(order), payload: EFFECTS[order] };
    expect(shop.provider.deliveries).toContainEqual(delivery);
    await until(() => expect(outcomesOf(order)).toEqual([outcome(order, 'confirmed')]));
  });

  it('leaves to a person what may have been sent', async () => {
    expect(await stateOf('waiting')).toBe('unknown');
    await shop.effects.settle(keyOf('waiting'), { state: 'confirmed', ...SIGNED });

    await until(() => expect(outcomesOf('waiting')).toMatchObject([{ payload: EFFECTS.waiting }]));
    expect(await stateOf('waiting')).toBe('completed');
  });

  if (format >= 2) {
    it('makes the settled() call that was owed, with its reason', async () => {
      const owed = outcome('untold', 'failed', 'No funds, Zoë');

      await until(() => expect(outcomesOf('untold')).toEqual([owed]));
    });

    it('sends what settled() had enqueued, and what had no ledger', async () => {
      const shipments = () => shop.provider.deliveries.filter(({ name }) => name === 'ship');
      await until(() => shipments().length === 2);

      expect(shipments().map(({ key }) => key)).toContain(keyOf('followed', 2));
      expect(shipments().map(({ payload }) => payload)).toContainEqual({ order: 'no-ledger' });
    });

    it('corrects a settlement that was made in the console', async () => {
      // That is possible for 30 days, which no option lengthens.
      await shop.app.dataSource
        .getRepository('IdempotencyEffect')
        .update(keyOf('mistaken'), { correctableUntil: Date.now() + DAY });
      await shop.effects.confirm(keyOf('mistaken'), { reference: 'paid-after-all' });

      await until(() => expect(outcomesOf('mistaken')).toEqual([outcome('mistaken', 'confirmed')]));
    });
  }

  it('has sent and settled nothing else, and nothing twice', () => {
    const ordersOf = (calls) => calls.map(({ payload }) => payload.order).sort();
    const sent = [...due, ...(format >= 2 ? ['followed', 'no-ledger'] : [])];
    const settled = [...due, 'waiting', ...(format >= 2 ? ['untold', 'mistaken'] : [])];

    expect(ordersOf(shop.provider.deliveries)).toEqual(sent.sort());
    expect(ordersOf(shop.provider.outcomes)).toEqual(settled.sort());
    expect(shop.app.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
}
