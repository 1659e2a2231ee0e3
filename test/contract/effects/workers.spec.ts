import { setImmediate } from 'node:timers/promises';
import { EffectHandler, EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import {
  databases,
  deferred,
  describeEach,
  Gate,
  serverDatabases,
  startProxy,
  until,
  useApp,
} from '../../support/index.js';
import {
  ageEffects,
  CARD,
  checkOut,
  CheckoutController,
  HOUR,
  rowOf,
  statusOf,
  untilAtRest,
  untilState,
} from './checkout.js';
import { bothHandlers, handlerFor, sendCharge } from './handlers.js';
import { useProvider } from './provider.js';
import { dispatch, startWorker } from './start-worker.js';

describeEach(databases, 'a dispatcher', (database) => {
  const provider = useProvider();
  const aborted = deferred<unknown>();

  @EffectHandler('hanging', { authority: 'nobody', window: 0, timeout: 700 })
  class Hanging {
    deliver({ signal }) {
      signal.addEventListener('abort', () => aborted.resolve(signal.reason));
      return new Promise(() => undefined);
    }
  }

  @EffectHandler('buggy', { authority: 'nobody', window: 0 })
  class Buggy {
    deliver({ payload }) {
      throw new TypeError(`Cannot read\n    at ${payload.card} (card.js:1:1)`);
    }
  }

  class SmtpError extends Error {
    code = 'EENVELOPE';
    statusCode = 550;
  }

  @EffectHandler('callback', { authority: 'nobody', window: 0 })
  class Callback {
    deliver({ payload }) {
      const error = new SmtpError(payload.card, { cause: new RangeError(payload.card) });
      // As from a socket's callback, whose stack holds nothing of the caller.
      error.stack = `Error: ${payload.card}\n    at Socket.onData (smtp.js:1:1)`;
      return Promise.reject(error);
    }
  }

  const backoff = { initial: '10m', max: '10m' };
  const app = useApp(
    { database },
    {
      controllers: [CheckoutController],
      providers: [...bothHandlers(provider, { backoff }), Hanging, Buggy, Callback],
      idempotency: { dispatch },
    },
  );

  it('aborts the signal of a try that times out, and leaves it unknown', async () => {
    const key = await checkOut(app, 'hanging', 'hanging');

    expect(await aborted.promise).toMatchObject({ name: 'TimeoutError' });
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'unknown', dueAt: null });
  });

  it('logs where deliver() threw, with the key and without the message', async () => {
    const key = await checkOut(app, 'buggy', 'buggy');
    await untilAtRest(app, key);

    const { text } = app.logs.find((line) => line.text.includes(key))!;
    expect(text).toMatch(/TypeError\n\s+at (Buggy\.)?deliver .*workers\.spec\.ts/);
    expect(text).not.toContain(CARD);
  });

  it("logs an error's class, codes and cause, and the handler that its stack lacks", async () => {
    const key = await checkOut(app, 'callback', 'callback');
    await untilAtRest(app, key);

    const { text } = app.logs.find((line) => line.text.includes(key))!;
    expect(text).toMatch(
      /SmtpError \(EENVELOPE, 550\)\n\s+at Socket.onData .*\ncaused by RangeError/,
    );
    expect(text).toMatch(/in Callback\.deliver \(.*workers\.spec\.ts\S*:\d+\)/);
    expect(text).not.toContain(CARD);
  });

  it('does not send an effect that is held back, even after retry()', async () => {
    provider.script('held', 'busy');
    const key = await checkOut(app, 'held', 'plain');
    await untilAtRest(app, key);
    await app.dataSource.getRepository('IdempotencyEffect').update(key, { heldSince: 1, dueAt: 0 });

    expect(await untilAtRest(app, key)).toMatchObject({ state: 'pending', dueAt: null });
    expect(await app.nest.get(EffectOutbox).retry({ name: 'plain' })).toBe(0);
    expect(provider.keysSent('held')).toHaveLength(1);
  });

  it('warns of an effect that has waited for minutes with no handler', async () => {
    await ageEffects(app, HOUR, await checkOut(app, 'typo', 'plian'));
    await checkOut(app, 'recent', 'elsewhere');

    const warnings = () => app.logs.filter(({ text }) => text.includes('no handler has taken'));
    await until(() => warnings().length > 0);
    expect(warnings()).toEqual([{ level: 'warn', text: expect.stringContaining('"plian"') }]);
  });

  it("bounds one handler's tries, and serves another meanwhile", async () => {
    const answer = new Gate();
    provider.script('jam', answer, answer, answer);
    await checkOut(app, 'jam', 'plain', 'plain', 'plain');
    await until(() => answer.arrivals >= 2);
    await checkOut(app, 'beside', 'deduplicating');
    await untilState(app, 'beside', 'completed');
    expect(answer.arrivals).toBe(2);

    answer.open();
    await untilState(app, 'jam', 'completed');
    expect(provider.charges('jam')).toHaveLength(3);
  });

  it('doubts pending effects after a gap, and sends only those that never went out', async () => {
    const orders = { gone: 'plain', waiting: 'plain', remembered: 'deduplicating' };
    const keys: Record<string, string> = {};
    for (const [order, kind] of Object.entries(orders)) {
      provider.script(order, 'busy');
      keys[order] = await checkOut(app, order, kind);
      expect((await untilAtRest(app, keys[order])).state).toBe('pending');
      // What the lost database went on to do.
      if (order !== 'waiting') await sendCharge(`${provider.url}/${kind}`, keys[order], { order });
    }

    const gap = { from: new Date(0), to: new Date(), by: 'ops', reason: 'Restored.' };
    await app.nest.get(OperationLedger).declareGap(gap);
    for (const order in orders) expect((await statusOf(app, order)).state).toBe('unknown');

    await ageEffects(app, HOUR, ...Object.values(keys));
    for (const order in orders) {
      await untilState(app, order, 'completed');
      expect(provider.charges(order)).toHaveLength(1);
    }
  });
});

