import {
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import type { IdempotencyModuleOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { count, delay } from '../operation/option-values.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { EffectSender } from './effect-sender.js';
import { EffectRepository } from './effect.repository.js';
import { HandlerRegistry } from './handler.registry.js';
import { EffectWorker, type WorkerSettings } from './effect-worker.js';

/** Runs a worker for each handler of this process, from the app's start to its shutdown. */
@Injectable()
export class Dispatcher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly workers = new Map<string, EffectWorker>();
  private readonly settings?: WorkerSettings;

  constructor(
    @Inject(OPTIONS) { dispatch = {} }: IdempotencyModuleOptions,
    private readonly handlers: HandlerRegistry,
    private readonly effects: EffectRepository,
    private readonly sender: EffectSender,
    private readonly tables: LedgerTables,
    ambient: AmbientTransaction,
  ) {
    if (dispatch === false) return;
    this.settings = {
      concurrency: count(dispatch.concurrency ?? 16, '"dispatch.concurrency" of IdempotencyModule'),
      interval: delay(dispatch.interval ?? '1s', '"dispatch.interval" of IdempotencyModule'),
    };
    ambient.beforeDestroy(() => this.onModuleDestroy());
  }

  async onApplicationBootstrap(): Promise<void> {
    // This validates the handlers, so it runs even in a process that dispatches nothing.
    const handlers = this.handlers.all();
    await this.tables.assertMigrated();
    if (!this.settings) return;
    for (const handler of handlers) {
      this.workers.set(
        handler.name,
        new EffectWorker(handler, this.settings, this.effects, this.sender),
      );
    }
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all([...this.workers.values()].map((worker) => worker.stop()));
  }

  notify(name: string): void {
    this.workers.get(name)?.notify();
  }
}
