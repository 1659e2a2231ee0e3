import Stripe from 'stripe';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { databases, describeEach, platforms, useApp } from '../../support/index.js';
import { loadRecipe } from './load.js';

@Entity()
class Payment {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') event: string;
}

const SECRET = 'whsec_made_up';
const payments = {};
const declared = { secret: SECRET, payments };
const { WebhooksController } = await loadRecipe('jobs.md', 'signedByStripe', declared);

// Stripe's library signs the events here, and nothing is sent to Stripe.
describeEach(platforms, "the manual's Stripe webhook", (platform) => {
  const app = useApp(
    { database: databases[0], platform },
    { entities: [Payment], controllers: [WebhooksController], nest: { rawBody: true } },
  );
  beforeAll(() => {
    payments.apply = ({ id }) => app.dataSource.getRepository(Payment).save({ event: id });
  });

  function send(id: string, pending: number, secret = SECRET) {
    const event = { id, object: 'event', type: 'charge.succeeded', pending_webhooks: pending };
    const payload = JSON.stringify(event, null, 2);
    const signature = Stripe.webhooks.generateTestHeaderString({ payload, secret });
    const headers = { 'content-type': 'application/json', 'stripe-signature': signature };
    return app.post('/webhooks/stripe', { account: null, body: payload, headers });
  }

  it('applies an event once, although its resend differs', async () => {
    const [first, resend, next] = [await send('a', 2), await send('a', 1), await send('b', 1)];

    expect([first.status, resend.status, next.status]).toEqual([201, 201, 201]);
    expect([resend.replayed, await app.count(Payment)]).toEqual([true, 2]);
  });

  it('refuses another signature, which does not use up the key', async () => {
    expect((await send('c', 1, 'whsec_other')).status).toBe(403);
    expect((await app.post('/webhooks/stripe', { account: null })).status).toBe(403);
    expect(await send('c', 1)).toMatchObject({ status: 201, replayed: false });
    expect(await app.count(Payment, { event: 'c' })).toBe(1);
  });
});
