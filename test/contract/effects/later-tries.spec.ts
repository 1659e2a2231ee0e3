import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { EffectNotSentError, EffectOutbox } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, sqljsOnly, until, useApp } from '../../support/index.js';
import { ageEffects, HOUR, rowOf, untilAtRest } from './checkout.js';
import { scripted } from './scripted.js';

describeEach(sqljsOnly, "a provider's Retry-After", (database) => {
  const pauses = new Map<string, unknown>();
  const tries: string[] = [];
  function deliver(payload: string) {
    tries.push(payload);
    const retryAfter = pauses.get(payload);
    if (pauses.delete(payload)) throw new EffectNotSentError('429', { retryAfter });
  }
  const app = useApp(
    { database },
    {
      providers: [scripted('limited', { deliver }, { maxTries: 1 }), scripted('any', { deliver })],
      idempotency: { dispatch: { interval: 50 } },
    },
  );
  const enqueue = async (name: string, payload: string) =>
    (await app.nest.get(EffectOutbox).enqueue(name, payload)).key;
  const inAnHour = () => new Date(Date.now() + HOUR);

  it.each([
    ['milliseconds', () => HOUR],
    ['a duration', () => '1h'],
    ["a header's seconds", () => ' 3600'],
    ["a header's date", () => inAnHour().toUTCString()],
    ['a Date', inAnHour],
  ])('sets the next try, and is not counted, given as %s', async (kind, retryAfter) => {
    const earliest = Date.now() + HOUR - 1000;
    pauses.set(kind, retryAfter());
    const key = await enqueue('limited', kind);
    const row = await untilAtRest(app, key);
    expect(row).toMatchObject({ state: 'pending', tries: 0 });
    expect(row.dueAt).toBeGreaterThanOrEqual(earliest);
    expect(row.dueAt).toBeLessThanOrEqual(Date.now() + HOUR);

    await ageEffects(app, HOUR, key);
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'confirmed', tries: 1 });
    expect(tries.filter((each) => each === kind)).toHaveLength(2);
  });

  it('is not taken for an outage, which would bring the tries forward', async () => {
    const payloads = ['a', 'b', 'c', 'd'];
    for (const payload of payloads) pauses.set(payload, '1h');
    for (const payload of payloads) {
      const row = await untilAtRest(app, await enqueue('any', payload));
      expect(row.state).toBe('pending');
    }
    expect(tries.filter((each) => payloads.includes(each))).toEqual(payloads);
  });

  it.each([[null], ['soon'], [Number.NaN]])('backs off as usual for %s', async (retryAfter) => {
    pauses.set('odd', retryAfter);
    const row = await untilAtRest(app, await enqueue('any', 'odd'));
    expect(row).toMatchObject({ state: 'confirmed', tries: 2 });
  });
});

describeEach(databases, 'a lookup', (database) => {
  const answers = new Map<string, object>();
  const calls: string[] = [];
  const outcomes = new Map<string, string>();
  const handler = scripted(
    'charge',
    {
      deliver(order) {
        calls.push(`send ${order}`);
        throw new Error('500');
      },
      lookup(order) {
        calls.push(`lookup ${order}`);
        return answers.get(order) ?? { state: 'unknown' };
      },
      settled: (order, { state }) => outcomes.set(order, state),
    },
    { window: '24h', maxTries: 2, maxOutage: 0, absentAfter: '1h' },
  );
  const app = useApp(
    { database },
    { providers: [handler], idempotency: { dispatch: { interval: 50 } } },
  );
  const enqueue = async (order: string) =>
    (await app.nest.get(EffectOutbox).enqueue('charge', order)).key;
  const callsOf = (order: string) =>
    calls.flatMap((call) => (call.endsWith(` ${order}`) ? call.split(' ')[0] : []));
  const events: { needsPerson: boolean }[] = [];
  const listen = (event) => void events.push(event);
  beforeAll(() => subscribe('idempotency:effect', listen));
  afterAll(() => unsubscribe('idempotency:effect', listen));

  it('settles a charge that keeps answering 500, before any person is called', async () => {
    answers.set('paid', { state: 'confirmed', reference: 'ch_1' });
    const key = await enqueue('paid');

    await until(() => outcomes.get('paid') === 'confirmed');
    expect(callsOf('paid')).toEqual(['send', 'send', 'lookup']);
    expect((await rowOf(app, key)).reference).toBe('ch_1');
    expect(events.filter(({ needsPerson }) => needsPerson)).toEqual([]);
  });

  it.each(['confirmed', 'failed'])('is asked again while it waits, until "%s"', async (state) => {
    const key = await enqueue(state);
    expect(await untilAtRest(app, key)).toMatchObject({ state: 'unknown', dueAt: null });
    await until(() => callsOf(state).length > 4);
    answers.set(state, { state });

    await until(() => outcomes.get(state) === state);
    expect(callsOf(state).filter((call) => call === 'send')).toHaveLength(2);
    expect((await rowOf(app, key)).lookupDueAt).toBeNull();
  });

  it('believes "absent" only when no try can still arrive, and leaves the rest to a person', async () => {
    answers.set('gone', { state: 'absent' });
    const key = await enqueue('gone');
    await until(() => callsOf('gone').length > 4);
    expect((await rowOf(app, key)).state).toBe('unknown');

    await ageEffects(app, 2 * HOUR, key);
    await until(async () =>
      expect(await rowOf(app, key)).toMatchObject({ state: 'pending', dueAt: null }),
    );
    expect(callsOf('gone').filter((call) => call === 'send')).toHaveLength(2);
  });

  it.each([
    ['confirmed', 'confirmed', 'confirmed', null],
    ['confirmed', 'failed', 'confirmed', 'contradicted'],
    ['confirmed', 'absent', 'confirmed', 'contradicted'],
    ['failed', 'confirmed', 'confirmed', 'contradicted'],
    ['failed', 'absent', 'failed', null],
  ])('checks an unverified "%s" against "%s"', async (decided, answer, state, alert) => {
    const order = `${decided}-${answer}`;
    const key = await enqueue(order);
    const { entryId: id } = await untilAtRest(app, key);
    // What a decision leaves while the provider cannot be reached.
    const now = Date.now();
    await app.dataSource.getRepository('IdempotencyEffect').update(key, {
      state: decided,
      lastSentAt: now - 2 * HOUR,
      correctableUntil: now + HOUR,
      unverifiedSince: now,
      lookupDueAt: now,
    });
    answers.set(order, { state: answer });

    await until(async () => (await rowOf(app, key)).unverifiedSince === null);
    expect(await rowOf(app, key)).toMatchObject({ state, lookupDueAt: null });
    const entry = await app.dataSource.getRepository('IdempotencyEntry').findOneByOrFail({ id });
    expect(entry.alert).toBe(alert);
  });
});
