import { databases, describeEach, Gate, until } from '../../support/index.js';
import { ageEffects, HOUR } from '../effects/checkout.js';
import { reason, told, useSupport } from './actions.js';

describeEach(databases, "the console's bulk actions", (database) => {
  const support = useSupport(database);
  const { app, provider, paid, pay, open, charges, authorize, history, pressAll, ledger } = support;
  const entries = () => app.dataSource.getRepository('IdempotencyEntry');
  const firstPage = async () =>
    (await app.get('/console', { headers: { cookie: 'staff=sam' } })).text;

  it('retries all at once, but for what could be paid twice or is not due', async () => {
    const via = { via: 'charge' };
    const orders = ['w1', 'w2', 'w3', 'replaced'];
    for (const order of orders) await paid(order, 'busy', via);
    await paid('later', undefined, { ...via, delay: '1h' });
    await authorize('replaced');
    expect(await firstPage()).toMatch(/“Charge” is failing/);

    const report = /Retried 3: .* Held back 1: A one-time code for another try is open/;
    expect(await pressAll('retry', 'waiting')).toEqual(told(200, report));
    await until(() => expect([...orders, 'later'].map(charges)).toEqual([1, 1, 1, 0, 0]));
    expect(await history('w1')).toEqual(['effect_retried sam']);
    await until(async () => !(await firstPage()).includes('is failing'));
    await support.press('replaced', 'fail');
  });

  it('really holds back two pending tries, until a person sends one', async () => {
    const json = { via: 'patient' };
    const keys = [await paid('twice', 'busy', json)];
    provider.script('twice', 'busy');
    await pay('twice', json, 'twice-2', await authorize('twice'));
    const second = { account: 'alice', operation: 'pay', key: 'twice-2' };
    keys.push((await ledger().find(second)).effects![1].key!);
    await support.atRest(keys[1]);
    await entries().update({ businessId: 'twice' }, { attentionSince: 1000 });

    expect(await pressAll('retry', 'waiting')).toEqual(told(200, 'Held back 2: Another try'));
    await ageEffects(app, 2 * HOUR, ...keys);
    await paid('behind', undefined, json);
    const page = await open('twice');
    expect([charges('twice'), page.isListed]).toEqual([0, true]);
    expect(page.words).toContain('The charge is held back, and has not been sent.');
    expect(await pressAll('retry', 'waiting')).toEqual(told(200, 'Skipped 2: It is held back'));

    await (await open('twice')).press('retry');
    await until(() => charges('twice') === 1);
  });

  it('asks about all at once, and sends nothing', async () => {
    const faults = { c1: 'lose', c2: 'lose', c3: 'drop' } as const;
    for (const [order, fault] of Object.entries(faults)) await paid(order, fault);
    const sent = provider.requests.length;

    expect(await pressAll('retry', 'unknown')).toEqual(told(200, 'Skipped 3:'));
    const { words } = await pressAll('check', 'unknown');
    expect(words).toContain('Asked about 2: The provider says that it went through.');
    expect(words).toContain('Asked about 1: The provider does not show it as done');
    expect(provider.requests).toHaveLength(sent);
  });

  describe('with more holds than one batch', () => {
    const orders = Array.from({ length: 30 }, (_, n) => `held-${n}`);
    const json = { via: 'slow' };
    const hanging = new Gate();
    const asked = async () =>
      new Set(
        (await support.rows('IdempotencyDecision', { kind: 'effect_checked', author: 'kim' })).map(
          ({ entryId }) => entryId,
        ),
      ).size;
    const held = () => app.count('IdempotencyEntry', { hold: 'open' });
    afterAll(() => hanging.open());

    it('goes on where it stopped while the provider hangs', async () => {
      support.lookupsFail();
      for (const order of orders) {
        await paid(order, 'lose', json);
        await support.hold(order, json);
      }
      provider.onLookup = () => hanging.pass();
      const closeAll = () =>
        ledger().decideAll({ status: 'held', action: 'happened', by: 'kim', reason, timeLimit: 1 });

      expect([(await closeAll()).left, await asked()]).toEqual([5, 25]);
      await closeAll();
      expect([await asked(), await held()]).toEqual([30, 30]);
    }, 60_000);

    it('closes in one action those that are done, and no others', async () => {
      const headers = { 'idempotency-first-sent': new Date(1000).toUTCString() };
      await app.post('/pay', { key: 'unseen', json: { order: 'unseen' }, headers });
      hanging.open();

      expect(await pressAll('happened', 'held')).toEqual(told(400, 'kept with its reason'));
      const { words } = await pressAll('happened', 'held', { reason });
      expect(words).toContain('Closed 30: Closed as done. Skipped 1: Only a person can');
      expect([await held(), orders.map(charges)]).toEqual([1, orders.map(() => 1)]);
    });

    it('leaves open what was listed after the page was shown', async () => {
      await pressAll('dismiss', 'held', { reason, shownAt: 1000 });
      expect(await held()).toBe(1);

      expect(await pressAll('dismiss', 'held', { reason })).toEqual(told(200, 'Closed 1'));
      expect(await held()).toBe(0);
    });
  });

  it('leaves nothing held', () => app.expectNothingHeld());
});
