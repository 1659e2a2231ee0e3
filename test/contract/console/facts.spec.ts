import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, until } from '../../support/index.js';
import { ageEffects, ageEntries, HOUR } from '../effects/checkout.js';
import { reason, told, useSupport } from './actions.js';
import { workerLookups } from './lookups.js';

describeEach(databases, 'what the console says of an operation', (database) => {
  const support = useSupport(database);
  const { app, provider, paid, pay, open, press, charges, authorize, ledger, atRest } = support;
  const signed = { by: 'kim', reason };
  const selector = (key: string) => ({ account: 'alice', operation: 'pay', key });
  const statusOf = async (order: string) =>
    (await support.listed()).find(({ businessId }) => businessId === order)?.status;
  const untilStatus = (order: string, status?: string) =>
    until(async () => expect(await statusOf(order)).toBe(status));

  async function payAgain(order: string, json = {}) {
    const intent = await authorize(order);
    expect((await pay(order, json, `${order}-2`, intent)).status).toBe(201);
    const key = (await ledger().find(selector(`${order}-2`))).effects![1].key!;
    await atRest(key);
    return key;
  }

  it.each([
    ['a payment', 'charge'],
    ['not declared as one', 'blind'],
  ])('denies no charge while another effect is confirmed that is %s', async (_, backup) => {
    await paid(backup, 'decline', { backup });
    await untilStatus(backup, 'partial');

    expect(charges(`${backup} backup`)).toBe(1);
    expect((await open(backup)).words).not.toContain('not been charged');
  });

  it('denies no charge once a request was interrupted, or completed without one', async () => {
    await paid('unseen', 'decline');
    const { entry, words } = await open('unseen');
    expect(words).toContain('They have not been charged.');
    const entries = app.dataSource.getRepository('IdempotencyEntry');
    await entries.update(entry.id, { local: 'unknown' });
    expect((await open('unseen')).words).toContain('They may have been charged.');
    await entries.update(entry.id, { local: 'committed' });

    await pay('unseen', { via: null }, 'unseen-2');
    expect((await open('unseen')).words).toMatch(/for the customer What they asked for is done/);
  });

  it('decides nothing for a call that names no request', async () => {
    await paid('unnamed');
    const decision = { id: undefined as never, action: 'authorize', ...signed } as const;

    await expect(ledger().decide(decision)).rejects.toThrow(/"id" of a decision/);
  });

  it('speaks of a payment only where the handler declares one, and uses its label', async () => {
    await paid('undeclared', undefined, { via: 'deduplicating' });
    await paid('labelled', undefined, { ships: true });

    expect((await open('undeclared')).words).not.toMatch(/paid|charged\./i);
    await until(async () => (await open('labelled')).words.includes('“Shipment” went through'));
    expect((await open('labelled')).words).toContain('They have paid.');
  });

  describe('a shipped order that turns out to be unpaid', () => {
    const json = { ships: true };

    it('stays listed through a code and its cancellation, until a later try has paid', async () => {
      const key = await paid('unpaid', 'drop', json);
      support.lookupsFail();
      await press('unpaid', 'confirm');
      await atRest(key);
      await until(async () => (await open('unpaid')).entry.state === 'completed');
      await press('unpaid', 'correct', { state: 'failed', override: 'yes' });
      await untilStatus('unpaid', 'partial');

      const intent = await authorize('unpaid');
      expect(await statusOf('unpaid')).toBe('partial');
      await ledger().revoke({ intent, ...signed });
      expect(await statusOf('unpaid')).toBe('partial');
      expect((await open('unpaid')).words).toContain('What to do next Put right');

      await atRest(key);
      await payAgain('unpaid', json);
      await untilStatus('unpaid', undefined);
      expect((await open('unpaid')).words).toContain('What they asked for is done');
    });
  });

  it('keeps listing a refused shipment that a later try has not made up for', async () => {
    provider.script('unshipped parcel', 'decline');
    await paid('unshipped', undefined, { ships: true });
    await untilStatus('unshipped', 'partial');
    const request = { body: { order: 'unshipped' } };
    const { intent } = await ledger().authorize({ ...selector('unshipped'), ...signed, request });
    expect((await pay('unshipped', {}, 'unshipped-2', intent)).status).toBe(201);
    await atRest((await ledger().find(selector('unshipped-2'))).effects![1].key!);
    await (await open('unshipped', 1)).press('mark_refunded');

    expect(await statusOf('unshipped')).toBe('partial');
  });

  describe('a second payment', () => {
    it.each(['mark_meant', 'mark_refunded'])('is listed, and kept, until "%s"', async (action) => {
      await paid(action);
      await payAgain(action);
      expect(await statusOf(action)).toBe('paid_twice');
      expect((await open(action)).words).toContain('If not, refund one payment');
      await sweep(app.nest);
      const tries = await support.rows('IdempotencyEntry', { businessId: action });
      expect(tries.map(({ sweepAt }) => sweepAt)).toEqual([null, null]);

      expect((await (await open(action, 1)).press(action)).status).toBe(200);
      const { words, isListed, actions } = await open(action);
      expect([isListed, actions.includes(action)]).toEqual([false, false]);
      expect(words).toContain('What to do next Nothing.');
      expect(words).toContain(action === 'mark_meant' ? 'have paid 2 times' : 'They have paid.');
    });

    it('can be marked as refunded after it was marked as meant', async () => {
      await paid('regretted');
      await payAgain('regretted');
      await (await open('regretted', 1)).press('mark_meant');

      const reply = await (await open('regretted', 1)).press('mark_refunded');
      expect(reply).toEqual(told(200, /This payment was refunded\. .* They have paid\./));
      expect(await statusOf('regretted')).toBeUndefined();
    });

    it('is no longer listed once the correction that made it is undone', async () => {
      const key = await paid('undone', 'drop', { via: 'blind' });
      await press('undone', 'fail');
      await atRest(key);
      await paid('undone', undefined, { via: 'blind' }, 'undone-2');
      await press('undone', 'correct', { state: 'confirmed' });
      expect(await statusOf('undone')).toBe('paid_twice');

      await atRest(key);
      await press('undone', 'correct', { state: 'failed' });
      await untilStatus('undone', undefined);
      expect((await open('undone')).words).not.toMatch(/refund/i);
    });

    it('is listed when two workers have sent both tries', async () => {
      const json = { via: 'charge', delay: '1h' };
      const keys = [await paid('both', undefined, json), await payAgain('both', json)];
      await ageEffects(app, 2 * HOUR, ...keys);

      await untilStatus('both', 'paid_twice');
      expect(charges('both')).toBe(2);
    });
  });

  describe('a decision that the provider could not confirm', () => {
    async function decideBlind(order: string, fault: 'lose' | 'drop', action: string) {
      const key = await paid(order, fault);
      await ageEffects(app, HOUR, key);
      support.lookupsFail();
      const reply = await press(order, action, { override: 'yes' });
      expect(reply).toEqual(told(200, 'The provider has not confirmed this.'));
      expect(reply.words).toContain('Not confirmed by the provider');
      await atRest(key);
      provider.onLookup = () => true;
      workerLookups.areAnswered = true;
      await app.dataSource.getRepository('IdempotencyEffect').update(key, { lookupDueAt: 0 });
    }

    it.each([
      ['confirm', 'drop'],
      ['fail', 'lose'],
    ] as const)('is listed when the worker finds "%s" wrong', async (action, fault) => {
      await decideBlind(`wrong-${action}`, fault, action);

      await untilStatus(`wrong-${action}`, 'contradicted');
    });

    it('goes on saying that the provider disagrees, until the outcome is corrected', async () => {
      await decideBlind('denied', 'drop', 'confirm');
      await untilStatus('denied', 'contradicted');
      const page = await open('denied');
      const disagrees = /has since said that it did not\. .* but the provider has not confirmed it/;
      expect(page.words).toMatch(disagrees);
      expect(page.words).toContain('What to do next Correct what was recorded');
      expect(page.words).toContain('Unless you correct that first');

      expect(await page.press('acknowledge')).toEqual(told(200, disagrees));
      const { words } = await press('denied', 'correct', { state: 'failed' });
      expect(words).toContain('They have not been charged.');
      expect(words).not.toContain('The provider disagrees');
    });

    it('no longer says so once the worker finds it right', async () => {
      await decideBlind('right', 'lose', 'confirm');

      await until(async () => !(await open('right')).words.includes('Not confirmed by'));
      expect(await statusOf('right')).toBeUndefined();
    });
  });

  describe('a hold whose charge is unknown', () => {
    const resolve = (key: string) =>
      ledger().resolve({ ...selector(key), outcome: 'happened', ...signed });

    it('is not closed as done before the provider has answered', async () => {
      await paid('asked', 'lose');
      support.lookupsFail();
      await support.hold('asked');

      expect(await press('asked', 'happened')).toEqual(told(409, 'Ask the provider first'));
      await expect(resolve('asked')).rejects.toMatchObject({ code: 'unanswered' });
      provider.onLookup = () => true;
      await resolve('asked');
      expect((await open('asked')).entry).toMatchObject({ hold: 'happened', state: 'completed' });
    });

    it('stays open if the provider has no such charge', async () => {
      const key = await paid('absent', 'drop');
      await support.hold('absent');
      await ageEffects(app, HOUR, key);

      await expect(resolve('absent')).rejects.toMatchObject({ code: 'conflict' });
      expect(await statusOf('absent')).toBe('held');
    });
  });

  it('holds EffectOutbox and OperationLedger to the rules of its own forms', async () => {
    const outbox = app.nest.get(EffectOutbox);
    const [lost, unsent] = [await paid('api', 'lose'), await paid('api-unsent', 'busy')];
    await support.hold('api-unsent');
    const refusals = [
      () => outbox.settle(unsent, { state: 'confirmed', ...signed }),
      () => ledger().resolve({ ...selector('api-unsent'), outcome: 'dismissed', ...signed }),
      () => outbox.settle(lost, { state: 'failed', ...signed }),
    ];

    for (const refused of refusals)
      await expect(refused()).rejects.toMatchObject({ code: 'conflict' });
    expect((await support.effect(lost)).state).toBe('confirmed');
    const { requests } = (await ledger().history(selector('api-unsent')))!;
    const offered = requests[0].actions.map(({ action }) => action);
    expect(offered).toEqual((await open('api-unsent')).actions);
  });

  it('says before a code is made that it will not work with another card', async () => {
    await paid('card', 'decline');
    const { words } = await open('card');

    expect(words).toContain('It does not work with another card.');
    expect(words).toContain('The customer needs no code to try again with another card.');
  });

  it('says that an effect waits behind an earlier one of its sequence, and links to that', async () => {
    const json = { via: 'blind', sequence: 'one customer' };
    await paid('earlier', 'lose', json);
    await pay('later', json);
    const [earlier, later] = [await open('earlier'), await open('later')];
    const { requests } = (await ledger().history(selector('later')))!;

    expect(later.words).toContain('is waiting for an earlier one, which must go out first');
    expect(later.actions).not.toContain('retry');
    expect(requests[0].effects[0].blockedBy).toBe(earlier.entry.id);
    await press('earlier', 'confirm');
    await until(() => charges('later') === 1);
  });

  it('takes an interrupted request without any effect for unknown, and lets a person close it', async () => {
    const { id: effect, entryId: id } = await support.effect(await paid('cut', 'busy'));
    await app.dataSource.getRepository('IdempotencyEffect').delete(effect);
    const interrupted = {
      local: 'unknown',
      responseStatus: null,
      listedAs: null,
      acceptedAt: Date.now() - 48 * HOUR,
    };
    await app.dataSource.getRepository('IdempotencyEntry').update(id, interrupted);
    const { words, actions } = await open('cut');

    expect([await statusOf('cut'), actions]).toEqual([
      'unknown',
      ['happened', 'dismiss', 'authorize'],
    ]);
    expect(words).toContain('We do not know how much of it was done.');
    expect((await ledger().find(selector('cut'))).state).toBe('unknown');
    await press('cut', 'happened', { reference: 'order-cut' });
    expect(await ledger().find(selector('cut'))).toMatchObject({ state: 'completed' });
    await press('cut', 'reopen');
    await support.hold('cut');
    expect((await open('cut')).actions).not.toContain('never_ran');
    expect((await open('cut')).words).toContain('We do not know how much of it was done.');
  });

  it('sweeps what needs nobody, with its search terms, and nothing that is listed', async () => {
    const before = (await support.listed()).map(({ businessId }) => businessId);
    await sweep(app.nest);
    const { id } = (await open('undeclared')).entry;
    expect(await app.count('IdempotencySearchTerm', { entryId: id })).toBeGreaterThan(0);
    await ageEntries(app, 500 * 24 * HOUR);
    await sweep(app.nest);

    expect(await app.count('IdempotencySearchTerm', { entryId: id })).toBe(0);
    expect(await app.count('IdempotencyEntry', { businessId: 'unpaid' })).toBe(0);
    for (const businessId of ['both', 'wrong-confirm', 'absent', 'cut']) {
      expect(before).toContain(businessId);
      expect(await statusOf(businessId)).toBeDefined();
    }
  });

  it('leaves nothing held', () => app.expectNothingHeld());
});
