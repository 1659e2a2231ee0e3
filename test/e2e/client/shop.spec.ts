import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { Gate, until } from '../../support/index.js';
import { cutReply, delayReply, dropReply, dropRequest, duplicate, straggler } from './network.js';
import { ALICE, CLIENT_OPTIONS, order, useShop } from './shop.js';

const { shop, network, count } = useShop();
const client = (options = {}) =>
  createIdempotentClient({
    ...CLIENT_OPTIONS,
    baseUrl: network.url,
    headers: () => ALICE,
    ...options,
  });

describe('an order', () => {
  it.each([
    ['its request is dropped', dropRequest, 'executed'],
    ['its reply is dropped', dropReply, 'replayed'],
    ['its reply breaks off', cutReply, 'replayed'],
    ['its reply is delayed', delayReply(new Gate()), 'replayed'],
    ['it is duplicated', duplicate, expect.stringMatching(/executed|replayed/)],
  ])('is placed once if %s', async (_, fault, reason) => {
    const api = client({ timeout: '2s' });
    network.onSends(fault);

    const outcome = await api.deliver(api.prepare(order()));

    expect(outcome).toMatchObject({ state: 'succeeded', reason });
    expect(outcome.response).toMatchObject({ status: 201, body: { sku: 'book', total: 2500 } });
    expect(await count('Order')).toBe(1);
  });

  it('is placed once if its request is delayed until after the retry', async () => {
    const api = client();
    const late = straggler();
    network.onSends(late);

    expect(await api.deliver(api.prepare(order()))).toMatchObject({ reason: 'executed' });
    expect((await late.arrive()).headers).toMatchObject({ 'idempotent-replayed': 'true' });
    expect(await count('Order')).toBe(1);
  });

  it('keeps its key, bytes and date through every retry', async () => {
    const api = client();
    const input = order();
    const instruction = api.prepare(input);
    input.body.quantity = 9;
    network.onSends(dropRequest, dropReply);

    await api.deliver(instruction);

    const seen = network.sends.map(({ headers, body }) => [
      headers['idempotency-key'],
      headers['idempotency-first-sent'],
      String(body),
    ]);
    const date = new Date(instruction.preparedAt).toUTCString();
    expect(seen).toEqual(Array(3).fill([input.key, date, '{"sku":"book","quantity":1}']));
  });

  it("takes the shop's own 409 for an answer", async () => {
    const api = client();

    const outcome = await api.deliver(api.prepare(order({ sku: 'lamp', quantity: 6 })));

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 409 } });
    expect(network.sends).toHaveLength(1);
    expect(await count('Order')).toBe(0);
  });

  it('is uncertain if the login runs out after a lost reply', async () => {
    const api = client({ headers: () => (network.sends.length === 0 ? ALICE : {}) });
    network.onSends(dropReply);

    const outcome = await api.deliver(api.prepare(order()));

    expect(outcome).toMatchObject({ state: 'uncertain', response: { status: 401 } });
    expect(await client().deliver(outcome.instruction)).toMatchObject({ reason: 'replayed' });
    expect(await count('Order')).toBe(1);
  });
});

it('charges once for a payment whose reply is lost, and whose late retry is held', async () => {
  const api = client();
  const { response } = await api.deliver(api.prepare(order()));
  const payment = { operation: 'payments.create', key: 'payment-1', path: '/payments' };
  const instruction = api.prepare({
    ...payment,
    body: { orderId: response.body.id, card: 'tok_visa' },
  });
  network.onSends(dropReply);

  expect(await api.deliver(instruction)).toMatchObject({ reason: 'replayed' });
  await until(async () => (await api.check(instruction)).state === 'succeeded');
  await expireKey(shop.app, { account: 'alice', ...payment });

  expect(await api.deliver(instruction)).toMatchObject({ state: 'held' });
  expect(await count('Payment')).toBe(1);
  expect(await (await fetch(`${shop.providerUrl}/charges`)).json()).toHaveLength(1);
});
