import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { Database } from '../../core/database/database.js';
import type { IdempotencyModuleOptions } from '../../core/idempotency.options.js';
import { OPTIONS } from '../../core/idempotency.tokens.js';
import { count, delay } from '../../core/operation/option-values.js';
import { AmbientTransaction } from '../../core/transaction/ambient-transaction.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { EffectLeases } from '../storage/effect-leases.js';
import { EffectResults } from '../storage/effect-results.js';
import { EffectGauges } from './effect-gauges.js';
import { EffectSender } from './effect-sender.js';
import { HandlerRegistry } from './handler.registry.js';
import { SettledCalls } from './settled-calls.js';
import { UnhandledEffects } from './unhandled-effects.js';
import { Worker, type WorkerServices, type WorkerSettings } from './worker.js';

const CHECK_EVERY = 60_000;

/** Runs a worker for each of this process's handlers, between the app's boot and its shutdown. */
@Injectable()
export class Dispatcher implements OnModuleInit {
  private readonly workers = new Map<string, Worker>();
  private readonly services: WorkerServices;
  private readonly settings?: WorkerSettings;
  private checker?: NodeJS.Timeout;
  private checking?: Promise<void>;

  constructor(
    @Inject(OPTIONS) { dispatch = {} }: IdempotencyModuleOptions,
    private readonly ambient: AmbientTransaction,
    private readonly tables: LedgerTables,
    private readonly handlers: HandlerRegistry,
    private readonly unhandled: UnhandledEffects,
    private readonly gauges: EffectGauges,
    database: Database,
    leases: EffectLeases,
    results: EffectResults,
    sender: EffectSender,
    calls: SettledCalls,
  ) {
    this.services = { leases, results, sender, calls };
    // An app may destroy its data source without closing.
    ambient.beforeDestroy(() => this.stop());
    if (dispatch === false) return;
    const of = (option: string): string => `"dispatch.${option}" of IdempotencyModule`;
    const concurrency = count(dispatch.concurrency ?? 16, of('concurrency'));
    // Each `settled` call holds a connection, so they leave half of the pool to requests.
    const share = Math.max(2, Math.floor(database.dialect.poolSize / 2));
    this.settings = {
      concurrency,
      callConcurrency: Math.min(concurrency, share),
      interval: delay(dispatch.interval ?? '1s', of('interval')),
    };
  }

  /** Finding the handlers validates them, even in a process that dispatches nothing. */
  onModuleInit(): void {
    this.handlers.all();
  }

  /** Some versions of Nest run a microservice's hooks twice, so a second call does nothing. */
  async start(): Promise<void> {
    const { settings, services } = this;
    if (this.checker || !this.tables.exist) return;
    for (const handler of settings ? this.handlers.all() : []) {
      const worker = new Worker(handler, settings as WorkerSettings, services);
      this.workers.set(handler.name, worker);
      worker.start();
    }
    const period = Math.min(CHECK_EVERY, 60 * (settings?.interval ?? Infinity));
    this.checker = setInterval(() => void this.check(), period).unref();
    await this.check();
  }

  async stop(): Promise<void> {
    clearInterval(this.checker);
    this.gauges.unregister();
    await Promise.all([this.checking, ...[...this.workers.values()].map((each) => each.stop())]);
  }

  /** Says that a send or a `settled` call is due, or will be once the caller's attempt commits. */
  notify(name: string, ...due: ('send' | 'settled')[]): void {
    const worker = this.workers.get(name);
    if (!worker) return;
    const afterCommit = (): void => due.forEach((kind) => worker.notify(kind));
    if (!this.ambient.attach({ afterCommit })) afterCommit();
  }

  /** A failure is not logged, since the workers report a database that is down. */
  private async check(): Promise<void> {
    this.gauges.register();
    if (!this.tables.isUsed) return;
    await (this.checking ??= this.unhandled
      .check(this.workers)
      .catch(() => undefined)
      .finally(() => (this.checking = undefined)));
  }
}
