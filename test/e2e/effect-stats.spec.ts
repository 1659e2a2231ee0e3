import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { ageEffects, HOUR, untilAtRest } from '../contract/effects/checkout.js';
import { scripted } from '../contract/effects/scripted.js';
import { databases, describeEach, until, useApp } from '../support/index.js';

class Reader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

describeEach(databases, "the outbox's figures", (database) => {
  const reader = new Reader();
  beforeAll(() => void metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] })));
  afterAll(() => metrics.disable());
  const fail = () => Promise.reject(new Error('No answer.'));
  const app = useApp(
    { database },
    {
      providers: [
        scripted('lost', { deliver: fail }),
        scripted('unbooked', { settled: fail }, { maxTries: 1 }),
        scripted('sound', {}),
      ],
    },
  );

  async function gauges(effect: string) {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const values = resourceMetrics.scopeMetrics
      .flatMap((scope) => scope.metrics)
      .flatMap(({ descriptor, dataPoints }) =>
        dataPoints
          .filter(({ attributes }) => attributes['idempotency.effect'] === effect)
          .map(({ value }) => [descriptor.name.replace('idempotency.effects.', ''), value]),
      );
    return Object.fromEntries(values);
  }

  it('are given by stats() and as gauges, for each name', async () => {
    const outbox = app.nest.get(EffectOutbox);
    const enqueue = async (name: string, options = {}) =>
      (await outbox.enqueue(name, null, options)).key;
    const lost = await enqueue('lost');
    const unhandled = await enqueue('unhandled');
    await enqueue('unbooked');
    await enqueue('sound');
    await ageEffects(app, HOUR, await enqueue('sound', { delay: '2h' }));
    await untilAtRest(app, lost);
    await ageEffects(app, HOUR, lost);

    const none = { pending: 0, unknown: 0, waitingForPerson: 0, oldestAge: expect.any(Number) };
    await until(async () =>
      expect(await outbox.stats()).toEqual([
        { ...none, name: 'lost', unknown: 1, waitingForPerson: 1 },
        { ...none, name: 'sound', pending: 1, oldestAge: 0 },
        { ...none, name: 'unbooked', waitingForPerson: 1 },
        { ...none, name: 'unhandled', pending: 1 },
      ]),
    );
    expect(Math.floor((await outbox.stats())[0].oldestAge / HOUR)).toBe(1);
    const { oldest_age: age, ...counts } = await gauges('lost');
    expect(counts).toEqual({ pending: 0, unknown: 1, waiting_for_person: 1 });
    expect(Math.floor(age / 3600)).toBe(1);
    expect((await gauges('unhandled')).pending).toBe(1);

    await app.dataSource.getRepository('IdempotencyEffect').delete(unhandled);
    expect(await gauges('unhandled')).toMatchObject({ pending: 0, oldest_age: 0 });
  });
});
