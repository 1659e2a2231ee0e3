import type * as OpenTelemetry from '@opentelemetry/api';
import { channel } from 'node:diagnostics_channel';
import type { IdempotencyEvents } from '../idempotency.events.js';
import { PROBLEMS } from '../../protocol/problems.js';
import type { Outcome } from './outcome.js';

type Api = typeof OpenTelemetry;
type DeliveryEvent = IdempotencyEvents['idempotency:delivery'];

const SCOPE = 'nestjs-typeorm-idempotency';
/** Where the API keeps whatever an SDK registers. Until then, every span would be thrown away. */
const SDK_REGISTRY = Symbol.for('opentelemetry.js.api.1');
/** In seconds. The SDK's own boundaries suit milliseconds. */
const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

const deliveries = channel('idempotency:delivery' satisfies keyof IdempotencyEvents);

/** Reports each delivery as an event, and as a span and a metric if OpenTelemetry is installed. */
export class Telemetry {
  private meter?: { provider: OpenTelemetry.MeterProvider; durations: OpenTelemetry.Histogram };

  static async load(): Promise<Telemetry> {
    try {
      return new Telemetry(await import('@opentelemetry/api'));
    } catch {
      return new Telemetry();
    }
  }

  // Private, so that the declarations do not name a package that may be absent.
  private constructor(private readonly api?: Api) {}

  observe(operation: string, deliver: () => Promise<Outcome>): Promise<Outcome> {
    const { tracer } = this;
    if (!tracer) return deliveries.hasSubscribers ? this.measure(operation, deliver) : deliver();
    return tracer.startActiveSpan(`idempotency ${operation}`, (span) =>
      this.measure(operation, deliver, span),
    );
  }

  /** For a delivery that ended as it arrived. Without an `outcome`, that was by a fault. */
  report(operation: string, outcome: Outcome | undefined): void {
    this.publish(operation, outcome, 0, this.tracer?.startSpan(`idempotency ${operation}`));
  }

  private get tracer(): OpenTelemetry.Tracer | undefined {
    return SDK_REGISTRY in globalThis ? this.api?.trace.getTracer(SCOPE) : undefined;
  }

  private async measure(
    operation: string,
    deliver: () => Promise<Outcome>,
    span?: OpenTelemetry.Span,
  ): Promise<Outcome> {
    const started = performance.now();
    let outcome: Outcome | undefined;
    try {
      return (outcome = await deliver());
    } finally {
      this.publish(operation, outcome, performance.now() - started, span);
    }
  }

  private publish(
    operation: string,
    outcome: Outcome | undefined,
    duration: number,
    span?: OpenTelemetry.Span,
  ): void {
    const event: DeliveryEvent = {
      operation,
      outcome: outcome?.kind ?? 'error',
      ...(outcome?.kind === 'refused' && { code: outcome.error.code }),
      duration,
    };
    if (this.api && span) this.export(this.api, span, event);
    deliveries.publish(event);
  }

  /** No exception is recorded on the span: its message may quote a key or a body. */
  private export(api: Api, span: OpenTelemetry.Span, event: DeliveryEvent): void {
    const { operation, outcome, code, duration } = event;
    const attributes = {
      'idempotency.operation': operation,
      'idempotency.outcome': outcome,
      ...(code && { 'idempotency.code': code }),
    };
    if (outcome === 'error' || (code && PROBLEMS[code].status >= 500)) {
      span.setStatus({ code: api.SpanStatusCode.ERROR });
    }
    this.durations(api).record(duration / 1000, attributes);
    span.setAttributes(attributes).end();
  }

  /** A meter, unlike a tracer, stays silent for good if it was made before the SDK was registered. */
  private durations(api: Api): OpenTelemetry.Histogram {
    const provider = api.metrics.getMeterProvider();
    if (this.meter?.provider !== provider) {
      const durations = provider.getMeter(SCOPE).createHistogram('idempotency.delivery.duration', {
        description: 'How long a delivery took to get its answer.',
        unit: 's',
        advice: { explicitBucketBoundaries: BUCKETS },
      });
      this.meter = { provider, durations };
    }
    return this.meter.durations;
  }
}
