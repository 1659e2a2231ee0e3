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
import { Database } from '../storage/database.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { EffectSender } from './effect-sender.js';
import { EffectRepository } from './effect.repository.js';
import { HandlerRegistry, type Handler } from './handler.registry.js';
import { EffectWorker } from './effect-worker.js';
import { SettledCalls } from './settled-calls.js';
import { SettledWorker } from './settled-worker.js';
import { UnhandledEffects } from './unhandled-effects.js';
import type { Worker, WorkerSettings } from './worker.js';

const CHECK_EVERY = 60_000;
/** Only its timeout frees a `settled` call from a silent connection, however slow the provider is. */
const MAX_CALL_TIME = 30_000;
/** A `maxTries` of 1 is meant for the provider, and one crash must not leave an order unpaid. */
const MIN_CALL_TRIES = 3;

/** Runs the workers of this process's handlers, from the app's start to its shutdown. */
@Injectable()
export class Dispatcher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly workers = new Map<string, Record<'send' | 'settled', Worker>>();
  private readonly settings?: WorkerSettings;
  private checker?: NodeJS.Timeout;
  private checking?: Promise<void>;

  constructor(
    @Inject(OPTIONS) { dispatch = {} }: IdempotencyModuleOptions,
    private readonly database: Database,
    private readonly ambient: AmbientTransaction,
    private readonly tables: LedgerTables,
    private readonly handlers: HandlerRegistry,
    private readonly effects: EffectRepository,
    private readonly sender: EffectSender,
    private readonly calls: SettledCalls,
    private readonly unhandled: UnhandledEffects,
  ) {
    ambient.beforeDestroy(() => this.onModuleDestroy());
    if (dispatch === false) return;
    this.settings = {
      concurrency: count(dispatch.concurrency ?? 16, '"dispatch.concurrency" of IdempotencyModule'),
      interval: delay(dispatch.interval ?? '1s', '"dispatch.interval" of IdempotencyModule'),
    };
  }

  async onApplicationBootstrap(): Promise<void> {
    // This validates the handlers, so it runs even in a process that dispatches nothing.
    const handlers = this.handlers.all();
    if (!this.tables.exist) return;
    await this.tables.assertMigrated();
    const { settings } = this;
    if (settings) for (const handler of handlers) this.start(handler, settings);

    await this.checkUnhandled();
    const period = Math.min(CHECK_EVERY, 60 * (settings?.interval ?? Infinity));
    this.checker = setInterval(() => void this.checkUnhandled(), period).unref();
  }

  async onModuleDestroy(): Promise<void> {
    clearInterval(this.checker);
    const workers = [...this.workers.values()].flatMap(({ send, settled }) => [send, settled]);
    await Promise.all([this.checking, ...workers.map((worker) => worker.stop())]);
  }

  /** Says that a send or a `settled` call is due, or will be once the caller's attempt commits. */
  notify(name: string, ...due: ('send' | 'settled')[]): void {
    const workers = this.workers.get(name);
    if (!workers) return;
    const afterCommit = (): void => due.forEach((kind) => workers[kind].notify());
    if (!this.ambient.attach({ afterCommit })) afterCommit();
  }

  private start(handler: Handler, settings: WorkerSettings): void {
    // Each `settled` call holds a connection, so they leave half of the pool to requests.
    const share = Math.max(2, Math.floor(this.database.dialect.poolSize / 2));
    const forCalls = { ...settings, concurrency: Math.min(settings.concurrency, share) };
    const timeout = Math.min(handler.timeout, MAX_CALL_TIME);
    const maxTries = Math.max(handler.maxTries, MIN_CALL_TRIES);
    const settled = new SettledWorker(
      { ...handler, timeout, maxTries },
      forCalls,
      this.effects,
      this.calls,
    );
    const send = new EffectWorker(handler, settings, this.effects, this.sender, () =>
      settled.notify(),
    );
    this.workers.set(handler.name, { send: send.start(), settled: settled.start() });
  }

  /** A failure is not logged: the tables may not exist yet, and workers report a database that is down. */
  private checkUnhandled(): Promise<void> {
    return (this.checking ??= this.unhandled
      .check(this.workers)
      .catch(() => undefined)
      .finally(() => (this.checking = undefined)));
  }
}
