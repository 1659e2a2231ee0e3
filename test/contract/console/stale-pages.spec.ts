import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { randomBytes } from 'node:crypto';
import { databases, describeEach } from '../../support/index.js';
import { told, useSupport } from './actions.js';

describeEach(databases, 'a page of the console that is out of date', (database) => {
  const support = useSupport(database);
  const { app, provider, paid, pay, open, authorize } = support;
  const authorization = () => ({ intent: randomBytes(24).toString('hex'), confirmed: 'yes' });
  const changed = told(409, 'has changed since you opened it');

  it('does not authorize once the customer has paid with another card', async () => {
    await paid('card', 'decline');
    const page = await open('card');
    await paid('card', undefined, {}, 'card-2');

    expect(await page.press('authorize', authorization())).toEqual(changed);
    expect(await support.rows('IdempotencyIntent', { entryId: page.entry.id })).toEqual([]);
  });

  it('does not replace an authorization that has been used, or show it as open', async () => {
    await paid('used', 'decline');
    const [first, typed] = [await open('used'), authorization()];
    await first.press('authorize', typed);
    const second = await open('used');
    expect((await pay('used', {}, 'used-2', typed.intent)).status).toBe(201);

    expect(await second.press('authorize', authorization())).toEqual(changed);
    expect(await first.press('authorize', typed)).toEqual(told(409, 'has been used'));
  });

  it('says who has authorized on another try', async () => {
    await paid('other', 'decline');
    await paid('other', 'decline', {}, 'other-2');
    const page = await open('other');
    await authorize('other', { reason: 'She rang' }, 1);

    expect(await page.press('authorize', authorization(), 'kim')).toEqual(
      told(409, 'sam gave a one-time code: “She rang”'),
    );
  });

  it("gives the provider's new answer to a check, not the earlier one", async () => {
    await paid('asked', 'lose');
    const page = await open('asked');
    support.lookupsFail();
    await page.press('check');
    provider.onLookup = () => true;

    expect(await page.press('check')).toEqual(told(200, 'says that it went through'));
    expect(await page.press('fail', {}, 'kim')).toEqual(told(409, 'The provider said so'));
  });

  it('does not promise again a retry that has failed', async () => {
    const key = await paid('retried', 'busy');
    const page = await open('retried');
    provider.script('retried', 'busy');
    await page.press('retry');
    await support.atRest(key);

    expect(await page.press('retry')).toEqual(told(409, 'sam had it retried'));
  });

  it('does not call saved a decision that the provider has overruled', async () => {
    const key = await paid('overruled', 'lose', { via: 'blind' });
    const page = await open('overruled');
    await page.press('fail');
    await app.nest.get(EffectOutbox).confirm(key);

    expect(await page.press('fail')).toEqual(told(409, 'What stands is that it went through'));
  });

  it('shows an open code again to its author, however late the page is reloaded', async () => {
    await paid('later');
    const [page, typed] = [await open('later'), authorization()];
    await page.press('authorize', typed);
    await app.dataSource
      .getRepository('IdempotencyDecision')
      .update({ entryId: page.entry.id }, { decidedAt: Date.now() - 60_000 });

    expect(await page.press('authorize', typed)).toEqual(told(200, typed.intent));
    expect((await page.press('authorize', typed, 'kim')).status).toBe(409);
    expect(await support.rows('IdempotencyIntent', { entryId: page.entry.id })).toHaveLength(1);
  });
});
