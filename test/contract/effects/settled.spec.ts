import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import {
  databases,
  describeEach,
  Gate,
  serverDatabases,
  startApp,
  startProxy,
  until,
  useApp,
} from '../../support/index.js';
import {
  ageEntries,
  CARD,
  checkOut,
  CheckoutController,
  HOUR,
  rowOf,
  statusOf,
  untilAtRest,
} from './checkout.js';
import { mishaps, outcomesOf, Progress, stepHandler } from './fulfilment.js';
import { handlerFor } from './handlers.js';
import { useProvider } from './provider.js';

const encryption = { keys: ['k'.repeat(32)] };

describeEach(databases, 'settled()', (database) => {
  const provider = useProvider();
  const app = useApp(
    { database },
    {
      entities: [Progress],
      controllers: [CheckoutController],
      providers: [
        stepHandler(provider, { name: 'charge', next: 'ship' }),
        stepHandler(provider, { name: 'ship', next: 'mail' }),
        stepHandler(provider, { name: 'mail' }),
        stepHandler(provider, { name: 'blind', lookup: false }),
        stepHandler(provider, { name: 'limited', maxTries: 1 }),
        stepHandler(provider, { name: 'hasty', timeout: 1000 }),
        handlerFor(provider, 'plain'),
      ],
      idempotency: { dispatch: { interval: 100 }, encryption },
    },
  );
  const outbox = () => app.nest.get(EffectOutbox);
  const fail = () => Promise.reject(new Error(`Cannot book ${CARD}`));
  const signature = { by: 'support', reason: 'Not in the dashboard.' };
  const untilCalled = (key: string) => until(async () => (await rowOf(app, key)).payload === null);
  const untilOutcome = (order: string) =>
    until(async () => (await outcomesOf(app, order)).length > 0);
  afterEach(() => expect(JSON.stringify(app.logs)).not.toContain(CARD));

  it('runs once for each step of a chain, for orders side by side', async () => {
    const orders = Array.from({ length: 8 }, (_, index) => `chain-${index}`);
    await Promise.all(orders.map((order) => checkOut(app, order, 'charge')));

    for (const order of orders) {
      await untilOutcome(`${order}-ship-mail`);
      const steps = [order, `${order}-ship`, `${order}-ship-mail`];
      for (const step of steps) {
        const [charge, ...others] = provider.charges(step);
        expect(others).toEqual([]);
        expect(await outcomesOf(app, step)).toEqual([{ state: 'confirmed', reference: charge.id }]);
      }
      const { state, effects } = await statusOf(app, order);
      expect(state).toBe('completed');
      expect(effects!.map(({ name }) => name)).toEqual(['local', 'charge', 'ship', 'mail']);
    }
    expect(app.logs.filter(({ level }) => level === 'warn')).toEqual([]);
  });

  it("is given a refusal's message, which is stored encrypted", async () => {
    provider.script('declined', 'decline');
    const key = await checkOut(app, 'declined', 'charge');
    await untilCalled(key);

    const reason = JSON.stringify({ order: 'declined', card: CARD });
    expect(await outcomesOf(app, 'declined')).toEqual([{ state: 'failed', reason }]);
    expect(Object.keys((await rowOf(app, key)).reason).sort()).toEqual(['key', 'sealed']);
    expect(JSON.stringify(await statusOf(app, 'declined'))).not.toContain(CARD);
  });

  it('follows a lookup, a webhook and a person, and not their repeats', async () => {
    for (const order of ['looked-up', 'hooked', 'decided']) provider.script(order, 'lose');
    const lookedUp = await checkOut(app, 'looked-up', 'mail');
    const hooked = await checkOut(app, 'hooked', 'blind');
    const decided = await checkOut(app, 'decided', 'blind');
    for (const key of [hooked, decided]) await untilAtRest(app, key);

    for (const event of ['first', 'repeat']) {
      await app.post('/webhook', { key: event, json: { key: hooked, reference: 'by-hook' } });
      await outbox().settle(decided, { state: 'failed', ...signature });
      for (const key of [lookedUp, hooked]) await untilCalled(key);
      // Its payload stays, in case of a correction.
      await until(async () => (await rowOf(app, decided)).settledCallTries === null);
    }
    expect(await outcomesOf(app, 'looked-up')).toMatchObject([{ state: 'confirmed' }]);
    expect(await outcomesOf(app, 'hooked')).toEqual([{ state: 'confirmed', reference: 'by-hook' }]);
    expect(await outcomesOf(app, 'decided')).toEqual([
      { state: 'failed', reason: signature.reason },
    ]);
  });

  it('alone is tried again when it throws, and keeps nothing of the failed tries', async () => {
    mishaps.set('thrown', [fail, fail]);
    const key = await checkOut(app, 'thrown', 'ship');
    await untilOutcome('thrown-mail');

    expect(await outcomesOf(app, 'thrown')).toHaveLength(1);
    expect(provider.keysSent('thrown')).toEqual([key]);
    expect(provider.keysSent('thrown-mail')).toHaveLength(1);
    const logged = app.logs.filter(({ text }) => text.includes(key));
    expect(logged).toHaveLength(2);
    expect(logged[0].text).toMatch(/settled\(\).*\n\s+at .*settled\.spec\.ts/);
  });

  it('is rolled back at its timeout, and a late return changes nothing', async () => {
    const stuck = new Gate();
    mishaps.set('stuck', [() => stuck.pass()]);
    await untilCalled(await checkOut(app, 'stuck', 'hasty'));
    stuck.open();

    await app.expectNothingHeld();
    expect([stuck.arrivals, (await outcomesOf(app, 'stuck')).length]).toEqual([1, 1]);
  });

  it('waits for a person when it keeps failing, with the answer kept, until it is retried', async () => {
    mishaps.set('broken', [fail, fail, fail]);
    const key = await checkOut(app, 'broken', 'limited');
    await until(() => app.logs.some(({ text }) => text.includes('"limited" keeps failing')));
    await ageEntries(app, 100 * HOUR);
    await sweep(app.nest);

    const { entryId, ...effect } = await rowOf(app, key);
    expect(effect).toMatchObject({
      state: 'confirmed',
      reference: provider.charges('broken')[0].id,
    });
    const entry = await app.dataSource.getRepository('IdempotencyEntry').findOneBy({ id: entryId });
    expect(Number(entry!.attentionSince ?? Infinity)).toBeLessThan(Date.now() + 60_000);
    expect(await outcomesOf(app, 'broken')).toEqual([]);

    expect(await outbox().retry({ name: 'limited' })).toBe(1);
    await untilCalled(key);
    expect(await outcomesOf(app, 'broken')).toHaveLength(1);
    expect(provider.keysSent('broken')).toEqual([key]);
    await sweep(app.nest);
    expect(await app.count('IdempotencyEffect', { id: key })).toBe(0);
  });

  if (database !== 'sqljs') {
    it('follows a settlement in a process that has no handler', async () => {
      const bare = await startApp({ database: app.database }, { typeorm: { synchronize: false } });
      provider.script('elsewhere', 'drop');
      provider.script('no-method', 'drop');
      const keys = [
        await checkOut(app, 'elsewhere', 'blind'),
        await checkOut(app, 'no-method', 'plain'),
      ];
      for (const key of keys) {
        await untilAtRest(app, key);
        await bare.nest.get(EffectOutbox).confirm(key, { reference: 'far' });
      }
      await bare.close();

      for (const key of keys) await untilCalled(key);
      expect(await outcomesOf(app, 'elsewhere')).toEqual([
        { state: 'confirmed', reference: 'far' },
      ]);
    });
  }

  it('does not send a follow-up that the lost database of a restore had sent', async () => {
    const key = await checkOut(app, 'restored', 'ship');
    await untilOutcome('restored-mail');
    const [{ key: followUp }] = provider.charges('restored-mail');
    const { manager } = app.dataSource;
    await manager.delete('IdempotencyEffect', { id: followUp });
    await manager.delete(Progress, { order: 'restored-mail' });
    const gap = { from: new Date(0), to: new Date(), ...signature };
    await app.nest.get(OperationLedger).declareGap(gap);

    // The backup was taken while the call was owed. A payload from before encryption is readable.
    const payload = { json: JSON.stringify({ order: 'restored' }) };
    await manager.update('IdempotencyEffect', key, {
      payload,
      settledCallTries: 0,
      settledCallDueAt: 0,
    });
    await untilOutcome('restored-mail');
    expect(provider.keysSent('restored-mail')).toEqual([followUp]);
  });
});

