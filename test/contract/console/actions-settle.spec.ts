import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, Gate, until } from '../../support/index.js';
import { ageEffects, HOUR } from '../effects/checkout.js';
import { reason, told, useSupport } from './actions.js';

describeEach(databases, 'settling a charge in the console', (database) => {
  const support = useSupport(database);
  const { app, provider, outcomes, paid, pay, press, open, charges, history, effect } = support;
  const override = { override: 'yes' };

  /** Settles it while the provider is down, and waits for `settled`. */
  async function settleBlind(order: string, key: string, action: string, typed = {}) {
    support.lookupsFail();
    expect((await press(order, action, { ...override, ...typed })).status).toBe(200);
    provider.onLookup = () => true;
    await support.atRest(key);
  }

  describe('"it did not happen"', () => {
    it('asks the provider first, whose charge then stands', async () => {
      await paid('made', 'lose');

      expect(await press('made', 'fail', override)).toEqual(told(409, 'says that it went through'));
      expect((await pay('made', {}, 'made-2')).status).toBe(422);
      expect([charges('made'), await history('made')]).toEqual([1, ['effect_checked sam']]);
      expect((await open('made')).actions).not.toContain('correct');
    });

    it('needs an "absent" that is old enough, which no override replaces', async () => {
      const key = await paid('dropped', 'drop');
      expect(await press('dropped', 'fail', override)).toEqual(told(409, 'may still arrive'));

      await ageEffects(app, HOUR, key);
      expect((await press('dropped', 'fail')).status).toBe(200);
      await support.atRest(key);
      await paid('dropped', undefined, {}, 'dropped-2');
      expect(charges('dropped')).toBe(1);
    });

    it('needs a recorded override while the provider gives no answer', async () => {
      const key = await paid('down', 'drop');
      support.lookupsFail();
      expect(await press('down', 'fail')).toEqual(told(409, 'could not be reached'));
      expect((await effect(key)).state).toBe('unknown');

      expect((await press('down', 'fail', override)).status).toBe(200);
      expect(await history('down')).toEqual(['effect_overridden sam', 'effect_failed sam']);
    });

    it('takes the word of a person where there is no lookup', async () => {
      await paid('blind', 'drop', { via: 'blind' });

      expect((await open('blind')).words).toContain('look there first');
      expect((await press('blind', 'fail')).status).toBe(200);
    });

    it.each(['fail', 'check'])(
      'does not let "%s" trust an "absent" that a retry overtook',
      async (action) => {
        const order = `overtaken-${action}`;
        const key = await paid(order, 'drop', { via: 'deduplicating' });
        await ageEffects(app, HOUR, key);
        const answer = new Gate();
        provider.onLookup = () => answer.pass();
        const pressing = press(order, action);
        await answer.reached;
        provider.script(order, 'lose');
        await app.dataSource
          .getRepository('IdempotencyEffect')
          .update({ id: key }, { tries: 0, dueAt: 0 });
        await until(() => charges(order) === 1);
        await support.atRest(key);
        answer.open();

        expect((await pressing).words).toContain('may still arrive');
        expect((await effect(key)).state).toBe('unknown');
      },
    );
  });

  describe('"it happened"', () => {
    it('is refused for a charge that was never sent, even as a correction', async () => {
      const key = await paid('unsent', 'busy');
      expect((await open('unsent')).actions).not.toContain('confirm');
      expect(await press('unsent', 'confirm')).toEqual(told(409, 'so it has not gone through'));

      await settleBlind('unsent', key, 'fail');
      expect((await open('unsent')).actions).not.toContain('correct');
      const correction = await press('unsent', 'correct', { state: 'confirmed' });
      expect(correction).toEqual(told(409, 'never sent to the provider'));
    });

    it('is refused while the provider does not show it, however recently it was sent', async () => {
      const key = await paid('recent', 'drop');

      expect(await press('recent', 'confirm')).toEqual(told(409, 'does not show it as done'));
      expect((await effect(key)).state).toBe('unknown');
    });

    it('waits for the answer to a send that is under way', async () => {
      const answer = new Gate();
      provider.script('sending', answer);
      await pay('sending', { via: 'blind' });
      await answer.reached;
      const reply = await press('sending', 'confirm').finally(() => answer.open());

      expect(reply).toEqual(told(409, 'being sent right now'));
    });

    it("is refused with another payment's reference, in either case", async () => {
      const { reference } = await effect(await paid('theirs'));
      const key = await paid('mine', 'lose', { via: 'blind' });

      for (const typed of [reference, reference.toUpperCase()]) {
        const reply = await press('mine', 'confirm', { reference: typed });
        expect(reply).toEqual(told(409, 'belongs to another payment'));
      }
      expect((await effect(key)).state).toBe('unknown');
    });

    it('gives one reference to one of two payments that race for it', async () => {
      const orders = ['left', 'right'];
      for (const order of orders) await paid(order, 'lose', { via: 'blind' });
      const pages = await Promise.all(orders.map((order) => open(order)));
      const replies = await Promise.all(
        pages.map((it) => it.press('confirm', { reference: 'one' })),
      );

      expect(replies.map(({ status }) => status).sort()).toEqual([200, 409]);
    });

    it("yields to the provider's own record", async () => {
      const [lost, dropped] = [await paid('typo', 'lose'), await paid('nothing', 'drop')];
      await ageEffects(app, HOUR, dropped);
      const [{ id }] = provider.charges('typo');

      expect(await press('nothing', 'confirm')).toEqual(told(409, 'has no record of it'));
      expect(await press('typo', 'confirm', { reference: 'x' })).toEqual(
        told(409, `receipt ${id}`),
      );
      expect((await effect(lost)).reference).toBe(id);
    });

    it('tells a second person, or a second reference, what stands and who decided it', async () => {
      await paid('twice', 'lose', { via: 'blind' });
      const page = await open('twice');
      await page.press('confirm', { reference: 'first' }, 'kim');
      const stands = told(
        409,
        /What stands is that it went through, with receipt first\. kim recorded/,
      );

      expect(await page.press('confirm', { reference: 'second' }, 'kim')).toEqual(stands);
      expect(await page.press('fail')).toEqual(stands);
      expect(await press('twice', 'confirm', { reference: 'second' })).toEqual(stands);
      expect((await page.press('confirm', { reference: 'first' }, 'kim')).status).toBe(200);
    });
  });

  it('says why a retry is refused', async () => {
    await paid('finished');
    const answer = new Gate();
    provider.script('under-way', answer);
    await pay('under-way');
    await answer.reached;
    const reply = await press('under-way', 'retry').finally(() => answer.open());

    expect(reply).toEqual(told(409, 'It is being sent right now. Wait'));
    expect(await press('finished', 'retry')).toEqual(told(409, 'It is finished.'));
  });

  describe('a check', () => {
    it('says that the provider could not be reached', async () => {
      await paid('unreached', 'lose');
      support.lookupsFail();

      expect(await press('unreached', 'check')).toEqual(told(200, 'could not be reached'));
    });

    it('allows a retry once "absent" counts, and not before', async () => {
      const key = await paid('absent', 'drop');
      await press('absent', 'check');
      expect(await press('absent', 'retry')).toEqual(told(409, 'sent again safely'));

      await ageEffects(app, HOUR, key);
      await press('absent', 'check');
      await press('absent', 'retry');
      await until(() => expect(outcomes.absent).toHaveLength(1));
      expect(charges('absent')).toBe(1);
    });
  });

  describe('a correction', () => {
    it('runs settled() again, keeps both decisions, and takes the business id again', async () => {
      const key = await paid('wrong', 'lose');
      await settleBlind('wrong', key, 'fail');
      const intent = await support.authorize('wrong');
      expect((await press('wrong', 'correct', { state: 'confirmed' }, 'kim')).status).toBe(200);
      await support.atRest(key);

      expect(outcomes.wrong).toEqual(['failed', `confirmed ${provider.charges('wrong')[0].id}`]);
      expect(await history('wrong')).toEqual(
        expect.arrayContaining([
          'effect_failed sam',
          'effect_corrected kim',
          'effect_confirmed kim',
        ]),
      );
      expect((await pay('wrong', {}, 'wrong-2')).status).toBe(422);
      expect((await pay('wrong', {}, 'wrong-3', intent)).status).toBe(422);
      expect([charges('wrong'), (await open('wrong')).isListed]).toEqual([1, false]);
      expect((await effect(key)).payload).toBeNull();
    });

    it('takes again the business id that a failed call in line gave up', async () => {
      const payInline = (key: string) => pay('inline', {}, key, undefined, '/inline');
      provider.script('inline', 'lose');
      await payInline('inline');
      await until(async () => (await press('inline', 'fail')).status === 200);
      expect((await press('inline', 'correct', { state: 'confirmed' })).status).toBe(200);

      expect([(await payInline('inline-2')).status, charges('inline')]).toEqual([422, 1]);
    });

    it('lists a double payment, even one that is under way, until it is dealt with', async () => {
      const key = await paid('double', 'lose');
      await settleBlind('double', key, 'fail');
      const page = await open('double');
      const goOn = await support.stall('double', {}, 'double-2');
      const asked = new Gate();
      provider.onLookup = () => (asked.open(), asked.pass());
      const correcting = page.press('correct', { state: 'confirmed' });
      await asked.reached;
      // Lets the correction commit first, if nothing stops it.
      await Promise.race([correcting, new Promise((resolve) => setTimeout(resolve, 150))]);
      await goOn();

      expect(await correcting).toEqual(told(200, 'may have paid twice'));
      await until(() => charges('double') === 2);
      await support.atRest(key);
      await until(async () => (await open('double')).words.includes('Paid 2 times'));
      expect((await open('double')).isListed).toBe(true);
      await press('double', 'mark_refunded');
      await until(async () => !(await open('double')).isListed);
    });

    it('lists a double payment when the later of two tries is corrected last', async () => {
      const keys: string[] = [];
      for (const position of [0, 1]) {
        keys.push(await paid('both', 'lose', { via: 'blind' }, `both-${position}`));
        await (await open('both', position)).press('fail');
        await support.atRest(keys[position]);
      }
      await press('both', 'correct', { state: 'confirmed' });
      const later = await open('both', 1);

      expect(later.words).toMatch(/Can be corrected Until \d/);
      expect(await later.press('correct', { state: 'confirmed' })).toEqual(told(200, 'paid twice'));
      expect([charges('both'), (await open('both', 1)).isListed]).toEqual([2, true]);
    });

    it('keeps a retry of all from sending the try that followed', async () => {
      await settleBlind('owed', await paid('owed', 'lose', { via: 'charge' }), 'fail');
      await paid('owed', 'busy', { via: 'charge' }, 'owed-2');
      const { words } = await press('owed', 'correct', { state: 'confirmed' });

      expect(words).toContain('What to do next Another charge has not been sent yet. Stop it');
      await app.nest.get(EffectOutbox).retry({ name: 'charge' });
      expect(await history('owed-2')).toContain('effect_held_back');
      expect(charges('owed')).toBe(1);
    });

    it('frees an order that was not paid, under the rules of "it did not happen"', async () => {
      const key = await paid('unpaid', 'drop');
      await settleBlind('unpaid', key, 'confirm', { reference: 'made-up' });
      const correct = () => press('unpaid', 'correct', { state: 'failed' });
      expect(await correct()).toEqual(told(409, 'may still arrive'));
      await ageEffects(app, HOUR, key);
      expect(await correct()).toEqual(told(200, 'made-up'));
      await support.atRest(key);
      await paid('unpaid', undefined, {}, 'unpaid-2');

      expect(outcomes.unpaid.slice(0, 2)).toEqual(['confirmed made-up', 'failed']);
      expect(charges('unpaid')).toBe(1);
    });

    it('does not send again what settled() has enqueued for the same outcome', async () => {
      const key = await paid('ships', 'lose', { ships: true });
      await settleBlind('ships', key, 'confirm', { reference: 'ch_typo' });
      await until(async () => (await open('ships')).entry.state === 'completed');
      await settleBlind('ships', key, 'correct', { state: 'confirmed', reference: 'ch_right' });

      expect(outcomes.ships).toEqual(['confirmed ch_typo', 'confirmed ch_right']);
      expect([charges('ships parcel'), (await open('ships')).entry.state]).toEqual([
        1,
        'completed',
      ]);
    });

    it("is refused for the provider's word, which keeps no payload", async () => {
      const keys = [await paid('declined', 'decline'), await paid('by-code', 'lose')];
      await app.nest.get(EffectOutbox).fail(keys[1], { reason });

      for (const [index, order] of ['declined', 'by-code'].entries()) {
        await support.atRest(keys[index]);
        const reply = await press(order, 'correct', { state: 'confirmed' });
        expect(reply).toEqual(told(409, 'Only what a person has recorded can be corrected'));
        expect((await effect(keys[index])).payload).toBeNull();
      }
    });

    it('ends after 30 days, when the payload is erased', async () => {
      const key = await paid('old', 'drop');
      await settleBlind('old', key, 'fail');
      await sweep(app.nest);
      const { payload, correctableUntil, settledAt } = await effect(key);
      expect([payload === null, correctableUntil - settledAt]).toEqual([false, 30 * 24 * HOUR]);

      await app.dataSource
        .getRepository('IdempotencyEffect')
        .update({ id: key }, { correctableUntil: 1 });
      expect((await press('old', 'correct', { state: 'confirmed' })).status).toBe(409);
      await sweep(app.nest);
      expect((await effect(key)).payload).toBeNull();
    });

    it("is made by the provider's webhook, but not by settle()", async () => {
      const key = await paid('webhook', 'lose');
      await settleBlind('webhook', key, 'fail');
      const outbox = app.nest.get(EffectOutbox);
      const settling = outbox.settle(key, { state: 'confirmed', by: 'app', reason });
      await expect(settling).rejects.toMatchObject({ code: 'conflict' });
      await outbox.confirm(key, { reference: 'ch_late' });
      await support.atRest(key);

      expect(outcomes.webhook).toEqual(['failed', 'confirmed ch_late']);
      expect((await open('webhook')).isListed).toBe(true);
      expect((await pay('webhook', {}, 'webhook-2')).status).toBe(422);
    });
  });

  it('leaves nothing held', () => app.expectNothingHeld());
});
