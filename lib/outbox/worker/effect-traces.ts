import { Injectable } from '@nestjs/common';
import { OpenTelemetry, SCOPE } from './open-telemetry.js';

/** The span that enqueued an effect. Baggage is left out, since it may hold anything. */
export interface StoredTrace {
  traceId: string;
  spanId: string;
  traceFlags: number;
  traceState?: string;
}

/** Carries a request's trace to the calls of an effect's handler, if OpenTelemetry is installed. */
@Injectable()
export class EffectTraces {
  constructor(private readonly telemetry: OpenTelemetry) {}

  current(): StoredTrace | undefined {
    const { api } = this.telemetry;
    const span = api?.trace.getSpanContext(api.context.active());
    if (!span || !api?.isSpanContextValid(span)) return undefined;
    const { traceId, spanId, traceFlags, traceState } = span;
    return { traceId, spanId, traceFlags, traceState: traceState?.serialize() };
  }

  /** No exception is recorded on the span: its message may quote the payload. */
  resume<T>(stored: StoredTrace | undefined, name: string, work: () => Promise<T>): Promise<T> {
    const { api } = this.telemetry;
    if (!api || !stored) return work();
    const traceState = api.createTraceState(stored.traceState);
    const parent = api.trace.setSpanContext(api.ROOT_CONTEXT, {
      ...stored,
      traceState,
      isRemote: true,
    });
    const tracer = api.trace.getTracer(SCOPE);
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
