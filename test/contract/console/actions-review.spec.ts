import { databases, describeEach, until } from '../../support/index.js';
import { ageEffects, HOUR } from '../effects/checkout.js';
import { reason, told, useSupport } from './actions.js';

describeEach(databases, 'reviews, intents and outages in the console', (database) => {
  const support = useSupport(database);
  const { app, provider, paid, pay, press, open, charges, hold, authorize, history } = support;
  const spend = async (order: string, intent: string) =>
    (await pay(order, {}, intent, intent)).status;

  describe('a group', () => {
    const via = { via: 'deduplicating' };
    const pressAll = (action: string, cause: string, name = 'deduplicating') =>
      support.post('/console', { action, name, cause });
    const firstPage = async () =>
      (await app.get('/console', { headers: { cookie: 'staff=sam' } })).text;

    it('is retried in one action, but for what could be paid twice or is not due', async () => {
      const orders = ['w1', 'w2', 'w3', 'replaced'];
      const keys: string[] = [];
      for (const order of orders) keys.push(await paid(order, 'busy', via));
      await paid('later', undefined, { ...via, delay: '1h' });
      await authorize('replaced');
      expect(await firstPage()).toMatch(/is failing/);

      const report = /Retried 3: .* Skipped 1: A new operation has been authorized/;
      expect(await pressAll('retry', 'waiting')).toEqual(told(200, report));
      await until(() => expect([...orders, 'later'].map(charges)).toEqual([1, 1, 1, 0, 0]));
      for (const key of keys) await support.atRest(key);
      expect(await history('w1')).toEqual(['effect_retried sam']);
      expect(await firstPage()).not.toMatch(/is failing/);
    });

    it('counts what waits behind the tries that have failed', async () => {
      const keys = [await paid('ahead', 'busy', { via: 'blind' })];
      keys.push(await paid('queued', undefined, { via: 'blind', delay: '1h' }));
      await paid('delayed', undefined, { via: 'blind', delay: '1h' });
      // A name without a handler stands for a worker that holds back its tries.
      const effects = app.dataSource.getRepository('IdempotencyEffect');
      await effects.update({ name: 'blind' }, { name: 'paused' });
      await effects.update({ id: keys[1] }, { dueAt: Date.now() - 1000 });
      await app.dataSource
        .getRepository('IdempotencyEntry')
        .update({ businessId: 'queued' }, { attentionSince: Date.now() + 60_000 });

      expect(await firstPage()).toMatch(/<b>paused<\/b>.*?Retry all 2/s);
      expect(await pressAll('retry', 'waiting', 'paused')).toEqual(told(200, 'Retried 2'));
    });

    it('is checked in one action, which sends nothing', async () => {
      const faults = { c1: 'lose', c2: 'lose', c3: 'drop' } as const;
      for (const [order, fault] of Object.entries(faults)) await paid(order, fault);
      const sent = provider.requests.length;

      expect(await pressAll('retry', 'unknown', 'plain')).toEqual(told(200, 'Skipped 3:'));
      const { words } = await pressAll('check', 'unknown', 'plain');
      expect(words).toContain('Checked 2: The provider says that it happened.');
      expect(words).toContain('Checked 1: The provider does not show it as done');
      expect(provider.requests).toHaveLength(sent);
    });
  });

  describe('a review', () => {
    it('cannot be closed while its charge waits to be sent, until that is stopped', async () => {
      const json = { delay: '1h' };
      const key = await paid('waiting', undefined, json);
      await hold('waiting', json);
      const { actions } = await open('waiting');
      expect(actions.filter((it) => it === 'dismiss' || it === 'happened')).toEqual([]);
      expect(await press('waiting', 'dismiss')).toEqual(told(409, 'would not stop'));
      expect(await press('waiting', 'happened')).toEqual(told(409, 'so it has not happened'));

      await press('waiting', 'fail');
      expect((await press('waiting', 'dismiss')).status).toBe(200);
      await ageEffects(app, 2 * HOUR, key);
      await paid('behind');
      expect(charges('waiting')).toBe(0);
    });

    it('cannot find that a declined charge has happened', async () => {
      await paid('declined', 'decline');
      await hold('declined');

      expect((await open('declined')).actions).not.toContain('happened');
      expect(await press('declined', 'happened')).toEqual(told(409, 'It was declined, so'));
    });

    it('is listed again when news contradicts it, and keeps its status', async () => {
      const via = { via: 'deduplicating' };
      const key = await paid('news', 'drop', via);
      await hold('news', via);
      await press('news', 'happened');
      provider.script('news', 'decline');
      await press('news', 'retry');
      await until(async () => (await support.effect(key)).state === 'failed');

      const entry = { alert: 'contradicted', hold: 'happened' };
      expect(await open('news')).toMatchObject({ isListed: true, entry });
      await press('news', 'acknowledge');
      expect((await open('news')).isListed).toBe(false);
    });

    it('can be reopened, which takes back what it had found', async () => {
      const headers = { 'idempotency-first-sent': new Date(1000).toUTCString() };
      const send = async () =>
        (await app.post('/pay', { key: 'old', json: { order: 'old' }, headers })).status;
      expect(await send()).toBe(423);
      await press('old', 'happened', { reference: 'payment-9' });
      await press('old', 'reopen');

      const entry = { local: 'unknown', reference: null };
      expect(await open('old')).toMatchObject({ isListed: true, entry });
      await press('old', 'allow');
      await press('old', 'reopen');
      expect([await send(), (await pay('old', {}, 'old-2')).status]).toEqual([423, 422]);
      await press('old', 'allow');
      expect(await send()).toBe(201);
      await until(() => charges('old') === 1);
    });

    it('can be reopened once the authorization that closed it is revoked', async () => {
      await paid('hasty');
      await hold('hasty');
      const intent = await authorize('hasty');
      expect(await press('hasty', 'reopen')).toEqual(told(409, 'authorization is open'));
      await support.ledger().revoke({ intent, by: 'kim', reason });

      expect((await press('hasty', 'reopen')).status).toBe(200);
      expect((await open('hasty')).isListed).toBe(true);
    });

    it('tells the second of two people who decided what, and when', async () => {
      await paid('rivals');
      await hold('rivals');
      const page = await open('rivals');
      await page.press('dismiss', {}, 'kim');

      const conflict = /On [\d-]+ at [\d:]+ UTC, kim dismissed it: “Ticket 12”/;
      expect(await page.press('happened')).toEqual(told(409, conflict));
    });
  });

  describe('an intent', () => {
    it('replaces those that are open on any try at the business id', async () => {
      await paid('thrice', 'decline');
      await paid('thrice', 'decline', {}, 'thrice-2');
      const intents = [
        await authorize('thrice'),
        await authorize('thrice'),
        await authorize('thrice', {}, 1),
      ];
      const statuses: number[] = [];
      for (const intent of intents) statuses.push(await spend('thrice', intent));

      expect(statuses).toEqual([422, 422, 201]);
      await until(() => charges('thrice') === 1);
    });

    it('can stand beside another, and each can be revoked', async () => {
      await paid('both');
      const [first, second] = [await authorize('both'), await authorize('both', { keep: 'yes' })];
      const { entry, actions } = await open('both');
      expect(actions.filter((it) => it === 'revoke')).toHaveLength(2);
      const issued = await support.rows('IdempotencyIntent', { entryId: entry.id });
      const [one, other] = issued.sort((a, b) => a.issuedAt - b.issuedAt).map(({ id }) => id);

      expect((await press('both', 'revoke', { intent: one })).status).toBe(200);
      expect([await spend('both', first), await spend('both', second)]).toEqual([422, 201]);
      expect(await press('both', 'revoke', { intent: other })).toEqual(told(409, 'has been used'));
      await until(() => charges('both') === 2);
    });

    it('warns that the customer has paid, though the parcel was refused', async () => {
      provider.script('refused parcel', 'decline');
      await paid('refused', undefined, { ships: true });
      await until(async () => (await open('refused')).isListed);

      expect((await open('refused')).words).toContain('has gone through once already');
    });

    it('on another try keeps a group from being retried', async () => {
      await paid('sibling', 'decline');
      await paid('sibling', 'busy', {}, 'sibling-2');
      await authorize('sibling');
      const group = { action: 'retry', name: 'plain', cause: 'waiting' };

      expect(await support.post('/console', group)).toEqual(
        told(200, 'Skipped 1: A new operation'),
      );
    });

    it('warns that the customer may pay twice, and comes after the check', async () => {
      await paid('doubt', 'lose');
      const { words, actions } = await open('doubt');

      expect(words).toContain('may pay twice. Check with the provider first');
      expect(actions.slice(0, actions.indexOf('authorize'))).toContain('check');
    });
  });

  describe('OperationLedger.revoke()', () => {
    const signature = { by: 'kim', reason };
    const revoke = (intent: string) => support.ledger().revoke({ intent, ...signature });
    async function issue(key: string) {
      const selector = { account: 'alice', operation: 'pay', key };
      return (await support.ledger().authorize({ ...selector, ...signature })).intent;
    }

    it('has one intent refused like a spent one, and may be repeated', async () => {
      await paid('api');
      const [revoked, spent] = [await issue('api'), await issue('api')];
      await revoke(revoked);
      await revoke(revoked);
      expect(await spend('api', spent)).toBe(201);

      const [first, second] = [
        await pay('api', {}, 'a', revoked),
        await pay('api', {}, 'b', spent),
      ];
      expect([first.status, first.json]).toEqual([422, second.json]);
      expect(await history('api')).toEqual(['authorized kim', 'authorized kim', 'revoked kim']);
      await expect(revoke('none')).rejects.toMatchObject({ code: 'not_found' });
    });

    it('does not claim to have stopped a request that is spending it', async () => {
      await paid('race');
      const intent = await issue('race');
      const goOn = await support.stall('race', {}, 'race-2', intent);
      await expect(revoke(intent).finally(goOn)).rejects.toMatchObject({ code: 'in_progress' });

      await expect(revoke(intent)).rejects.toMatchObject({ code: 'conflict' });
    });
  });

  it('leaves nothing held', () => app.expectNothingHeld());
});
