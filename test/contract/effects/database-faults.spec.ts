import { Inject } from '@nestjs/common';
import { EffectHandler, EffectOutbox } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import {
  describeEach,
  Gate,
  serverDatabases,
  startApp,
  startProxy,
  until,
  useApp,
} from '../../support/index.js';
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
import { dispatch, startWorker } from './start-worker.js';

describeEach(serverDatabases, 'a worker and its database', (database) => {
  const provider = useProvider();
  const app = useApp({ database }, { controllers: [CheckoutController] });
  const blind = (options = {}) => handlerFor(provider, 'plain', { lookup: false, ...options });

  it('keeps a confirmation that the database refuses for longer than its lease', async () => {
    const refuse = `ALTER TABLE idempotency_effect ADD CONSTRAINT closed CHECK (state <> 'confirmed')`;
    await app.database.query(refuse);
    const key = await checkOut(app, 'refused', 'plain');
    const first = await startWorker(app.database, [blind({ timeout: 1000 })]);
    await until(() => provider.charges('refused').length === 1);
    const second = await startWorker(app.database, [blind()]);
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'unknown', dueAt: null });

    await app.database.query('ALTER TABLE idempotency_effect DROP CONSTRAINT closed');
    await untilState(app, 'refused', 'completed').finally(() =>
      Promise.all([first.close(), second.close()]),
    );
    expect((await rowOf(app, key)).reference).toBe(provider.charges('refused')[0].id);
    expect(provider.keysSent('refused')).toEqual([key]);
  });

  it('keeps a confirmation that comes while the same worker is leasing the effect again', async () => {
    const answer = new Gate();
    provider.script('overtaken', answer);
    const key = await checkOut(app, 'overtaken', 'plain');
    class Handler extends blind() {
      answers = 0;

      override deliver(effect) {
        return super.deliver(effect).finally(() => this.answers++);
      }
    }
    const worker = await startWorker(app.database, [Handler]);
    await answer.reached;

    // The worker's next poll stalls until the provider has answered and the lease has run out.
    const dataSource = worker.get(DataSource);
    const stalled = new Gate();
    dataSource.subscribers.push({
      beforeQuery: ({ query }) => (/\bdueAt\W* <=/.test(query) ? stalled.pass() : undefined),
    });
    await stalled.reached;
    const handler = worker.get(Handler);
    answer.open();
    await until(() => handler.answers === 1);
    await ageEffects(app, HOUR, key);
    stalled.open();

    const row = await untilAtRest(app, key).finally(() => worker.close());
    expect(row).toMatchObject({
      state: 'confirmed',
      reference: provider.charges('overtaken')[0].id,
    });
  });

  it('goes on when its connections fall silent, and closes although they do', async () => {
    const answer = new Gate();
    provider.script('silent', answer);
    await checkOut(app, 'silent', 'plain');
    const proxy = await startProxy(app.database);
    const worker = await startApp(
      { database: proxy },
      {
        providers: [blind()],
        typeorm: { synchronize: false },
        idempotency: { dispatch, sweepInterval: 500 },
      },
    );
    await answer.reached;

    proxy.silence();
    answer.open();
    await checkOut(app, 'after-silence', 'plain');
    for (const order of ['silent', 'after-silence']) {
      await until(() => untilState(app, order, 'completed'), 45_000);
      expect(provider.keysSent(order)).toHaveLength(1);
    }

    // A new connection that hangs takes the longest, so one database shows it.
    const later = database === serverDatabases[0];
    const { dropped } = proxy;
    proxy.silence({ later });
    if (later) proxy.cutAll();
    await until(() => proxy.dropped > dropped);
    await worker.nest.close();
    await proxy.close();
  }, 120_000);

  it('exchanges as much for each effect of a large operation as of a small one', async () => {
    @EffectHandler('quick', { authority: 'quick', window: 0 })
    class Quick {
      deliver = () => Promise.resolve({ reference: 'done' });
      @Inject(EffectOutbox) private readonly effects!: EffectOutbox;
      settled = () => this.effects.enqueue('next', null);
    }
    @EffectHandler('next', { authority: 'quick', window: 0 })
    class Next {
      deliver = () => Promise.resolve({ reference: 'done' });
    }
    const proxy = await startProxy(app.database);
    async function bytesForEach(size: number) {
      const order = `size-${size}`;
      const first = await checkOut(app, order, ...Array(size).fill('quick'));
      await app.nest.get(EffectOutbox).confirm(first);
      const worker = await startWorker(proxy, [Quick, Next], { dispatch: { interval: '1s' } });
      const before = proxy.bytes;
      const { entryId: id } = await rowOf(app, first);
      const entries = app.dataSource.getRepository('IdempotencyEntry');
      await until(async () => (await entries.findOneBy({ id }))!.sweepAt !== null, 60_000);
      await worker.close();
      return (proxy.bytes - before) / size;
    }

    const [small, large] = [await bytesForEach(20), await bytesForEach(200)];
    await proxy.close();
    expect(large / small).toBeLessThan(1.5);
  }, 120_000);
});
