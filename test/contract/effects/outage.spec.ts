import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, Gate, until, useApp } from '../../support/index.js';
import {
  ageEffects,
  checkOut,
  CheckoutController,
  HOUR,
  rowOf,
  untilAtRest,
  untilState,
} from './checkout.js';
import { handlerFor } from './handlers.js';
import { useProvider } from './provider.js';

describeEach(databases, "a provider's outage", (database) => {
  const provider = useProvider();
  const handler = (name: string, options = {}) =>
    handlerFor(provider, 'deduplicating', { name, maxTries: 3, ...options });
  const app = useApp(
    { database },
    {
      controllers: [CheckoutController],
      providers: [
        handler('clears'),
        handler('bounded', { maxOutage: 200 }),
        handler('beside'),
        handler('hopeless'),
        handler('relapses'),
        handler('asked'),
        handlerFor(provider, 'plain', { maxTries: 2 }),
      ],
      idempotency: { dispatch: { interval: 100 } },
    },
  );
  const events: { name: string; state: string }[] = [];
  const listen = (event) => void events.push(event);
  const statesOf = (name: string) =>
    events.flatMap((event) => (event.name === name ? event.state : []));
  const ordersOf = (name: string, length: number) =>
    Array.from({ length }, (_, n) => `${name}-${n}`);
  /** One operation with an effect for each order. */
  async function enqueue(name: string, orders: string[]) {
    await checkOut(app, name, ...orders.map((order) => ({ name, order })));
    return app.nest.get(CheckoutController).keys;
  }
  beforeAll(() => subscribe('idempotency:outage', listen));
  afterAll(() => unsubscribe('idempotency:outage', listen));
  afterEach(() => {
    provider.fault = () => undefined;
    provider.onLookup = () => true;
  });

  it('uses up no tries, probes in rotation, and clears itself', async () => {
    provider.fault = (_, tries) => (tries % 2 ? 'busy' : 'drop');
    const [first, ...rest] = ordersOf('clears', 30);
    // Alone, it has used up its tries before anything shows that the provider is down.
    await untilAtRest(app, await checkOut(app, first, 'clears'));
    for (const order of rest) await checkOut(app, order, 'clears');
    expect(statesOf('clears')).toEqual(['began']);

    const sent = provider.requests.length;
    await until(() => provider.requests.length >= sent + 6);
    const probed = provider.requests.slice(sent).map(({ order }) => order);
    expect(probed.length).toBeLessThan(10);
    expect(new Set(probed).size).toBe(probed.length);

    provider.fault = () => undefined;
    for (const order of [first, ...rest]) {
      await untilState(app, order, 'completed');
      expect(provider.charges(order)).toHaveLength(1);
    }
    expect(statesOf('clears')).toEqual(['began', 'ended']);
  });

  it('gives its tries back to an effect whose last lookup was under way as it began', async () => {
    const lookup = new Gate();
    provider.fault = () => 'drop';
    provider.onLookup = () => lookup.pass();
    const early = await checkOut(app, 'early', 'asked');
    await lookup.reached;
    // While a try is running, it takes more failures than the worker has slots.
    const later = await enqueue('asked', ordersOf('asked', 17));
    // The reset has then passed over the one that is being looked up.
    await until(async () => {
      expect(statesOf('asked')).toEqual(['began']);
      const rows = await Promise.all(later.map((key) => rowOf(app, key)));
      expect(rows).toContainEqual(expect.objectContaining({ tries: 0, token: null }));
    }).finally(() => lookup.open());
    await until(async () => (await rowOf(app, early)).token === null);

    provider.fault = () => undefined;
    for (const key of ['early', 'asked']) await untilState(app, key, 'completed');
    expect(provider.charges('early')).toHaveLength(1);
  });

  it('begins again when the provider fails under the backlog', async () => {
    provider.fault = () => 'busy';
    const orders = ordersOf('relapses', 10);
    await enqueue('relapses', orders);
    await until(() => expect(statesOf('relapses')).toEqual(['began']));

    const answered = provider.books.length + 3;
    provider.fault = () => (provider.books.length < answered ? undefined : 'busy');
    await until(() => expect(statesOf('relapses')).toEqual(['began', 'ended', 'began']));

    provider.fault = () => undefined;
    await untilState(app, 'relapses', 'completed');
    expect(orders.filter((order) => provider.charges(order).length !== 1)).toEqual([]);
  });

  it('counts tries again after maxOutage, and retry() restarts those that are safe', async () => {
    provider.fault = () => 'drop';
    const orders = ordersOf('bounded', 5);
    const [tooOld, ...safe] = await enqueue('bounded', orders);
    await until(() => expect(statesOf('bounded')).toEqual(['began', 'expired']));
    for (const key of [tooOld, ...safe]) expect((await untilAtRest(app, key)).tries).toBe(3);

    provider.fault = () => undefined;
    await ageEffects(app, 23 * HOUR, tooOld);
    const outbox = app.nest.get(EffectOutbox);
    expect(await outbox.retry({ name: 'BOUNDED' })).toBe(0);
    expect(await outbox.retry({ name: 'bounded' })).toBe(4);
    for (const key of safe) await until(async () => (await rowOf(app, key)).state === 'confirmed');
    expect(orders.map((order) => provider.charges(order).length)).toEqual([0, 1, 1, 1, 1]);
  });

  it('is not made of effects that fail while others succeed', async () => {
    const bad = ordersOf('bad', 4);
    provider.fault = (order) => (bad.includes(order) ? 'busy' : undefined);
    const keys = await enqueue('beside', [...bad, ...ordersOf('good', 4)]);
    for (const key of keys) await untilAtRest(app, key);

    expect(bad.map((order) => provider.keysSent(order).length)).toEqual([3, 3, 3, 3]);
    expect(statesOf('beside')).toEqual([]);
  });

  it('stops effects that keep failing once another has ended their outage', async () => {
    const bad = ordersOf('hopeless', 3);
    provider.fault = (order) => (bad.includes(order) ? 'busy' : undefined);
    const keys = await enqueue('hopeless', bad);
    await until(() => expect(statesOf('hopeless')).toEqual(['began']));
    await checkOut(app, 'sound', 'hopeless');

    for (const key of keys) expect((await untilAtRest(app, key)).tries).toBe(3);
    expect(statesOf('hopeless')).toEqual(['began', 'ended']);
  });

  it("changes nothing for unknown effects outside the provider's window", async () => {
    provider.fault = () => 'drop';
    provider.onLookup = () => false;
    const orders = ordersOf('plain', 4);
    for (const key of await enqueue('plain', orders)) {
      expect(await untilAtRest(app, key)).toMatchObject({
        state: 'unknown',
        tries: 2,
        dueAt: null,
      });
    }

    expect(await app.nest.get(EffectOutbox).retry({ name: 'plain' })).toBe(0);
    expect(orders.map((order) => provider.keysSent(order).length)).toEqual([1, 1, 1, 1]);
  });
});
