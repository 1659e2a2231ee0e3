import { Body, Controller, Inject, Post } from '@nestjs/common';
import { EffectOutbox, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import Stripe from 'stripe';
import { ageEffects, HOUR, rowOf } from '../../contract/effects/checkout.js';
import { describeEach, sqljsOnly, until, useApp } from '../../support/index.js';
import { loadRecipe } from './load.js';
import { StripeStandIn } from './stripe-stand-in.js';

const webhookSecret = 'whsec_made_up';
const config = { host: '127.0.0.1', protocol: 'http', port: 0, telemetry: false };
const declared = { secretKey: 'sk_test_made_up', config };
const { StripeCharge } = await loadRecipe('stripe.md', 'class StripeCharge', declared);
const { StripeWebhook } = await loadRecipe('stripe.md', 'class StripeWebhook', { webhookSecret });

const outcomes = new Map<string, object>();

class Charge extends StripeCharge {
  settled({ key }, outcome) {
    outcomes.set(key, outcome);
  }
}

@Controller()
class PaymentsController {
  constructor(@Inject(EffectOutbox) private readonly effects: EffectOutbox) {}

  @Post('pay')
  @Idempotent('pay', { ledger: { id: (request) => request.body.order, freeOnRefusal: true } })
  pay(@Body('paymentMethod') paymentMethod) {
    const charge = { amount: 1200, currency: 'eur', customer: 'cus_1', paymentMethod };
    return this.effects.enqueue('charge', charge);
  }
}

describeEach(sqljsOnly, "the manual's Stripe handler", (database) => {
  const stripe = new StripeStandIn();
  beforeAll(async () => void (config.port = (await stripe.start()).port));
  afterAll(() => stripe.stop());
  const app = useApp(
    { database },
    {
      controllers: [PaymentsController, StripeWebhook],
      providers: [Charge],
      idempotency: { dispatch: { interval: 20 } },
      nest: { rawBody: true },
    },
  );
  let requests = 0;

  async function pay(order: string, paymentMethod = order) {
    const reply = await app.post('/pay', { key: `k${requests++}`, json: { order, paymentMethod } });
    expect(reply.status).toBe(201);
    return reply.json.key as string;
  }

  /** Skips the pauses between the effect's tries and lookups, until `check` holds. */
  function hurry(key: string, check: () => unknown) {
    const effects = app.dataSource.createQueryBuilder().update('IdempotencyEffect');
    return until(async () => {
      if (await check()) return true;
      for (const column of ['dueAt', 'lookupDueAt']) {
        const isWaiting = `id = :key AND token IS NULL AND ${column} IS NOT NULL`;
        await effects
          .set({ [column]: 0 })
          .where(isWaiting, { key })
          .execute();
      }
      return false;
    });
  }

  async function outcomeOf(key: string) {
    await hurry(key, () => outcomes.has(key));
    return outcomes.get(key);
  }

  function announce(type: string, object: object, secret = webhookSecret) {
    const payload = JSON.stringify({
      id: `evt_${requests++}`,
      object: 'event',
      type,
      data: { object },
    });
    const signature = Stripe.webhooks.generateTestHeaderString({ payload, secret });
    const headers = { 'content-type': 'application/json', 'stripe-signature': signature };
    return app.post('/webhooks/stripe', { account: null, body: payload, headers });
  }

  const sendsOf = (key: string) => stripe.keys.filter((each) => each === key).length;
  const untilFirstAnswer = (key: string) =>
    until(async () => (await rowOf(app, key)).failingSince !== null);

  it.each([
    ['at once', []],
    ['after a 429', ['rate limit']],
    ['after a lost reply', ['lost reply']],
    ['after a lost reply and a 429', ['lost reply', 'rate limit']],
    ['after a lost reply, while Stripe is still at it', ['lost reply', 'key in use']],
    ['after a lost reply and a 400 that came before the key', ['lost reply', 'invalid']],
  ])('charges once, %s', async (order, faults) => {
    stripe.faults.push(...faults);
    const key = await pay(order, 'pm_visa');
    if (faults.length > 0) {
      await untilFirstAnswer(key);
      const isUnsent = faults[0] === 'rate limit';
      const { tries, state } = await rowOf(app, key);
      if (tries === 1) expect(state).toBe(isUnsent ? 'pending' : 'unknown');
    }

    const outcome = await outcomeOf(key);
    expect(stripe.intentsOf(key)).toMatchObject([{ amount: 1200, status: 'succeeded' }]);
    expect(outcome).toEqual({ state: 'confirmed', reference: stripe.intentsOf(key)[0].id });
    expect((await rowOf(app, key)).tries).toBe(faults.length + 1);
  });

  it('fails for a 400 that Stripe repeats after a lost reply', async () => {
    stripe.faults.push('lost reply');
    const key = await pay('lost 400', 'pm_missing');

    expect(await outcomeOf(key)).toMatchObject({ state: 'failed' });
    expect((await rowOf(app, key)).tries).toBe(2);
  });

  it.each([
    ['pm_declined', 'Your card was declined.', 'StripeCardError (card_declined, 402)'],
    ['pm_3ds', 'Your card was declined.', 'StripeCardError (authentication_required, 402)'],
    ['pm_missing', 'No such PaymentMethod', 'StripeInvalidRequestError (resource_missing, 400)'],
  ])('fails for %s, logs why, and takes the next card', async (order, reason, logged) => {
    const key = await pay(order);
    expect(await outcomeOf(key)).toEqual({
      state: 'failed',
      reason: expect.stringContaining(reason),
      reference: stripe.intentsOf(key)[0]?.id,
    });
    const { text } = app.logs.find((line) => line.text.includes(key))!;
    expect(text).toContain(logged);
    expect(text).toMatch(/at (async )?Charge\.deliver .*recipe\.ts/);
    expect(text).not.toContain(order);

    await until(async () => (await rowOf(app, key)).payload === null);
    expect(await outcomeOf(await pay(order, 'pm_visa'))).toMatchObject({ state: 'confirmed' });
  });

  it.each([
    ['pm_visa_500', 'confirmed'],
    ['pm_declined_500', 'failed'],
  ])('settles the replayed 500 of %s by its lookup', async (order, state) => {
    const key = await pay(order);
    expect(await outcomeOf(key)).toMatchObject({ state, reference: stripe.intentsOf(key)[0].id });
    expect([sendsOf(key), stripe.intentsOf(key).length]).toEqual([15, 1]);
  });

  it('does not believe a search that lags, even once Stripe may have forgotten the key', async () => {
    stripe.searchLags = true;
    const key = await pay('lagging', 'pm_visa_500');
    await untilFirstAnswer(key);
    await ageEffects(app, HOUR, key);
    await app.dataSource.getRepository('IdempotencyEffect').update(key, { firstSentAt: 1 });
    const { searches } = stripe;
    await hurry(key, () => stripe.searches >= searches + 3);
    expect((await rowOf(app, key)).state).toBe('unknown');

    stripe.searchLags = false;
    expect(await outcomeOf(key)).toMatchObject({ state: 'confirmed' });
    expect(stripe.intentsOf(key)).toHaveLength(1);
  });

  it.each([
    ['payment_intent.succeeded', 'confirmed'],
    ['payment_intent.payment_failed', 'failed'],
    ['payment_intent.canceled', 'failed'],
  ])('leaves a payment that needs action to the webhook %s', async (type, state) => {
    const key = await pay(type, 'pm_action');
    await untilFirstAnswer(key);
    const [intent] = stripe.intentsOf(key);
    expect((await announce(type, intent, 'whsec_other')).status).toBe(403);
    expect((await rowOf(app, key)).state).toBe('unknown');

    // Stripe sends it again while a try is under way.
    await until(async () => (await announce(type, intent)).status === 201);
    expect((await announce(type, intent)).status).toBe(201);
    expect(await outcomeOf(key)).toMatchObject({ state, reference: intent.id });
  });

  it('records a declined payment that the customer then authenticates, in any order of events', async () => {
    const key = await pay('authenticated', 'pm_3ds');
    await outcomeOf(key);
    await until(async () => (await rowOf(app, key)).payload === null);
    const [intent] = stripe.intentsOf(key);
    for (const type of ['succeeded', 'payment_failed', 'succeeded'])
      expect((await announce(`payment_intent.${type}`, intent)).status).toBe(201);

    const { operations } = await app.nest.get(OperationLedger).list({ status: 'contradicted' });
    expect(operations).toMatchObject([{ businessId: 'authenticated', timesPaid: 1 }]);
    const json = { order: 'authenticated', paymentMethod: 'pm_visa' };
    expect((await app.post('/pay', { key: 'another-card', json })).status).toBe(422);
    expect(await app.count('IdempotencyEntry', { businessId: 'authenticated' })).toBe(1);
  });

  it.each([{}, { effect: 'a'.repeat(32) }])(
    'ignores a payment with the metadata %j',
    async (metadata) => {
      const reply = await announce('payment_intent.succeeded', { id: 'pi_other', metadata });
      expect(reply.status).toBe(201);
    },
  );
});