describeEach(serverDatabases, 'settled() under strict isolation', (database) => {
  const provider = useProvider();
  const app = useApp(
    { database },
    {
      entities: [Progress],
      controllers: [CheckoutController],
      providers: [
        stepHandler(provider, { name: 'charge', next: 'ship', maxTries: 3 }),
        stepHandler(provider, { name: 'ship', maxTries: 3 }),
      ],
      idempotency: { isolation: 'SERIALIZABLE' },
    },
  );

  it('uses up no tries on conflicts between the calls of one operation', async () => {
    const orders = Array.from({ length: 20 }, (_, index) => `strict-${index}`);
    await checkOut(app, 'strict', ...orders.map((order) => ({ name: 'charge', order })));
    await until(async () => (await app.count(Progress)) === 2 * orders.length, 25_000);

    for (const order of orders) {
      expect(await outcomesOf(app, order)).toHaveLength(1);
      expect(provider.charges(`${order}-ship`)).toHaveLength(1);
    }
  });
});

describeEach(serverDatabases, 'settled() and its connection', (database) => {
  const provider = useProvider();
  const app = useApp({ database }, { entities: [Progress], controllers: [CheckoutController] });
  // On PostgreSQL the COMMIT is prepared by now, and travels with the follow-up's insert.
  const commit = database === 'postgres' ? /INSERT INTO \S*effect/ : /COMMIT/;

  it.each(['silent', 'before', 'during', 'after'] as const)(
    'commits once when the connection is lost (%s)',
    async (moment) => {
      const proxy = await startProxy(app.database);
      let isLost = () => proxy.dropped > 0;
      function lose() {
        if (moment === 'silent') proxy.silence();
        else void proxy.cut(commit, moment).then(() => (isLost = () => true));
      }
      mishaps.set(moment, [lose]);
      const key = await checkOut(app, moment, 'charge');
      const worker = await startApp(
        { database: proxy },
        {
          entities: [Progress],
          providers: [
            stepHandler(provider, { name: 'charge', next: 'plain', timeout: 2000 }),
            handlerFor(provider, 'plain'),
          ],
          typeorm: { synchronize: false },
          idempotency: { dispatch: { interval: 100 } },
        },
      );
      try {
        await until(() => provider.charges(`${moment}-plain`).length > 0, 50_000);
      } finally {
        await worker.nest.close();
        await proxy.close();
      }

      expect(isLost()).toBe(true);
      expect(await outcomesOf(app, moment)).toHaveLength(1);
      expect(provider.keysSent(moment)).toEqual([key]);
      expect(provider.keysSent(`${moment}-plain`)).toHaveLength(1);
      await app.expectNothingHeld();
    },
    90_000,
  );
});
