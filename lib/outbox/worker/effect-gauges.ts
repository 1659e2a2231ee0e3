import { Injectable } from '@nestjs/common';
import type { BatchObservableResult, MeterProvider } from '@opentelemetry/api';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { EffectCounts, type EffectStats } from '../storage/effect-counts.js';
import { HandlerRegistry } from './handler.registry.js';
import { OpenTelemetry, SCOPE } from './open-telemetry.js';

const GAUGES = [
  {
    name: 'idempotency.effects.pending',
    description: 'Effects that have not been sent.',
    unit: '{effect}',
    read: (stats: EffectStats) => stats.pending,
  },
  {
    name: 'idempotency.effects.unknown',
    description: 'Effects that may have acted.',
    unit: '{effect}',
    read: (stats: EffectStats) => stats.unknown,
  },
  {
    name: 'idempotency.effects.waiting_for_person',
    description: 'Effects that wait for a person.',
    unit: '{effect}',
    read: (stats: EffectStats) => stats.waitingForPerson,
  },
  {
    name: 'idempotency.effects.oldest_age',
    description: 'The time since the oldest unfinished effect was enqueued.',
    unit: 's',
    read: (stats: EffectStats) => stats.oldestAge / 1000,
  },
];

/** Reports `EffectOutbox.stats()` to OpenTelemetry. It queries only when an SDK collects. */
@Injectable()
export class EffectGauges {
  /** A name that has been reported goes on at 0, or its last value would stand. */
  private readonly names = new Set<string>();
  private registered?: { provider: MeterProvider; remove: () => void };

  constructor(
    private readonly telemetry: OpenTelemetry,
    private readonly tables: LedgerTables,
    private readonly handlers: HandlerRegistry,
    private readonly counts: EffectCounts,
  ) {}

  /** Call it from time to time: a meter stays silent if it was made before the SDK was registered. */
  register(): void {
    const provider = this.telemetry.api?.metrics.getMeterProvider();
    if (!provider || provider === this.registered?.provider) return;
    this.unregister();
    const meter = provider.getMeter(SCOPE);
    const gauges = GAUGES.map(({ name, read, ...options }) => ({
      instrument: meter.createObservableGauge(name, options),
      read,
    }));
    const collect = async (result: BatchObservableResult): Promise<void> => {
      for (const stats of await this.read()) {
        const attributes = { 'idempotency.effect': stats.name };
        for (const { instrument, read } of gauges) {
          result.observe(instrument, read(stats), attributes);
        }
      }
    };
    const instruments = gauges.map(({ instrument }) => instrument);
    meter.addBatchObservableCallback(collect, instruments);
    const remove = (): void => meter.removeBatchObservableCallback(collect, instruments);
    this.registered = { provider, remove };
  }

  unregister(): void {
    this.registered?.remove();
    this.registered = undefined;
  }

  private async read(): Promise<EffectStats[]> {
    if (!this.tables.isUsed) return [];
    for (const { name } of this.handlers.all()) this.names.add(name);
    const all = await this.counts.read(this.names, { inBackground: true });
    for (const { name } of all) this.names.add(name);
    return all;
  }
}
