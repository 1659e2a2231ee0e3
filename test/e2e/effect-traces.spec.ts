import { context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { Inject } from '@nestjs/common';
import { EffectHandler, EffectOutbox, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { AsyncLocalStorage } from 'node:async_hooks';
import { databases, until, useApp } from '../support/index.js';

describe("a request's trace", () => {
  const seen: Record<string, string | undefined> = {};
  const traceId = () => trace.getActiveSpan()?.spanContext().traceId;

  @EffectHandler('mail', { authority: 'mail', window: 0 })
  class Mail {
    constructor(@Inject(EffectOutbox) private readonly effects: EffectOutbox) {}

    async deliver({ payload }) {
      seen[payload] = traceId();
      return { reference: payload };
    }

    async settled({ payload }) {
      if (payload === 'first') await this.effects.enqueue('mail', 'follow-up');
    }
  }

  const app = useApp({ database: databases[0] }, { providers: [Mail] });
  const enqueue = (key: string) =>
    app.nest
      .get(IdempotencyService)
      .run({ account: 'alice', operation: 'greet', key }, async () => {
        await app.nest.get(EffectOutbox).enqueue('mail', key);
        return traceId();
      });

  beforeAll(() => {
    const storage = new AsyncLocalStorage();
    context.setGlobalContextManager({
      active: () => storage.getStore() ?? ROOT_CONTEXT,
      with: (active, work, self, ...args) => storage.run(active, () => work.apply(self, args)),
      disable: () => storage.disable(),
    });
    trace.setGlobalTracerProvider(new BasicTracerProvider());
  });
  afterAll(() => [context, trace].forEach((api) => api.disable()));

  it('continues in deliver(), and in what settled() enqueues', async () => {
    const [first, other] = [await enqueue('first'), await enqueue('other')];

    expect(first).not.toBe(other);
    await until(() => expect(seen).toEqual({ first, 'follow-up': first, other }));
  });
});
