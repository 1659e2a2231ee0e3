import { HttpException } from '@nestjs/common';
import {
  type CurrentAttempt,
  EffectOutbox,
  IdempotencyService,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { setTimeout as sleep } from 'node:timers/promises';
import { databases, describeEach, until, useApp } from '../../support/index.js';
import { sendCharge } from './handlers.js';
import { useProvider } from './provider.js';

interface Options {
  key?: string;
  keyed?: boolean;
  timeout?: number;
  reference?: (result) => unknown;
}

const signed = { by: 'support', reason: 'Asked the provider.' };
const EXISTS = 'idempotency_operation_exists';

describeEach(databases, 'calls in line', (database) => {
  const provider = useProvider();
  const app = useApp({ database }, {});
  const outbox = () => app.nest.get(EffectOutbox);
  const selector = (key: string) => ({ account: 'alice', operation: 'pay', key });
  const find = (key: string) => app.nest.get(OperationLedger).find(selector(key));
  const fail = (key: string) => outbox().settle(key, { state: 'failed', ...signed });
  const states = async (key: string) => {
    const { state, effects = [] } = await find(key);
    return [state, ...effects.slice(1).map((effect) => `${effect.name} ${effect.state}`)];
  };

  /** Gives `done`, or the code, status or message of the error. */
  function run(order: string, work: (attempt: CurrentAttempt) => unknown, options: Options = {}) {
    const { key = order, timeout, reference, ...external } = options;
    const idempotency = app.nest.get(IdempotencyService);
    const ledger = {
      id: () => order,
      reference,
      external: { authority: 'payments', window: '24h', ...external },
    };
    const job = {
      ...selector(key),
      timeout,
      ledger,
      record: (status) => status === 402 || status === 404,
    };
    return idempotency
      .run(job, () => work(idempotency.current()!))
      .then(
        () => 'done',
        (error) => error.code ?? error.status ?? error.message,
      );
  }

  function pay(
    order: string,
    names: string[],
    options: { key?: string; goesOn?: boolean; with?: Options } = {},
  ) {
    const work = async (attempt: CurrentAttempt) => {
      for (const name of names) {
        const url = `${provider.url}/deduplicating`;
        const response = await sendCharge(url, attempt.downstreamKey(name), { order });
        if (response.ok) continue;
        attempt.providerRefused(name);
        if (!options.goesOn) throw new HttpException('Refused.', response.status);
      }
    };
    return run(order, work, { key: options.key, ...options.with });
  }

  /** An attempt that times out writes nothing at its end, like one whose process is killed. */
  async function die(order: string, names: string[], options = {}) {
    const keys: string[] = [];
    const work = (attempt: CurrentAttempt) => {
      keys.push(...names.map((name) => attempt.downstreamKey(name)));
      block(310);
    };
    expect(await run(order, work, { timeout: 300, ...options })).toBe('idempotency_timeout');
    await until(async () => (await find(order)).state === 'unknown');
    return keys;
  }

  function block(time: number) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time);
  }

  const notFound = () => Promise.reject(new HttpException('No such order.', 404));

  it('settles each by its own key, and frees the order only when all have failed', async () => {
    provider.script('two', undefined, 'drop');
    await pay('two', ['a', 'b']);
    const [a, b] = provider.keysSent('two');
    await fail(b);

    expect(await states('two')).toEqual(['unknown', 'a unknown', 'b failed']);
    expect(await pay('two', ['a', 'b'], { key: 'two-again' })).toBe(EXISTS);
    await outbox().confirm(a, { reference: 'ch_a' });
    expect(await states('two')).toEqual(['partial', 'a confirmed', 'b failed']);
    await expect(fail(a)).rejects.toMatchObject({ code: 'conflict' });
    expect(provider.charges('two')).toHaveLength(1);

    provider.script('none', undefined, 'drop');
    await pay('none', ['a', 'b']);
    for (const key of provider.keysSent('none')) await fail(key);
    expect(await states('none')).toEqual(['failed', 'a failed', 'b failed']);
  });

  it.each([
    ['unnamed', 'a unknown'],
    ['named', 'a failed'],
  ])('fails no other call when one of two side by side is refused (%s)', async (order, first) => {
    provider.script(`${order}-a`, 'decline');
    const url = `${provider.url}/deduplicating`;
    const work = async (attempt: CurrentAttempt) => {
      const call = async (name: string) => {
        const key = attempt.downstreamKey(name);
        const response = await sendCharge(url, key, { order: `${order}-${name}` });
        if (!response.ok) attempt.providerRefused(order === 'named' ? name : undefined);
      };
      await Promise.all([call('a'), call('b')]);
      throw new HttpException('Refused.', 402);
    };
    expect(await run(order, work)).toBe(402);
    expect(await states(order)).toEqual(['unknown', first, 'b unknown']);

    await fail(provider.keysSent(`${order}-a`)[0]);
    expect(await run(order, work, { key: `${order}-again` })).toBe(EXISTS);
    expect(provider.charges(`${order}-b`)).toHaveLength(1);
  });

  it.each([
    ['throws', 402],
    ['succeeds', 'done'],
  ])('settles neither of two calls that began apart, if it then %s', async (order, ending) => {
    provider.script(`${order}-a`, 'decline');
    const url = `${provider.url}/deduplicating`;
    const work = async (attempt: CurrentAttempt) => {
      const call = (name: string) =>
        sendCharge(url, attempt.downstreamKey(name), { order: `${order}-${name}` });
      const first = call('a');
      await sleep(20);
      await call('b');
      if (!(await first).ok) attempt.providerRefused();
      if (order === 'throws') throw new HttpException('Refused.', 402);
    };
    expect(await run(order, work)).toBe(ending);
    expect(await states(order)).toEqual(['unknown', 'a unknown', 'b unknown']);

    await fail(provider.keysSent(`${order}-a`)[0]);
    expect(await run(order, work, { key: `${order}-again` })).toBe(EXISTS);
    expect(provider.charges(`${order}-b`)).toHaveLength(1);
  });

  it('takes providerRefused as a callback, whose argument is no name', async () => {
    const work = async (attempt: CurrentAttempt) => {
      attempt.downstreamKey('a');
      await Promise.reject(new Error('Declined.')).catch(attempt.providerRefused);
      throw new HttpException('Refused.', 402);
    };
    expect(await run('callback', work)).toBe(402);
    expect((await find('callback')).state).toBe('failed');
  });

  it('keeps a call that a retry leaves out', async () => {
    provider.script('left', undefined, 'drop', 'decline');
    await pay('left', ['a', 'b']);

    expect(await pay('left', ['b'])).toBe(402);
    expect(await states('left')).toEqual(['unknown', 'a unknown', 'b failed']);
    expect(await pay('left', ['a'], { key: 'left-again' })).toBe(EXISTS);
    expect(provider.charges('left')).toHaveLength(1);
  });

  it('confirms on success the calls that were made, and no other', async () => {
    provider.script('other', 'lose', 'decline');
    await pay('other', ['a']);

    expect(await pay('other', ['b', 'c'], { goesOn: true })).toBe('done');
    expect(await states('other')).toEqual([
      'unknown',
      'payments unknown',
      'b failed',
      'c confirmed',
    ]);
    await fail(provider.keysSent('other')[0]);
    expect((await find('other')).state).toBe('completed');
  });

  it.each([
    ['a refused retry', () => pay('one-a refused retry', ['a'])],
    ['settle()', () => fail(provider.keysSent('one-settle()')[0])],
  ])('lets %s settle the only call', async (how, settle) => {
    provider.script(`one-${how}`, 'drop', 'decline');
    await pay(`one-${how}`, ['a']);
    await settle();

    expect(await states(`one-${how}`)).toEqual(['failed', 'payments failed']);
  });

  it('lets no named refusal settle what a dead attempt did', async () => {
    const [, b] = await die('dead', ['a', 'b']);
    await fail(b);
    provider.script('dead', 'decline');
    expect(await pay('dead', ['a'])).toBe(402);
    await run('dead', (attempt) => (attempt.providerRefused(), notFound()));

    expect(await states('dead')).toEqual([
      'unknown',
      'payments unknown',
      'payments failed',
      'a failed',
    ]);
    expect(await pay('dead', ['a'], { key: 'dead-again' })).toBe(EXISTS);
    await fail((await find('dead')).effects![1].key!);
    expect((await find('dead')).state).toBe('failed');
  });

  it('leaves an unnamed call when a retry dies, which a success accounts for', async () => {
    provider.script('late', 'drop');
    await pay('late', ['a']);
    await die('late', ['b']);
    await fail(provider.keysSent('late')[0]);
    expect(await states('late')).toEqual(['unknown', 'payments failed', 'payments unknown']);

    expect(await pay('late', ['a', 'b'])).toBe('done');
    expect(await states('late')).toEqual(['completed', 'a confirmed', 'b confirmed']);
  });

  it("takes a webhook for each of a dead attempt's calls", async () => {
    const [a, b] = await die('hooks', ['a', 'b']);
    await outbox().confirm(a, { reference: 'ch_a' });
    await outbox().confirm(b, { reference: 'ch_b' });

    expect(await find('hooks')).toMatchObject({
      state: 'partial',
      effects: [{}, { reference: 'ch_a' }, { reference: 'ch_b' }],
    });
  });

  it('holds a retry that would go to another authority', async () => {
    provider.script('moved', 'lose');
    await pay('moved', ['a']);
    // What the deploy before this one left behind.
    const id = (await find('moved')).effects![1].key!;
    await app.dataSource.getRepository('IdempotencyEffect').update(id, { authority: 'former' });

    expect(await pay('moved', ['a'])).toBe('idempotency_operation_held');
    expect(provider.keysSent('moved')).toHaveLength(1);
  });

  it('gives no key after the process was blocked past the timeout, or after the commit', async () => {
    const keys: string[] = [];
    let ended!: CurrentAttempt;
    const late = (attempt: CurrentAttempt) => (block(310), keys.push(attempt.downstreamKey('a')));

    expect(await run('blocked', late, { timeout: 300 })).toBe('idempotency_timeout');
    expect(keys).toEqual([]);
    await run('ended', (attempt) => void (ended = attempt), { keyed: true });
    expect(() => ended.downstreamKey('a')).toThrow('has ended');
  });

  it('knows with `keyed` that an attempt which asked for no key has not acted', async () => {
    const keyed = { keyed: true };
    expect(await run('unkeyed', notFound)).toBe(404);
    expect(await run('refused', notFound, keyed)).toBe(404);
    expect(await run('broken', () => Promise.reject(new Error('Bug')), keyed)).toBe('Bug');

    expect(await states('unkeyed')).toEqual(['unknown', 'payments unknown']);
    expect(await states('refused')).toEqual(['failed']);
    expect(await states('broken')).toEqual(['not_found']);
    expect(await pay('refused', ['a'], { key: 'corrected', with: keyed })).toBe('done');
  });

  it('stays unknown with `keyed` after an attempt that asked, or died', async () => {
    const keyed = { keyed: true };
    provider.script('asked', 'lose');
    await pay('asked', ['a'], { with: keyed });
    await die('died', [], keyed);

    for (const order of ['asked', 'died']) {
      expect(await run(order, notFound, keyed)).toBe(404);
      expect(await states(order)).toEqual(['unknown', 'payments unknown']);
      expect(await pay(order, ['a'], { with: keyed })).toBe('done');
      expect(await states(order)).toEqual(['completed', 'payments confirmed']);
      expect(provider.charges(order)).toHaveLength(1);
    }
  });

  it.each([
    ['a NUL', () => 'ch\0_1', 'ch_1'],
    ['half an emoji', () => 'ch_😀\ud83d', 'ch_😀\ufffd'],
    ['too long a text', () => '€'.repeat(70_000), '€'.repeat(16_000)],
    ['an object', () => ({}), undefined],
    ['an error', (result) => result.charge.id, undefined],
  ])('succeeds when the reference is %s', async (order, reference, stored) => {
    expect(await pay(order, ['\0😀'.repeat(200)], { with: { reference } })).toBe('done');

    const status = await find(order);
    expect([status.state, status.reference]).toEqual(['completed', stored]);
    if (!stored) return;
    for (const given of [reference(undefined) as string, stored]) {
      const byReference = { account: 'alice', operation: 'pay', reference: given };
      expect(await app.nest.get(OperationLedger).find(byReference)).toEqual(status);
    }
  });

  it('succeeds whatever its calls are named', async () => {
    expect(await pay('names', ['\0', 'x'.repeat(200)])).toBe('done');

    expect(await states('names')).toEqual([
      'completed',
      'payments confirmed',
      'payments confirmed',
    ]);
    await app.expectNothingHeld();
  });
});
