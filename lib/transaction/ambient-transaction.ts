import { Logger, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import type { Dialect } from '../database/dialect.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import { AttemptConnection, type ConnectionSources } from './attempt-connection.js';
import { AttemptTransaction } from './attempt-transaction.js';
import type { ConnectionPool } from './connection-pool.js';
import { currentAttemptScope, currentScope, runInScope } from './context.js';
import { Isolation } from './isolation.js';
import { Scope, type Hook } from './scope.js';
import { OwnScope } from './sqlite/own-scope.js';
import { SharedConnection } from './sqlite/shared-connection.js';
import { JoinedDataSource } from './typeorm/joined-data-source.js';
import { Overrides } from './typeorm/overrides.js';
import { guardQueryCache } from './typeorm/query-cache.js';
import { assertJoins } from './typeorm/self-test.js';

const INSTALLED = Symbol.for('nestjs-typeorm-idempotency.installed');

/** Knows which attempt the calling code runs in, and has the data source's work join it. */
export class AmbientTransaction implements OnModuleInit, OnApplicationBootstrap {
  private readonly logger = new Logger('Idempotency');
  private readonly dataSource: DataSource;
  private readonly overrides = new Overrides();
  private readonly joined: JoinedDataSource;
  /** On SQLite, the scopes of what runs outside an attempt: the app's work, and the module's. */
  private readonly shared?: { app: Scope; own: OwnScope };
  private readonly isolations = new WeakMap<Operation, Isolation>();
  private readonly managers = new WeakMap<AttemptTransaction, EntityManager>();
  private readonly callbacks = new Set<Promise<void>>();

  /** `name` is the data source's, for errors. */
  static async install(
    dialect: Dialect,
    pool: ConnectionPool,
    name: string,
  ): Promise<AmbientTransaction> {
    const ambient = new AmbientTransaction(dialect, pool, name);
    await assertJoins(dialect.dataSource);
    return ambient;
  }

  private constructor(
    private readonly dialect: Dialect,
    private readonly pool: ConnectionPool,
    name: string,
  ) {
    const dataSource = (this.dataSource = dialect.dataSource);
    if (INSTALLED in dataSource) {
      throw new Error(
        `Data source "${name}" already serves an IdempotencyModule, and two would open ` +
          `transactions inside each other. Import IdempotencyModule.forRoot once, in the root module.`,
      );
    }
    this.overrides.set(dataSource, INSTALLED, true);
    if (dialect.shared) {
      const host = new SharedConnection(dialect.shared.runner, this.notify);
      const app = new Scope(host, undefined, dialect.shared.turn);
      app.open = true;
      this.shared = { app, own: new OwnScope(dataSource, app) };
    }
    const joining = {
      scope: () => this.scope(),
      assertConnectionExists: () => this.current()?.connection.assertAnotherExists(),
      noteOutsideUse: (isUsing: () => boolean) =>
        this.current()?.connection.noteOutsideUse(isUsing),
    };
    this.joined = new JoinedDataSource(dialect, joining, this.overrides);
    guardQueryCache(dataSource, this.overrides, {
      readsUncommitted: (runner) => this.readsUncommitted(runner),
      attempt: () => this.current(),
      afterCommit: (afterCommit) => this.attach({ afterCommit }),
    });
  }

  onModuleInit(): Promise<void> {
    return this.joined.transactionalHooks.load();
  }

  /** Again, for an app that registers its data source with that library in an `onModuleInit`. */
  onApplicationBootstrap(): Promise<void> {
    return this.joined.transactionalHooks.load();
  }

  /** The transaction of a new attempt. It has no connection yet. */
  create(
    operation: Operation,
    delivery: Delivery | undefined,
    sendAside: ConnectionSources['sendAside'],
  ): AttemptTransaction {
    const { dialect, pool, notify, detach } = this;
    let isolation = this.isolations.get(operation);
    if (!isolation) this.isolations.set(operation, (isolation = new Isolation(operation, dialect)));
    const { createAppRunner } = this.joined;
    const sources = { dialect, pool, sendAside, createAppRunner, detach };
    const connection = new AttemptConnection(sources, operation, this.current()?.connection);
    const around = { dialect, isolation, shared: this.shared?.app, notify };
    return new AttemptTransaction(operation, delivery, connection, around);
  }

  /** The attempt that the caller runs in, unless that has committed. */
  current(): AttemptTransaction | undefined {
    const host = currentAttemptScope(this.dataSource)?.host;
    return host instanceof AttemptTransaction && host.root.open ? host : undefined;
  }

  managerOf(attempt: AttemptTransaction): EntityManager {
    const manager = this.managers.get(attempt) ?? this.joined.createManager(attempt.root);
    this.managers.set(attempt, manager);
    return manager;
  }

  /** A runner for the module's own statements. It joins an attempt even where the app's do not. */
  createOwnRunner(): QueryRunner {
    const scope = this.ownScope();
    return scope ? this.joined.createRunner(scope) : this.dataSource.createQueryRunner('master');
  }

  /** The same for a transaction. `undefined` where it needs a connection of its own. */
  joinOwnTransaction<T>(work: (manager: EntityManager) => Promise<T>): Promise<T> | undefined {
    const scope = this.ownScope();
    return scope && (this.joined.transact(scope, [work]) as Promise<T>);
  }

  /** Ties `hook` to the caller's innermost transaction. False outside an attempt. */
  attach(hook: Hook): boolean {
    const attempt = this.current();
    if (!attempt) return false;
    if (attempt.isUndone) this.notify(() => hook.afterRollback?.());
    else currentAttemptScope(this.dataSource)?.nearestOpen()?.hooks.push(hook);
    return true;
  }

  /** Runs `work` as if no attempt were open around it. */
  readonly detach = <T>(work: () => T): T => runInScope(this.dataSource, undefined, work);

  /** Starts a callback that nobody waits for but shutdown. A failure is logged, and no more. */
  readonly notify = (callback: () => unknown): void => {
    const running: Promise<void> = this.detach(async () => void (await callback()))
      .catch((error: unknown) => {
        const stack = error instanceof Error ? error.stack : undefined;
        this.logger.error('A callback failed after its transaction had ended.', stack);
      })
      .finally(() => this.callbacks.delete(running));
    this.callbacks.add(running);
  };

  async callbacksDone(): Promise<void> {
    await Promise.all(this.callbacks);
  }

  /** Has `dataSource.destroy()` wait for `work`, in whichever order Nest shuts modules down. */
  beforeDestroy(work: () => Promise<void>): void {
    const destroy = this.dataSource.destroy.bind(this.dataSource);
    this.overrides.set(this.dataSource, 'destroy', () => work().then(destroy));
  }

  uninstall(): void {
    this.overrides.restore();
  }

  /** That of an undone attempt too, so that a late statement rejects instead of throwing. */
  private scope(): Scope | undefined {
    const scope = currentScope(this.dataSource);
    const joins = scope && (!scope.host.isAttempt || (scope.host.isAmbient && this.current()));
    return joins ? scope : this.shared?.app;
  }

  private ownScope(): Scope | undefined {
    return this.current() ? currentAttemptScope(this.dataSource) : this.shared?.own.forCaller();
  }

  private readsUncommitted(runner: unknown): boolean {
    if (!this.joined.isJoined(runner)) return false;
    const host = runner.scope()?.host;
    return host instanceof AttemptTransaction && host.connection.isWanted;
  }
}
