import { Controller, Post } from '@nestjs/common';
import { context, metrics, ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { AsyncLocalStorage } from 'node:async_hooks';
import { channel } from 'node:diagnostics_channel';
import { databases, useApp } from '../support/index.js';

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

@Controller()
class Shipping {
  @Post('ship')
  @Idempotent('ship')
  ship() {}
}

describe('what a delivery reports', () => {
  const app = useApp({ database: databases[0] }, { controllers: [Shipping] });
  const run = (key: string, work: () => unknown, options = {}) =>
    app.nest
      .get(IdempotencyService)
      .run({ account: 'secret', operation: 'ship', key: `secret-${key}`, ...options }, work)
      .catch(() => undefined);

  async function deliverEach(key: string): Promise<void> {
    await run(key, () => Promise.reject(new Error('secret')));
    await run(`${key}-late`, () => new Promise(() => undefined), { timeout: 1 });
    await run(key, () => 'secret');
    await run(key, () => 'secret');
    await run(key, () => 'secret', { input: 'secret' });
    await run(key, () => 'secret', { key: undefined });
    await app.post('/ship', { key: 'secret key' });
    await app.post('/ship', { key: 'secret', account: null });
  }
  const outcomes = [
    { outcome: 'rolled_back' },
    { outcome: 'refused', code: 'idempotency_timeout' },
    { outcome: 'committed' },
    { outcome: 'replayed' },
    { outcome: 'refused', code: 'idempotency_key_reused' },
    { outcome: 'refused', code: 'idempotency_key_required' },
    { outcome: 'refused', code: 'invalid_idempotency_key' },
    { outcome: 'refused', code: 'idempotency_account_required' },
  ];

  it('is one event on the channel, with no SDK registered', async () => {
    const events = [];
    const listener = (event) => events.push(event);
    channel('idempotency:delivery').subscribe(listener);
    await deliverEach('events');
    channel('idempotency:delivery').unsubscribe(listener);

    expect(events).toEqual(
      outcomes.map((each) => ({ operation: 'ship', duration: expect.any(Number), ...each })),
    );
  });

  describe('to an SDK that was registered after the boot', () => {
    const exporter = new InMemorySpanExporter();
    const reader = new Reader();
    const attributes = outcomes.map(({ outcome, code }) => ({
      'idempotency.operation': 'ship',
      'idempotency.outcome': outcome,
      'idempotency.code': code,
    }));

    beforeAll(async () => {
      const storage = new AsyncLocalStorage();
      context.setGlobalContextManager({
        active: () => storage.getStore() ?? ROOT_CONTEXT,
        with: (active, work, self, ...args) => storage.run(active, () => work.apply(self, args)),
        disable: () => storage.disable(),
      });
      const spanProcessors = [new SimpleSpanProcessor(exporter)];
      trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
      metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
      await deliverEach('sdk');
    });
    afterAll(() => [context, trace, metrics].forEach((api) => api.disable()));

    it('is a span, which only a fault of the server marks as an error', () => {
      const spans = exporter.getFinishedSpans();
      const { UNSET, ERROR } = SpanStatusCode;
      expect(spans.map((span) => span.attributes)).toEqual(attributes);
      expect(spans.map(({ status }) => status.code)).toEqual([
        UNSET,
        ERROR,
        ...Array(6).fill(UNSET),
      ]);
      const rest = spans.map(({ name, events, status }) => [name, events, status]);
      expect(JSON.stringify(rest)).not.toContain('secret');
    });

    it('is a point of the histogram', async () => {
      const [metric] = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
      expect(metric.descriptor).toMatchObject({ name: 'idempotency.delivery.duration', unit: 's' });
      expect(metric.dataPoints.map((point) => point.attributes)).toEqual(attributes);
      expect(metric.dataPoints.map(({ value }) => value.count)).toEqual(outcomes.map(() => 1));
    });

    it("is the parent of the handler's spans", async () => {
      await run('parent', () => trace.getTracer('app').startSpan('child').end());
      const [child, parent] = exporter.getFinishedSpans().slice(-2);
      expect(parent.name).toBe('idempotency ship');
      expect(child.parentSpanContext.spanId).toBe(parent.spanContext().spanId);
    });
  });
});
