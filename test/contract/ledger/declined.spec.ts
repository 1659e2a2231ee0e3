import { EffectHandler, EffectRefusedError } from 'nestjs-typeorm-idempotency';
import {
  databases,
  describeEach,
  expireLeases,
  Gate,
  serverDatabases,
  until,
  useApp,
  useDatabase,
} from '../../support/index.js';
import { CONSOLE } from '../console/desk.js';
import { handlerFor } from '../effects/handlers.js';
import { useProvider } from '../effects/provider.js';
import { pay, PaymentsController, stall, untilEffects } from './declined.js';
import { ledgerOf, named, signed } from './shipments-fixture.js';

const EXISTS = '422 operation_exists';

@EffectHandler('declining', {
  authority: 'payments',
  window: 0,
  backoff: { initial: 10, max: 20 },
  maxTries: 1000,
})
class Declining {
  isBroken = true;
  calls = 0;

  deliver(): Promise<never> {
    return Promise.reject(new EffectRefusedError());
  }

  settled() {
    this.calls++;
    if (this.isBroken) throw new Error('The order cannot be marked yet.');
  }
}

describeEach(databases, 'freeOnRefusal', (database) => {
  const provider = useProvider();
  const app = useApp(
    { database },
    {
      controllers: [PaymentsController],
      providers: [handlerFor(provider, 'deduplicating'), Declining],
      idempotency: { console: CONSOLE },
    },
  );
  const page = async (path: string) =>
    (await app.get(path, { headers: { cookie: 'staff=sam' } })).text;

  async function decline(order: string, key = order, operation = 'freeing') {
    provider.script(order, 'decline');
    expect(await pay(app, key, { order }, operation)).toBe('201');
    await untilEffects(app, key, ['failed'], operation);
  }

  it('lets one key follow each refusal, and shows them as one story', async () => {
    const order = 'o1';
    await decline(order, 'k1');
    expect(await pay(app, 'typo', { order, fail: 400 })).toBe('400');
    await decline(order, 'k2');
    expect(await pay(app, 'k3', { order })).toBe('201');
    await untilEffects(app, 'k3', ['confirmed']);

    expect(await pay(app, 'k4', { order })).toBe(EXISTS);
    expect(await pay(app, 'k1', { order })).toBe('201 replayed');
    expect(provider.charges(order)).toHaveLength(1);
    const byId = { account: 'alice', operation: 'freeing', businessId: order };
    expect((await ledgerOf(app).find(byId)).state).toBe('completed');
    expect(await ledgerOf(app).decisions(byId)).toMatchObject([{ kind: 'followed' }]);

    const urlOf = async (key: string) =>
      /\/console\/operations\/\w+/.exec(await page(`/console?q=${key}`))![0];
    const second = await page(await urlOf('k2'));
    expect(second.match(/Try \d of \d/g)).toEqual([4, 3, 2, 1].map((n) => `Try ${n} of 4`));
    expect(await page('/console')).toContain('Nothing needs a person');
  });

  it('frees the id only once the call of settled() has committed', async () => {
    const handler = app.nest.get(Declining);
    await pay(app, 'owed', { order: 'owed', effects: ['declining'] });
    await until(() => handler.calls > 0);
    await untilEffects(app, 'owed', ['failed']);
    expect(await pay(app, 'owed-2', { order: 'owed' })).toBe(EXISTS);

    handler.isBroken = false;
    await until(async () => (await pay(app, 'owed-2', { order: 'owed' })) === '201');
    await untilEffects(app, 'owed-2', ['confirmed']);
    expect(provider.charges('owed')).toHaveLength(1);
  });

  it('frees nothing without the option', async () => {
    await decline('strict', 'strict', 'strict');

    expect(await pay(app, 'again', { order: 'strict' }, 'strict')).toBe(EXISTS);
  });

  it('frees nothing that had no effect, or one that may have happened', async () => {
    const answer = new Gate();
    const effects = ['deduplicating', 'deduplicating'];
    await pay(app, 'none', { order: 'none', effects: [] });
    provider.script('some', 'decline', answer);
    await pay(app, 'some', { order: 'some', effects });
    await answer.reached;
    const meanwhile = await pay(app, 'some-2', { order: 'some' });
    answer.open();
    await until(async () => {
      const status = await ledgerOf(app).find(named('freeing', 'some'));
      expect(status.effects!.map(({ state }) => state).sort()).toEqual([
        'confirmed',
        'confirmed',
        'failed',
      ]);
    });

    expect(meanwhile).toBe(EXISTS);
    expect(await pay(app, 'some-2', { order: 'some' })).toBe(EXISTS);
    expect(await pay(app, 'none-2', { order: 'none' })).toBe(EXISTS);
  });

  it('holds a key that may have followed the refusal during a gap', async () => {
    await decline('gap');
    await ledgerOf(app).declareGap({
      from: new Date(0),
      to: new Date(),
      holdUndated: true,
      ...signed,
    });

    expect(await pay(app, 'lost', { order: 'gap' })).toBe('423 operation_held');
    await ledgerOf(app).closeGap(signed);
    expect(await pay(app, 'later', { order: 'gap' })).toBe(EXISTS);
    await app.expectNothingHeld();
  });
});

describeEach(serverDatabases, 'freeOnRefusal after a lease has expired', (name) => {
  const provider = useProvider();
  const database = useDatabase(name);
  const controllers = [PaymentsController];
  const a = useApp(
    { database },
    { controllers, providers: [handlerFor(provider, 'deduplicating')] },
  );
  const b = useApp({ database }, { controllers, typeorm: { synchronize: false } });

  it.each([
    ['is paid', ['confirmed']],
    ['is refused too, and followed', ['failed', 'confirmed']],
  ])('turns a stalled key away when its rival %s', async (order, outcomes) => {
    provider.script(order, 'decline', outcomes.length > 1 ? 'decline' : undefined);
    const keyOf = (step: unknown) => `${outcomes.length}-${step}`;
    await pay(a, keyOf('first'), { order });
    await untilEffects(a, keyOf('first'), ['failed']);

    const finish = await stall(b, keyOf('stalled'), { order });
    await expireLeases(database);
    for (const outcome of outcomes) {
      expect(await pay(a, keyOf(outcome), { order })).toBe('201');
      await untilEffects(a, keyOf(outcome), [outcome]);
    }

    expect(await finish()).toBe(EXISTS);
    expect(await a.count('IdempotencyEntry', { businessId: order })).toBe(outcomes.length + 1);
    expect(provider.charges(order)).toHaveLength(1);
  });
});
