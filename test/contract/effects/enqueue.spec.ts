import {
  Body,
  ConflictException,
  Controller,
  Inject,
  Injectable,
  Post,
  Scope,
} from '@nestjs/common';
import {
  EffectHandler,
  EffectOutbox,
  IdempotencyService,
  Idempotent,
} from 'nestjs-typeorm-idempotency';
import { expireKey, sweep } from 'nestjs-typeorm-idempotency/testing';
import {
  databases,
  describeEach,
  sqljsOnly,
  startApp,
  until,
  useApp,
} from '../../support/index.js';
import {
  ageEffects,
  ageEntries,
  checkOut,
  CheckoutController,
  HOUR,
  requestFor,
  rowOf,
  statusOf,
  untilState,
} from './checkout.js';
import { bothHandlers, handlerFor } from './handlers.js';
import { useProvider } from './provider.js';

@Controller()
class SignUpController {
  constructor(@Inject(EffectOutbox) private readonly effects: EffectOutbox) {}

  @Post('sign-up')
  @Idempotent('sign-up')
  async signUp(@Body() { fails }) {
    const effect = await this.effects.enqueue('plain', { order: 'welcome' });
    if (fails) throw new ConflictException();
    return effect;
  }
}

describeEach(databases, 'enqueuing an effect', (database) => {
  const provider = useProvider();
  const received: unknown[] = [];

  @EffectHandler('echo', { authority: 'echo', window: 0 })
  class Echo {
    deliver({ payload }) {
      received.push(payload);
      return Promise.resolve({ reference: 'echo' });
    }
  }

  const app = useApp(
    { database },
    {
      controllers: [CheckoutController, SignUpController],
      providers: [...bothHandlers(provider), Echo],
    },
  );
  const enqueue = (order: string) => app.nest.get(EffectOutbox).enqueue('plain', { order });
  const run = <T>(key: string, work: () => T) =>
    app.nest
      .get(IdempotencyService)
      .run({ operation: 'job', account: 'alice', key, ledger: true }, work);
  const completion = (key: string) =>
    until(async () => (await statusOf(app, key, 'job')).state === 'completed');
  const undone = new Error('Undone.');

  it('sends nothing for a rollback, and gives the retry the same distinct keys', async () => {
    const controller = app.nest.get(CheckoutController);
    const request = requestFor('retried', 'plain', 'plain', 'deduplicating');
    controller.failWith = 500;
    expect((await app.post('/checkout', request)).status).toBe(500);
    const { keys } = controller;
    controller.failWith = 409;
    expect((await app.post('/checkout', requestFor('refused', 'plain'))).status).toBe(409);
    controller.failWith = undefined;
    expect(await app.count('IdempotencyEffect')).toBe(0);

    expect((await app.post('/checkout', request)).json).toEqual({ keys });
    await untilState(app, 'retried', 'completed');
    expect(new Set(keys).size).toBe(3);
    expect(provider.requests.map(({ key }) => key).sort()).toEqual(keys.sort());
  });

  it('withdraws an effect with its inner transaction, and gives its key to the next', async () => {
    const { dataSource } = app;
    const keys: string[] = [];
    await run('inner', async () => {
      await enqueue('first');
      const failing = dataSource.transaction(async () => {
        await dataSource.transaction(async () => keys.push((await enqueue('undone')).key));
        throw undone;
      });
      await expect(failing).rejects.toBe(undone);

      const runner = dataSource.createQueryRunner();
      await runner.startTransaction();
      keys.push((await enqueue('undone')).key);
      await runner.rollbackTransaction();
      await runner.release();
      await dataSource.transaction(async () => keys.push((await enqueue('kept')).key));
    });

    await completion('inner');
    expect(provider.keysSent('undone')).toEqual([]);
    expect(provider.charges('first')).toHaveLength(1);
    expect(keys).toEqual(Array(3).fill(provider.charges('kept')[0].key));
  });

  it('hands the payload over as it was at the call, up to the size limit', async () => {
    const payload = { z: 'é 😀 \0 \ud800 \' " \\ ? $1', a: [null], sealed: true };
    const expected = [JSON.stringify(payload), JSON.stringify('x'.repeat(256 * 1024 - 2)), 'null'];
    await run('payloads', async () => {
      const outbox = app.nest.get(EffectOutbox);
      for (const each of [payload, 'x'.repeat(256 * 1024 - 2), undefined])
        await outbox.enqueue('echo', each);
      payload.sealed = false;
      await expect(outbox.enqueue('echo', 'é'.repeat(128 * 1024))).rejects.toThrow('262144 bytes');
    });

    await completion('payloads');
    expect(received.map((each) => JSON.stringify(each)).sort()).toEqual(expected.sort());
  });

  it('leaves alone an effect that it has no handler for, even by case', async () => {
    const key = await checkOut(app, 'stray', 'PLAIN');
    await checkOut(app, 'after-stray', 'plain');
    await untilState(app, 'after-stray', 'completed');

    expect(await rowOf(app, key)).toMatchObject({ state: 'pending', tries: 0 });
    expect((await statusOf(app, 'stray')).state).toBe('partial');
  });

  it.each([
    ['Set', new Set([1])],
    ['Map', new Map([[1, 2]])],
    ['RegExp', /a/],
    ['Error', new Error('Lost.')],
    ['Uint8Array', new Uint8Array(1)],
    ['Promise', Promise.resolve()],
    ['NaN', Number.NaN],
    ['invalid Date', new Date(Number.NaN)],
    ['function', () => 1],
    ['bigint', 1n],
  ])('refuses a payload that holds a %s', async (kind, value) => {
    const job = run('lossy', () => app.nest.get(EffectOutbox).enqueue('echo', { in: [value] }));
    await expect(job).rejects.toMatchObject({
      name: 'TypeError',
      message: expect.stringContaining(kind),
    });
  });

  it('holds an effect back for its delay, which is no cause for attention or a retry', async () => {
    const outbox = app.nest.get(EffectOutbox);
    const { key } = await run('delayed', async () => {
      await enqueue('prompt');
      return outbox.enqueue('plain', { order: 'delayed' }, { delay: '2h' });
    });
    const { entryId: id, dueAt, createdAt } = await rowOf(app, key);
    const entries = app.dataSource.getRepository('IdempotencyEntry');
    await until(
      async () => Number((await entries.findOneBy({ id }))!.attentionSince) > Number(dueAt),
    );
    expect(dueAt - createdAt).toBeGreaterThanOrEqual(2 * HOUR);
    expect(await outbox.retry({ name: 'plain' })).toBe(0);
    expect([provider.charges('prompt').length, provider.charges('delayed').length]).toEqual([1, 0]);

    await ageEffects(app, 3 * HOUR, key);
    await completion('delayed');
    expect(provider.keysSent('delayed')).toEqual([key]);
  });

  it('needs no ledger or key, and then has a key of its own in each attempt', async () => {
    const signUp = (call = {}) => app.post('/sign-up', { json: {}, ...call });
    const first = await signUp({ key: 'same' });
    expect((await signUp({ key: 'same' })).replayed).toBe(true);
    await expireKey(app.nest, { account: 'alice', operation: 'sign-up', key: 'same' });
    const keys = [first, await signUp({ key: 'same' }), await signUp()].map(({ json }) => json.key);
    expect((await signUp({ json: { fails: true } })).status).toBe(409);

    for (const key of keys) await until(async () => (await rowOf(app, key)).state === 'confirmed');
    expect(new Set(keys).size).toBe(3);
    expect(provider.keysSent('welcome').sort()).toEqual(keys.sort());
    await ageEntries(app, 25 * HOUR);
    await sweep(app.nest);
    expect(await app.count('IdempotencyEntry', { operation: 'sign-up' })).toBe(0);
  });

  it('says what is missing for a call in line', async () => {
    const inLine = () => app.nest.get(IdempotencyService).current()!.downstreamKey('charge');
    await expect(run('in-line', inLine)).rejects.toThrow('Set ledger: { external');
  });
});

describeEach(sqljsOnly, 'a mistaken handler', (database) => {
  const nowhere = { url: '' };

  @EffectHandler('empty', { authority: 'payments', window: 0 })
  class Empty {}

  const Scoped = handlerFor(nowhere, 'plain');
  Injectable({ scope: Scope.REQUEST })(Scoped);

  it.each([
    ['has no deliver()', [Empty]],
    ['is not a singleton', [Scoped]],
    ['is a second handler', [handlerFor(nowhere, 'plain'), handlerFor(nowhere, 'plain')]],
    ['"window" of @EffectHandler', [handlerFor(nowhere, 'plain', { window: undefined })]],
    ['"maxTries" of @EffectHandler', [handlerFor(nowhere, 'plain', { maxTries: 0 })]],
  ])('stops the boot with: %s', async (message, providers) => {
    const starting = startApp({ database }, { providers, idempotency: { dispatch: false } });
    await expect(starting).rejects.toThrow(message);
  });
});
