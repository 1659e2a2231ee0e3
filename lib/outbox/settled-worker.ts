import type { EffectRepository, Lease } from './effect.repository.js';
import type { Handler } from './handler.registry.js';
import type { SettledCalls } from './settled-calls.js';
import { Worker, type WorkerSettings } from './worker.js';

/** Makes the `settled` calls that one handler is owed, apart from its sends, which may hang. */
export class SettledWorker extends Worker {
  private inFlight = 0;

  constructor(
    handler: Handler,
    settings: WorkerSettings,
    private readonly effects: EffectRepository,
    private readonly calls: SettledCalls,
  ) {
    super(handler, settings);
  }

  protected get isBusy(): boolean {
    return this.inFlight > 0;
  }

  protected async turn(): Promise<void> {
    const { handler, effects } = this;
    const limit = this.settings.concurrency - this.inFlight;
    const leases = await this.take(
      limit,
      () => effects.hasDue(handler.name, 'settledCallDueAt'),
      () => effects.leaseCalls(handler, limit),
    );
    this.inFlight += leases.length;
    for (const lease of leases) void this.call(lease);
  }

  private async call(lease: Lease<'call' | 'wait-for-person'>): Promise<void> {
    try {
      const dueIn = await this.calls.make(this.handler, lease);
      if (dueIn !== undefined) this.wakeIn(dueIn);
    } catch (error) {
      // The call comes due again when its lease ends.
      this.warnOfDatabase(error);
    } finally {
      this.inFlight--;
      this.wake();
    }
  }
}
