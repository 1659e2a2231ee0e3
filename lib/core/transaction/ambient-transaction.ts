import { Logger, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import type { Dialect } from '../dialects/dialect.js';
import { currentAttemptScope, currentScope, runInRequest, runInScope } from './context.js';
import { patchProcess } from './process-patches.js';
import { Scope, type CommitParticipant, type TransactionOwner } from './scope.js';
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
  private readonly managers = new WeakMap<Scope, EntityManager>();
  private readonly callbacks = new Set<Promise<void>>();

  /** `name` is the data source's, for errors. */
  static async install(dialect: Dialect, name: string): Promise<AmbientTransaction> {
    const ambient = new AmbientTransaction(dialect, name);
    await assertJoins(dialect.dataSource);
    ambient.overrides.onRestore(await patchProcess());
    return ambient;
  }

  private constructor(dialect: Dialect, name: string) {
    const dataSource = (this.dataSource = dialect.dataSource);
    if (INSTALLED in dataSource) {
      throw new Error(
        `Data source "${name}" already serves an IdempotencyModule, and two would open ` +
          `transactions inside each other. Import IdempotencyModule.forRoot once, in the root module.`,
      );
    }
    this.overrides.set(dataSource, INSTALLED, true);
    if (dialect.shared) {
      const owner = new SharedConnection(dialect.shared.runner, this.notify);
      const app = new Scope(owner, undefined, dialect.shared.turn);
      app.open = true;
      this.shared = { app, own: new OwnScope(dataSource, app) };
    }
    const joining = {
      scope: () => this.scope(),
      detach: this.detach,
      assertConnectionExists: () => this.current()?.connection?.assertAnotherExists(),
      noteOutsideUse: (isUsing: () => boolean) =>
        this.current()?.connection?.noteOutsideUse(isUsing),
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

  get sharedScope(): Scope | undefined {
    return this.shared?.app;
  }

  get createAppRunner(): () => QueryRunner {
    return this.joined.createAppRunner;
  }

  /** The attempt that the caller runs in, unless that has committed. */
  current(): TransactionOwner | undefined {
    const owner = currentAttemptScope(this.dataSource)?.owner;
    return owner?.hasCommitted ? undefined : owner;
  }

  /** A manager that works in `root`, the outermost scope of an attempt. */
  managerOf(root: Scope): EntityManager {
    const manager = this.managers.get(root) ?? this.joined.createManager(root);
    this.managers.set(root, manager);
    return manager;
  }

  /** On SQLite: runs `work` while the connection is the caller's, in its own transaction if it has one. */
  async withSharedConnection(work: () => Promise<void>): Promise<void> {
    let scope = currentScope(this.dataSource);
    while (scope && (!scope.open || scope.owner.isAttempt)) scope = scope.parent;
    const taken = await (scope ?? this.shared?.app)?.takeTurn();
    await work().finally(() => taken?.turn.release());
  }

  /** Whether a write through `manager` would now go into the transaction of the caller's attempt. */
  joins({ queryRunner }: EntityManager): boolean {
    const attempt = this.current();
    if (!attempt || !queryRunner) return attempt?.isAmbient ?? false;
    return this.joined.isJoined(queryRunner) && queryRunner.scope()?.owner === attempt;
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

  /** Ties `participant` to the caller's innermost transaction. False outside an attempt. */
  attach(participant: CommitParticipant): boolean {
    const attempt = this.current();
    if (!attempt) return false;
    attempt.request?.noteDeferredWork();
    if (attempt.isUndone) this.notify(() => participant.afterRollback?.());
    else currentAttemptScope(this.dataSource)?.nearestOpen()?.participants.push(participant);
    return true;
  }

  /** Runs `work` as if no attempt were open around it. */
  readonly detach = <T>(work: () => T): T => runInScope(this.dataSource, undefined, work);

  /** Starts a callback that nobody waits for but shutdown. A failure is logged, and no more. */
  readonly notify = (callback: () => unknown): void => {
    const run = async (): Promise<void> => void (await callback());
    const running: Promise<void> = this.detach(() => runInRequest(undefined, run))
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
    const joins = scope && (!scope.owner.isAttempt || (scope.owner.isAmbient && this.current()));
    return joins ? scope : this.shared?.app;
  }

  private ownScope(): Scope | undefined {
    return this.current() ? currentAttemptScope(this.dataSource) : this.shared?.own.forCaller();
  }

  private readsUncommitted(runner: unknown): boolean {
    if (!this.joined.isJoined(runner)) return false;
    return runner.scope()?.owner.connection?.isWanted ?? false;
  }
}
