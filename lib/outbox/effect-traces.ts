import type * as OpenTelemetry from '@opentelemetry/api';

type Api = typeof OpenTelemetry;

/** The span that enqueued an effect. Baggage is left out, since it may hold anything. */
export interface StoredTrace {
  traceId: string;
  spanId: string;
  traceFlags: number;
  traceState?: string;
}

/** Carries a request's trace to the calls of an effect's handler, if OpenTelemetry is installed. */
export class EffectTraces {
  static async load(): Promise<EffectTraces> {
    try {
      return new EffectTraces(await import('@opentelemetry/api'));
    } catch {
      return new EffectTraces();
    }
  }

  // Private, so that the declarations do not name a package that may be absent.
  private constructor(private readonly api?: Api) {}

  current(): StoredTrace | undefined {
    const span = this.api?.trace.getSpanContext(this.api.context.active());
    if (!span || !this.api?.isSpanContextValid(span)) return undefined;
    const { traceId, spanId, traceFlags, traceState } = span;
    return { traceId, spanId, traceFlags, traceState: traceState?.serialize() };
  }

  /** No exception is recorded on the span: its message may quote the payload. */
  resume<T>(stored: StoredTrace | undefined, name: string, work: () => Promise<T>): Promise<T> {
    const { api } = this;
    if (!api || !stored) return work();
    const traceState = api.createTraceState(stored.traceState);
    const parent = api.trace.setSpanContext(api.ROOT_CONTEXT, {
      ...stored,
      traceState,
      isRemote: true,
    });
    const tracer = api.trace.getTracer('nestjs-typeorm-idempotency');
    return tracer.startActiveSpan(name, { kind: api.SpanKind.CONSUMER }, parent, async (span) => {
      try {
        return await work();
      } catch (error) {
        span.setStatus({ code: api.SpanStatusCode.ERROR });
        throw error;
      } finally {
        span.end();
      }
    });
  }
}
