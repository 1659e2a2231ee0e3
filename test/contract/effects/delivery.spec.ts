import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, Gate, until, useApp } from '../../support/index.js';
import {
  ageEffects,
  ageEntries,
  CARD,
  checkOut,
  CheckoutController,
  HOUR,
  requestFor,
  rowOf,
  statusOf,
  untilAtRest,
  untilState,
} from './checkout.js';
import { bothHandlers, handlerFor, KINDS } from './handlers.js';
import { useProvider } from './provider.js';

describeEach(databases, 'delivering an effect', (database) => {
  const provider = useProvider();
  const slowly = { backoff: { initial: '10m', max: '10m' } };
  const app = useApp(
    { database },
    {
      controllers: [CheckoutController],
      providers: [
        ...bothHandlers(provider),
        ...KINDS.map((kind) => handlerFor(provider, kind, { name: `hasty-${kind}`, timeout: 700 })),
        handlerFor(provider, 'deduplicating', { name: 'slow', ...slowly }),
        handlerFor(provider, 'deduplicating', { name: 'slow-blind', lookup: false, ...slowly }),
        handlerFor(provider, 'deduplicating', { name: 'limited', maxTries: 3 }),
        handlerFor(provider, 'plain', { name: 'blind', lookup: false }),
      ],
      idempotency: { dispatch: { interval: 100 }, encryption: { keys: ['k'.repeat(32)] } },
    },
  );
  const events: object[] = [];
  const listen = (event) => void events.push(event);
  beforeAll(() => subscribe('idempotency:effect', listen));
  afterAll(() => unsubscribe('idempotency:effect', listen));
  afterEach(() => {
    provider.onLookup = () => true;
    expect(JSON.stringify([app.logs, events])).not.toContain(CARD);
  });

  async function expectChargedOnce(order: string) {
    await untilState(app, order, 'completed');
    const { effects } = await statusOf(app, order);
    expect(provider.charges(order).map(({ id }) => id)).toEqual([effects![1].reference]);
  }

  describe.each(KINDS)('to a %s provider', (kind) => {
    it('charges once, drops the payload, and sends nothing for a replay or a new key', async () => {
      const order = `once-${kind}`;
      const key = await checkOut(app, order, kind);
      await expectChargedOnce(order);

      expect((await app.post('/checkout', requestFor(order, kind))).replayed).toBe(true);
      const fresh = await app.post('/checkout', { ...requestFor(order, kind), key: 'fresh' });
      expect(fresh.json.code).toBe('idempotency_operation_exists');
      expect(await rowOf(app, key)).toMatchObject({ payload: null, dueAt: null, tries: 1 });
      expect(provider.keysSent(order)).toEqual([key]);
    });

    it('charges once when the reply is lost', async () => {
      provider.script(`lost-${kind}`, 'lose');
      const key = await checkOut(app, `lost-${kind}`, kind);

      await expectChargedOnce(`lost-${kind}`);
      expect(provider.keysSent(`lost-${kind}`)).toEqual(kind === 'plain' ? [key] : [key, key]);
    });

    it('keeps trying while the provider is down, and charges once when it is back', async () => {
      await provider.stop();
      const key = await checkOut(app, `down-${kind}`, kind);
      await until(async () => {
        const { tries, state } = await rowOf(app, key);
        return tries > 1 && state === 'pending';
      }).finally(() => provider.start());

      await expectChargedOnce(`down-${kind}`);
    });

    it('gives up on an answer that comes after the timeout, and charges once', async () => {
      const answer = new Gate();
      provider.script(`late-${kind}`, answer);
      await checkOut(app, `late-${kind}`, `hasty-${kind}`);

      await expectChargedOnce(`late-${kind}`);
      expect(answer.arrivals).toBe(1);
      answer.open();
    });

    it('is partial when one of two is refused, and names each authority', async () => {
      const order = `two-${kind}`;
      const other = KINDS.find((candidate) => candidate !== kind)!;
      provider.script(`${order}-b`, 'decline');
      await checkOut(app, order, kind, { name: other, order: `${order}-b` });

      await until(async () =>
        expect(await statusOf(app, order)).toMatchObject({
          state: 'partial',
          effects: [
            { authority: 'local', state: 'confirmed' },
            {
              authority: `${kind}-payments`,
              state: 'confirmed',
              reference: provider.charges(order)[0].id,
            },
            { authority: `${other}-payments`, state: 'failed' },
          ],
        }),
      );
      expect(provider.keysSent(`${order}-b`)).toHaveLength(1);
    });
  });

  it('does not believe "absent" while the first try can still land', async () => {
    provider.script('delayed', 'delay');
    const key = await checkOut(app, 'delayed', 'plain');
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'unknown', tries: 2 });

    provider.landDelayed();
    await ageEffects(app, HOUR, key);
    await expectChargedOnce('delayed');
    expect(provider.keysSent('delayed')).toEqual([key]);
  });

  it('resends under the same key once "absent" counts', async () => {
    provider.script('dropped', 'drop');
    const key = await checkOut(app, 'dropped', 'plain');
    await untilAtRest(app, key);

    await ageEffects(app, HOUR, key);
    await expectChargedOnce('dropped');
    expect(provider.keysSent('dropped')).toEqual([key, key]);
  });

  it('stays unknown when a resend is not sent, and while lookups fail', async () => {
    provider.script('doubt', 'lose', 'busy');
    const key = await checkOut(app, 'doubt', 'slow');
    await untilAtRest(app, key);
    await ageEffects(app, HOUR, key);
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'unknown', tries: 2 });

    provider.onLookup = () => false;
    await ageEffects(app, 25 * HOUR, key);
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'unknown', tries: 3 });
    expect(provider.keysSent('doubt')).toHaveLength(2);
  });

  it.each([
    ['slow', 'confirmed'],
    ['slow-blind', 'unknown'],
  ])("does not resend past the provider's window: %s ends %s", async (name, state) => {
    provider.script(name, 'lose');
    const key = await checkOut(app, name, name);
    await untilAtRest(app, key);

    provider.forgetKeys();
    await ageEffects(app, 25 * HOUR, key);
    expect(await untilAtRest(app, key)).toMatchObject({ state, dueAt: null });
    expect(provider.keysSent(name)).toEqual([key]);
  });

  it('waits for a person after too many tries, and says so', async () => {
    provider.script('limited', 'drop', 'drop', 'drop');
    await untilAtRest(app, await checkOut(app, 'limited', 'limited'));

    const event = { name: 'limited', state: 'unknown', tries: 3, needsPerson: true };
    await until(() => expect(events).toContainEqual(expect.objectContaining(event)));
    expect(provider.keysSent('limited')).toHaveLength(3);
  });

  it('keeps an unknown effect, encrypted and unswept, until a person settles it', async () => {
    provider.script('blind', 'lose');
    const key = await checkOut(app, 'blind', 'blind');
    const { payload } = await untilAtRest(app, key);
    expect(Object.keys(payload).sort()).toEqual(['key', 'sealed']);
    await ageEntries(app, 100 * HOUR);
    await sweep(app.nest);
    expect((await statusOf(app, 'blind')).state).toBe('unknown');

    const signature = { by: 'support', reason: 'Seen in the dashboard.' };
    const reference = provider.charges('blind')[0].id;
    const outbox = app.nest.get(EffectOutbox);
    await expect(
      outbox.settle(key, { state: 'confirmed', by: 'support', reason: ' ' }),
    ).rejects.toThrow('"reason"');
    await outbox.settle(key, { state: 'confirmed', reference, ...signature });

    await expectChargedOnce('blind');
    const selector = { account: 'alice', operation: 'checkout', key: 'blind' };
    expect(await app.nest.get(OperationLedger).decisions(selector)).toMatchObject([signature]);
    await expect(outbox.settle(key, { state: 'failed', ...signature })).rejects.toMatchObject({
      code: 'conflict',
    });
    // It is kept for as long as the decision can be corrected.
    await ageEntries(app, 31 * 24 * HOUR);
    await sweep(app.nest);
    expect(await app.count('IdempotencyEffect', { id: key })).toBe(0);
  });

  it('lets a webhook overtake the dispatcher, whose result then changes nothing', async () => {
    const answer = new Gate();
    provider.script('hook', answer);
    const key = await checkOut(app, 'hook', 'plain');
    await answer.reached;
    expect((await statusOf(app, 'hook')).state).toBe('unknown');
    const failing = app.nest.get(EffectOutbox).fail(key);
    await expect(failing).rejects.toMatchObject({ code: 'in_progress' });

    const hook = (event) =>
      app.post('/webhook', { key: event, json: { key, reference: 'by\0-hook' } });
    const replies = await Promise.all([hook('e1'), hook('e2')]);
    expect(replies.map(({ status }) => status)).toEqual([201, 201]);
    answer.open();
    await checkOut(app, 'after-hook', 'plain');
    await expectChargedOnce('after-hook');

    expect(await rowOf(app, key)).toMatchObject({ state: 'confirmed', reference: 'by-hook' });
    expect(provider.charges('hook')).toHaveLength(1);
  });

  it.each(['0'.repeat(32), 'other', undefined])('knows no effect with the key %s', async (key) => {
    await expect(app.nest.get(EffectOutbox).confirm(key)).rejects.toMatchObject({
      code: 'not_found',
    });
  });
});
