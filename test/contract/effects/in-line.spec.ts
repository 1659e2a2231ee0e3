import { EffectOutbox, IdempotencyService, OperationLedger } from 'nestjs-typeorm-idempotency';
import { databases, deferred, describeEach, Gate, until, useApp } from '../../support/index.js';
import { ageEntries, HOUR, statusOf } from './checkout.js';
import { handlerFor, KINDS } from './handlers.js';
import { inLineController, payment } from './in-line.controller.js';
import { useProvider } from './provider.js';

describeEach(databases, 'a call in line', (database) => {
  const provider = useProvider();
  const InLine = inLineController(provider);
  const app = useApp(
    { database },
    { controllers: [InLine], providers: [handlerFor(provider, 'plain')] },
  );
  const stateOf = async (key: string, kind = 'deduplicating') =>
    (await statusOf(app, key, kind)).state;
  const pay = (...args: Parameters<typeof payment>) => app.post('/deduplicating', payment(...args));

  async function failing(status: number, send: () => ReturnType<typeof pay>) {
    app.nest.get(InLine).failWith = status;
    expect((await send()).status).toBe(status);
    app.nest.get(InLine).failWith = undefined;
  }

  describe.each(KINDS)('to a %s provider', (kind) => {
    const send = (order: string, key?: string, more?: object) =>
      app.post(`/${kind}`, payment(order, key, more));

    it('is completed when the handler returns, and replayed after that', async () => {
      const { json } = await send(`ok-${kind}`);

      expect((await send(`ok-${kind}`)).replayed).toBe(true);
      expect(provider.charges(`ok-${kind}`)).toMatchObject([json]);
      expect(await statusOf(app, `ok-${kind}`, kind)).toMatchObject({
        state: 'completed',
        effects: [{ authority: 'local' }, { authority: `${kind}-payments`, reference: json.id }],
      });
    });

    it.each([400, 500])(
      'is unknown after a charge and a %i, and charges no more',
      async (status) => {
        const order = `threw-${kind}-${status}`;
        await failing(status, () => send(order));
        expect(await stateOf(order, kind)).toBe('unknown');

        expect((await send(order, 'fresh')).json.code).toBe('idempotency_operation_exists');
        expect((await send(order)).status).toBe(kind === 'plain' ? 423 : 201);
        expect(await stateOf(order, kind)).toBe(kind === 'plain' ? 'held' : 'completed');
        expect(provider.charges(order)).toHaveLength(1);
      },
    );

    it('is failed when the provider refuses, and lets a corrected request run', async () => {
      const order = `declined-${kind}`;
      provider.script(order, 'decline');
      expect((await send(order)).status).toBe(402);
      expect(await stateOf(order, kind)).toBe('failed');
      expect((await send(order)).replayed).toBe(true);

      expect((await send(order, 'corrected')).status).toBe(201);
      expect(provider.charges(order)).toHaveLength(1);
    });

    it("leaves no trace of a pipe's refusal, or of a refusal that is not recorded", async () => {
      const order = `free-${kind}`;
      expect((await send(order, order, { amount: 'five' })).status).toBe(400);
      expect(await stateOf(order, kind)).toBe('not_found');
      provider.script(order, 'busy');
      expect((await send(order)).status).toBe(503);
      expect(await stateOf(order, kind)).toBe('not_found');

      expect((await send(order)).status).toBe(201);
      expect(provider.charges(order)).toHaveLength(1);
    });
  });

  it.each([
    ['before', [undefined, 'decline'], 402],
    ['after', ['decline', undefined], 400],
  ])('does not let a refusal hide the charge %s it', async (order, faults, status) => {
    provider.script(order, ...faults);
    await failing(status, () => pay(order, order, { calls: ['first', 'second'] }));

    expect(await stateOf(order)).toBe('unknown');
    expect((await pay(order, 'fresh')).json.code).toBe('idempotency_operation_exists');
    expect(provider.charges(order)).toHaveLength(1);
  });

  it('is completed when a second call makes up for a refused one', async () => {
    provider.script('fallback', 'decline');
    await pay('fallback', 'fallback', { calls: ['first', 'second'] });

    expect(await stateOf('fallback')).toBe('completed');
  });

  it('stays unknown when a retry is turned away before the provider looks at its key', async () => {
    provider.script('throttled', 'lose', 'busy');
    expect((await pay('throttled')).status).toBe(500);
    expect((await pay('throttled')).status).toBe(503);
    expect(await stateOf('throttled')).toBe('unknown');

    expect((await pay('throttled')).status).toBe(201);
    expect(provider.charges('throttled')).toHaveLength(1);
  });

  it('confirms nothing when an interceptor answers in place of the handler', async () => {
    expect((await app.post('/cached', payment('cached'))).status).toBe(201);

    expect(await stateOf('cached', 'cached')).toBe('unknown');
  });

  it('takes a webhook that quotes the downstream key, and still finishes its own writes', async () => {
    const send = () => pay('hook', 'hook', { receipt: 'receipt' });
    await failing(500, send);
    const [{ key, id }] = provider.charges('hook');
    await app.nest.get(EffectOutbox).confirm(key, { reference: id });
    expect(await stateOf('hook')).toBe('partial');

    expect((await send()).json).toEqual({ id });
    await until(async () => (await stateOf('hook')) === 'completed');
    expect([provider.charges('hook').length, provider.charges('receipt').length]).toEqual([1, 1]);
  });

  it('answers a duplicate with 409 while the call is out', async () => {
    const answer = new Gate();
    provider.script('running', answer);
    const first = pay('running');
    await answer.reached;
    const duplicates = await Promise.all([pay('running'), pay('running', 'rival')]);
    const state = await stateOf('running');
    answer.open();

    expect([...duplicates, await first].map(({ status }) => status)).toEqual([409, 409, 201]);
    expect(state).toBe('in_progress');
    expect(provider.keysSent('running')).toHaveLength(1);
  });

  it('spends an intent on a call that may have acted, and on no other', async () => {
    await pay('twice');
    const { intent } = await app.nest.get(OperationLedger).authorize({
      account: 'alice',
      operation: 'deduplicating',
      key: 'twice',
      by: 'support',
      reason: 'The customer asked.',
    });
    const again = (key: string) =>
      app.post('/deduplicating', {
        ...payment('twice', key),
        headers: { 'idempotency-intent': intent },
      });
    provider.script('twice', 'busy', 'decline', 'lose');

    const statuses: number[] = [];
    for (const key of ['i1', 'i2', 'i3', 'i4', 'i3', 'i5'])
      statuses.push((await again(key)).status);
    expect(statuses).toEqual([503, 402, 500, 422, 201, 422]);
    expect(provider.charges('twice')).toHaveLength(2);
  });

  it('gives no downstream key to a handler that has timed out', async () => {
    const idempotency = app.nest.get(IdempotencyService);
    const ledger = { external: { authority: 'payments', window: '24h' } };
    const job = { account: 'alice', operation: 'slow', key: 'slow', timeout: 1000, ledger };
    const stalled = new Gate();
    const asked = deferred<string>();
    const running = idempotency.run(job, () => {
      asked.resolve(stalled.pass().then(() => idempotency.current()!.downstreamKey('charge')));
      return asked.promise;
    });
    await expect(running).rejects.toMatchObject({ code: 'idempotency_timeout' });
    stalled.open();

    await expect(asked.promise).rejects.toThrow(/attempt/);
    await until(async () => (await stateOf('slow', 'slow')) === 'unknown');
  });

  it("gives no downstream key to a retry that outlasts the provider's window", async () => {
    const idempotency = app.nest.get(IdempotencyService);
    const ledger = { external: { authority: 'payments', window: '24h' } };
    const job = { account: 'alice', operation: 'long', key: 'long', ledger };
    const askAfter = (time: number) =>
      idempotency.run(job, () => {
        const clock = jest.spyOn(performance, 'now').mockReturnValue(performance.now() + time);
        try {
          return Promise.reject(
            new Error(`Lost ${idempotency.current()!.downstreamKey('charge')}`),
          );
        } finally {
          clock.mockRestore();
        }
      });

    await expect(askAfter(0)).rejects.toThrow(/^Lost/);
    await expect(askAfter(21 * HOUR)).rejects.toThrow(/^Lost/);
    await expect(askAfter(22 * HOUR)).rejects.toThrow('ran out during this retry');
    expect(await stateOf('long', 'long')).toBe('unknown');
  });

  it("holds a retry that comes after the provider's window", async () => {
    await failing(500, () => pay('old'));
    provider.forgetKeys();
    await ageEntries(app, 23 * HOUR);

    expect((await pay('old')).json.code).toBe('idempotency_operation_held');
    expect(provider.keysSent('old')).toHaveLength(1);
    await app.expectNothingHeld();
  });
});
