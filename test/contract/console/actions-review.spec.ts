import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, until } from '../../support/index.js';
import { ageEffects, HOUR } from '../effects/checkout.js';
import { reason, told, useSupport } from './actions.js';

describeEach(databases, 'reviews and intents in the console', (database) => {
  const support = useSupport(database);
  const { app, provider, paid, pay, press, open, charges, hold, authorize, history } = support;
  const spend = async (order: string, intent: string) =>
    (await pay(order, {}, intent, intent)).status;

  describe('a review', () => {
    it('cannot be closed while its charge waits to be sent, until that is stopped', async () => {
      const json = { delay: '1h' };
      const key = await paid('waiting', undefined, json);
      await hold('waiting', json);
      const { actions } = await open('waiting');
      expect(actions.filter((it) => it === 'dismiss' || it === 'happened')).toEqual([]);
      expect(await press('waiting', 'dismiss')).toEqual(told(409, 'would not stop'));
      expect(await press('waiting', 'happened')).toEqual(told(409, 'so it has not gone through'));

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
      expect(await press('declined', 'happened')).toEqual(told(409, 'It did not go through, so'));
    });

    it('is listed again when news contradicts it, and keeps its status', async () => {
      const via = { via: 'blind' };
      const key = await paid('news', 'drop', via);
      await hold('news', via);
      await press('news', 'confirm');
      await support.atRest(key);
      await press('news', 'happened');
      await app.nest.get(EffectOutbox).fail(key);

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
      await press('old', 'never_ran');
      await press('old', 'reopen');
      expect([await send(), (await pay('old', {}, 'old-2')).status]).toEqual([423, 422]);
      await press('old', 'never_ran');
      expect(await send()).toBe(201);
      await until(() => charges('old') === 1);
    });

    it('can be reopened once the authorization that closed it is revoked', async () => {
      await paid('hasty');
      await hold('hasty');
      const intent = await authorize('hasty');
      expect(await press('hasty', 'reopen')).toEqual(told(409, 'code is open'));
      await support.ledger().revoke({ intent, by: 'kim', reason });

      expect((await press('hasty', 'reopen')).status).toBe(200);
      expect((await open('hasty')).isListed).toBe(true);
    });

    it('tells the second of two people who decided what', async () => {
      await paid('rivals');
      await hold('rivals');
      const page = await open('rivals');
      await page.press('dismiss', {}, 'kim');

      const conflict = 'kim closed it, with nothing more to do: “Ticket 12”';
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

      expect((await press('both', 'revoke', { intentId: one })).status).toBe(200);
      expect([await spend('both', first), await spend('both', second)]).toEqual([422, 201]);
      expect(await press('both', 'revoke', { intentId: other })).toEqual(
        told(409, 'has been used'),
      );
      await until(() => charges('both') === 2);
    });

    it('warns that the customer has paid, though the parcel was refused', async () => {
      provider.script('refused parcel', 'decline');
      await paid('refused', undefined, { ships: true });
      await until(async () => (await open('refused')).isListed);

      expect((await open('refused')).words).toContain('has gone through once already');
    });

    it('warns that the customer may pay twice, and comes after the check', async () => {
      await paid('doubt', 'lose');
      const { words, actions } = await open('doubt');

      expect(words).toContain('may pay twice. Find that out first');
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
