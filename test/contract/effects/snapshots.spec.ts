import { Inject } from '@nestjs/common';
import { EffectOutbox, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { describeEach, Gate, serverDatabases, until, useApp } from '../../support/index.js';
import { checkOut, CheckoutController, rowOf, untilAtRest } from './checkout.js';
import { Progress } from './fulfilment.js';
import { handlerFor } from './handlers.js';
import { useProvider } from './provider.js';

describeEach(serverDatabases, 'settled() with an old snapshot', (database) => {
  const provider = useProvider();
  let reading: Gate | undefined;
  class Charge extends handlerFor(provider, 'plain', { name: 'charge' }) {
    @Inject(EffectOutbox) private readonly effects!: EffectOutbox;

    async settled({ payload: { ships } }) {
      await app.count(Progress);
      await reading?.pass();
      if (ships) await this.effects.enqueue('plain', { order: 'parcel' });
    }
  }
  const app = useApp(
    { database },
    {
      entities: [Progress],
      controllers: [CheckoutController],
      providers: [Charge, handlerFor(provider, 'plain')],
      idempotency: { isolation: 'REPEATABLE READ', dispatch: { interval: 100 } },
    },
  );

  /** Settles a sibling while the call reads, and gives the entry once the call has committed. */
  async function overtake(gate: Gate, key: string, sibling: string) {
    await gate.reached;
    await app.nest.get(EffectOutbox).confirm(sibling);
    gate.open();
    await until(async () => (await rowOf(app, key)).settledCallTries === null);
    const { entryId: id } = await rowOf(app, key);
    return app.dataSource.manager.findOneBy('IdempotencyEntry', { id });
  }

  it('leaves the operation completed when another effect is settled meanwhile', async () => {
    reading = new Gate();
    const key = await checkOut(app, 'alone', 'charge', 'unhandled');
    const [, sibling] = app.nest.get(CheckoutController).keys;

    expect(await overtake(reading, key, sibling)).toMatchObject({ state: 'completed' });
  });

  it('does so when all that it enqueues has been sent before', async () => {
    reading = undefined;
    const key = await checkOut(app, 'again', { name: 'charge', ships: true }, 'other', 'other');
    const [, first, sibling] = app.nest.get(CheckoutController).keys;
    await app.nest.get(EffectOutbox).confirm(first);
    await until(() => provider.charges('parcel').length > 0);
    await untilAtRest(app, provider.keysSent('parcel')[0]);

    // The call is owed again, as after a correction.
    reading = new Gate();
    const payload = { json: JSON.stringify({ ships: true }) };
    const owed = { payload, settledCallTries: 0, settledCallDueAt: 0 };
    await app.dataSource.manager.update('IdempotencyEffect', key, owed);

    expect(await overtake(reading, key, sibling)).toMatchObject({ state: 'completed' });
    expect(provider.keysSent('parcel')).toHaveLength(1);
  });
});

describeEach(serverDatabases, 'confirm() with an old snapshot', (database) => {
  const app = useApp({ database }, { entities: [Progress], controllers: [CheckoutController] });

  it('leaves the operation completed when another effect is settled meanwhile', async () => {
    const outbox = app.nest.get(EffectOutbox);
    const key = await checkOut(app, 'webhook', 'unhandled', 'unhandled');
    const [, sibling] = app.nest.get(CheckoutController).keys;
    const reading = new Gate();
    const job = { account: 'alice', operation: 'webhook', key };
    const webhook = app.nest.get(IdempotencyService).run(job, () =>
      app.dataSource.transaction(async (manager) => {
        await manager.count(Progress);
        await reading.pass();
        await outbox.confirm(key);
      }),
    );
    await reading.reached;
    await outbox.confirm(sibling);
    reading.open();
    await webhook;

    const { entryId: id } = await rowOf(app, key);
    const entry = await app.dataSource.manager.findOneBy('IdempotencyEntry', { id });
    expect(entry).toMatchObject({ state: 'completed' });
  });
});