describeEach(
  databases.filter((name) => name !== 'sqljs'),
  'a worker of its own',
  (database) => {
    const provider = useProvider();
    const app = useApp(
      { database },
      {
        controllers: [CheckoutController],
        providers: [handlerFor(provider, 'deduplicating')],
        idempotency: { dispatch: false },
      },
    );

    it('delivers what an app with no handler, or no dispatcher, has enqueued', async () => {
      const keys = [await checkOut(app, 'a', 'plain'), await checkOut(app, 'b', 'deduplicating')];
      const worker = await startWorker(app.database, [handlerFor(provider, 'plain')]);
      await untilState(app, 'a', 'completed').finally(() => worker.close());

      expect((await statusOf(app, 'a')).effects![1].authority).toBe('plain-payments');
      expect(await rowOf(app, keys[1])).toMatchObject({ state: 'pending', tries: 0 });
      expect(provider.requests).toEqual([{ key: keys[0], order: 'a' }]);
    });

    it('saves the tries in flight when it stops, and starts no more', async () => {
      const answer = new Gate();
      provider.script('stop', answer, answer);
      await checkOut(app, 'stop', 'plain', 'plain', 'plain');
      const worker = await startWorker(app.database, [handlerFor(provider, 'plain')]);
      await until(() => answer.arrivals === 2);

      const closing = worker.close();
      // Not a hook of the app's: Nest 10 would call it only after the module's own has finished.
      await setImmediate();
      answer.open();
      await closing;

      const states = (await statusOf(app, 'stop')).effects!.slice(1).map(({ state }) => state);
      expect(states.sort()).toEqual(['confirmed', 'confirmed', 'pending']);
    });
  },
);

describeEach(serverDatabases, 'a worker whose database fails', (database) => {
  const provider = useProvider();
  const app = useApp({ database }, { controllers: [CheckoutController] });
  const blind = handlerFor(provider, 'plain', { lookup: false });
  const logged = (text: string) => app.logs.filter((line) => line.text.includes(text)).length;
  afterEach(() => expect(logged(CARD)).toBe(0));

  it('keeps a result through an outage, and saves it afterwards', async () => {
    const answer = new Gate();
    provider.script('outage', answer);
    await checkOut(app, 'outage', 'plain');
    const proxy = await startProxy(app.database);
    const worker = await startWorker(proxy, [blind]);
    await answer.reached;

    await proxy.close();
    answer.open();
    await until(() => logged('wait for the database') > 10);
    expect((await statusOf(app, 'outage')).state).toBe('unknown');
    await proxy.start(Number(new URL(proxy.url).port));

    await untilState(app, 'outage', 'completed').finally(() => worker.close());
    await proxy.close();
    expect(provider.keysSent('outage')).toHaveLength(1);
  });

  it('is not stopped by a result that the database will never take', async () => {
    await app.database.query(
      `ALTER TABLE idempotency_effect ADD CONSTRAINT picky CHECK (reference <> 'bad')`,
    );
    const key = await checkOut(app, 'bad', { name: 'plain', reference: 'bad' });
    for (const order of ['good', 'next']) await checkOut(app, order, 'plain');
    const worker = await startWorker(app.database, [blind]);

    await Promise.all(['good', 'next'].map((order) => untilState(app, order, 'completed')));
    await until(() => logged('refuses the result') === 1);
    await checkOut(app, 'later', 'plain');
    await untilState(app, 'later', 'completed').finally(() => worker.close());
    expect((await rowOf(app, key)).state).toBe('unknown');
    expect(provider.charges('bad')).toHaveLength(1);
  });
});

describeEach(serverDatabases.slice(0, 1), "a worker without the app's key", (database) => {
  const provider = useProvider();
  const idempotency = { encryption: { keys: ['k'.repeat(32)] } };
  const app = useApp({ database }, { controllers: [CheckoutController], idempotency });

  it('sends nothing, keeps the effect, and names the cause', async () => {
    const key = await checkOut(app, 'sealed', 'plain');
    const worker = await startWorker(app.database, [
      handlerFor(provider, 'plain', { maxTries: 2 }),
    ]);
    const row = await untilAtRest(app, key).finally(() => worker.close());

    expect(row).toMatchObject({ state: 'pending', payload: { sealed: expect.any(String) } });
    expect(provider.requests).toEqual([]);
    expect(JSON.stringify(app.logs)).toContain('cannot be decrypted');
  });
});
