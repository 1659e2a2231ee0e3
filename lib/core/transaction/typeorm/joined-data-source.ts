import type { DataSource, EntityManager, QueryRunner, ReplicationMode } from 'typeorm';
import type { Dialect } from '../../dialects/dialect.js';
import { refused } from '../../dialects/refusal.js';
import { runInScope } from '../context.js';
import type { Scope, Statement } from '../scope.js';
import {
  joinedRunnerClass,
  type JoinedRunner,
  type JoinedRunnerClass,
  type OnlyConnection,
  type RunnerOptions,
} from './joined-runner.js';
import type { Overrides } from './overrides.js';
import { takeRequiresNew } from './requires-new.js';
import { mute } from './runner-statement.js';
import { hasWrappedMethod, RunnerWrappers, type CreateWrapped } from './runner-wrappers.js';
import { TransactionalHooks } from './transactional-hooks.js';

const PERSISTING_METHODS = ['save', 'remove', 'softRemove', 'recover'] as const;

type Method = (...args: unknown[]) => Promise<unknown>;

export interface Joining extends OnlyConnection {
  /** The scope that the caller's work joins by itself, if there is one. */
  scope(): Scope | undefined;
  /** Runs `work` as if no attempt were open around it. */
  detach<T>(work: () => T): T;
}

/**
 * Makes a data source's work join a scope. Everything in TypeORM gets its connection from
 * `createQueryRunner`, so that is overridden.
 */
export class JoinedDataSource {
  readonly transactionalHooks: TransactionalHooks;
  private readonly dataSource: DataSource;
  private readonly wrappers: RunnerWrappers;
  private readonly JoinedRunner: JoinedRunnerClass;
  private isForSelect = false;

  constructor(
    private readonly dialect: Dialect,
    private readonly joining: Joining,
    overrides: Overrides,
  ) {
    const dataSource = (this.dataSource = dialect.dataSource);
    this.transactionalHooks = new TransactionalHooks(dataSource, overrides);
    this.JoinedRunner = joinedRunnerClass(dialect, this.createAppRunner, joining, overrides);
    this.wrappers = new RunnerWrappers(dataSource, overrides, (mode, create) =>
      this.createForCaller(mode, create),
    );
    if (dialect.shared) mute(dialect.shared.runner);

    // A select builder asks for this just before it asks for its runner, and nothing else does.
    const modeForReads = dataSource.defaultReplicationModeForReads.bind(dataSource);
    overrides.set(dataSource, 'defaultReplicationModeForReads', (): ReplicationMode => {
      this.isForSelect = true;
      return modeForReads();
    });

    const { manager } = dataSource;
    const transact = manager.transaction.bind(manager) as Method;
    overrides.set(manager, 'transaction', (...args: unknown[]) => {
      const requiresNew = takeRequiresNew();
      const scope = joining.scope();
      if (!scope) return transact(...args);
      if (requiresNew && scope.owner.isAttempt) return this.separately(() => transact(...args));
      return this.inTransaction(scope, args, (options) => this.createWrapped(scope, options));
    });
  }

  /** A runner on the primary that joins nothing, with whatever the app puts around its runners. */
  readonly createAppRunner = (): QueryRunner => mute(this.wrappers.create('master'));

  isJoined(runner: unknown): runner is JoinedRunner {
    return runner instanceof this.JoinedRunner;
  }

  /** A joined runner that no wrapper of the app's has seen. */
  createRunner(scope: Scope, options: RunnerOptions = {}): JoinedRunner {
    const runner = new this.JoinedRunner(scope, options);
    Object.assign(runner, { manager: this.dataSource.createEntityManager(runner) });
    return this.joinTransactions(runner);
  }

  /** A manager that always works in `scope`. Each of its calls has a runner of its own, as usual. */
  createManager(scope: Scope): EntityManager {
    const createOwn = (options: RunnerOptions, around = scope): JoinedRunner => {
      const own = this.createWrapped(around, options);
      if (this.isJoined(own)) return own;
      throw refused(
        `A wrapper on createQueryRunner gave current().manager a runner that is not the data ` +
          `source's, so its writes could not commit with the record. Wrap the runner that you are given.`,
      );
    };
    const runner: JoinedRunner = this.createRunner(scope, {
      forward: (statement) => {
        const writer = statement.isBare ? undefined : runner.writer;
        return sendAndRelease(statement, mute(createOwn({ writer }, runner.scope())));
      },
    });
    // So that its builders may lock rows.
    const { manager } = Object.assign(runner, { isTransactionActive: true });
    const onOwnRunner = (method: 'transaction' | (typeof PERSISTING_METHODS)[number]): Method => {
      return async (...args) => {
        const own = createOwn({});
        return (own.manager[method] as Method)(...args).finally(() => own.release());
      };
    };
    for (const method of [...PERSISTING_METHODS, 'transaction'] as const) {
      Object.assign(manager, { [method]: onOwnRunner(method) });
    }
    return manager;
  }

  /** A `transaction()` past the app's wrappers: the module's own, or one on `outer`'s connection. */
  transact(scope: Scope, args: unknown[], outer?: JoinedRunner): Promise<unknown> {
    return this.inTransaction(scope, args, (options) => {
      const runner = this.createRunner(scope, { ...options, writer: outer?.writer });
      if (outer) runner.data = outer.data;
      return runner;
    });
  }

  /** Runs TypeORM's own `transaction()` on a runner and in a context of its own. */
  private inTransaction(
    scope: Scope,
    args: unknown[],
    createRunner: (options: RunnerOptions) => QueryRunner,
  ): Promise<unknown> {
    return runInScope(this.dataSource, scope, async () => {
      const runner = createRunner({ hasCallback: true, onJoin: this.transactionalHooks.take() });
      return nativeTransact(runner.manager, args).finally(() => runner.release());
    });
  }

  private async separately(transact: () => Promise<unknown>): Promise<unknown> {
    if (this.dialect.poolSize === 1) {
      const cure = this.dialect.shared ? 'move to a database server' : 'raise "poolSize"';
      throw refused(
        `REQUIRES_NEW needs a second connection, and the data source has only the one for the ` +
          `attempt. Use another propagation, call the method in afterCommit(), or ${cure}.`,
      );
    }
    this.joining.assertConnectionExists();
    return this.joining.detach(transact);
  }

  private createForCaller(mode: ReplicationMode | undefined, create: CreateWrapped): QueryRunner {
    const isForSelect = this.isForSelect && mode !== undefined;
    this.isForSelect = false;
    const onJoin = this.transactionalHooks.take();
    const scope = this.joining.scope();
    if (!scope) return this.guardOnlyConnection(create(mode));
    const runner = this.createWrapped(scope, { onJoin }, create, mode);
    if (!isForSelect || !scope.owner.isAttempt || !this.isJoined(runner)) return runner;

    // A wrapper must not run for a read that uses the pool, nor believe in the transaction below.
    const forSelect = runner.writer.isWrapped ? this.inFrontOf(runner, scope, onJoin) : runner;
    // The builder locks rows only if told of a transaction. Any other runner must not be told:
    // `save()` has to open its savepoint, so that its failure can be caught.
    return Object.assign(forSelect, { isTransactionActive: true });
  }

  /** A joined runner inside the app's wrappers, unless those answer with a runner of their own. */
  private createWrapped(
    scope: Scope,
    options: RunnerOptions,
    create = this.wrappers.create,
    mode?: ReplicationMode,
  ): QueryRunner {
    if (scope.owner.isAttempt && !this.dialect.shared) this.wrappers.assertAllRun();
    let joined: JoinedRunner | undefined;
    const runner = create(mode, () => (joined = new this.JoinedRunner(scope, options)));
    if (!this.isJoined(runner)) return runner;
    if (!this.dialect.shared) runner.noteWrappers(runner !== joined || hasWrappedMethod(runner));
    return this.joinTransactions(runner);
  }

  /** A runner that leaves `wrapped` unused until a statement has to join. */
  private inFrontOf(
    wrapped: JoinedRunner,
    scope: Scope,
    onJoin: RunnerOptions['onJoin'],
  ): JoinedRunner {
    let used: QueryRunner | undefined;
    return this.createRunner(scope, {
      onJoin,
      forward: (statement) => statement.sendOn((used ??= mute(wrapped))),
      onRelease: () => used?.release(),
    });
  }

  private joinTransactions(runner: JoinedRunner): JoinedRunner {
    const { manager } = runner;
    manager.transaction = (async (...args: unknown[]) => {
      const around = runner.scope();
      if (!around || runner.isReleased) return nativeTransact(manager, args);
      // Parallel `manager.transaction()` calls on one runner would pop each other's savepoints.
      if (!runner.writer.isWrapped) return this.transact(around, args, runner);
      // Only this runner's wrapper knows its tenant.
      runner.expectCallback();
      return runInScope(this.dataSource, around, () => nativeTransact(manager, args));
    }) as EntityManager['transaction'];
    return runner;
  }

  private guardOnlyConnection(runner: QueryRunner): QueryRunner {
    if (this.dialect.poolSize > 1) return runner;
    const connect = runner.connect.bind(runner);
    let connecting: Promise<unknown> | undefined;
    runner.connect = async () => {
      if (!connecting) this.joining.noteOutsideUse(() => !runner.isReleased);
      return (connecting = connect());
    };
    return runner;
  }
}

/** The manager is in a transaction, so a wrapper that waits for one to start must see it start. */
async function sendAndRelease(statement: Statement, runner: QueryRunner): Promise<unknown> {
  const startsTransaction = Object.hasOwn(runner, 'startTransaction');
  try {
    if (startsTransaction) await runner.startTransaction();
    const result = await statement.sendOn(runner);
    if (startsTransaction) await runner.commitTransaction();
    return result;
  } catch (error) {
    if (runner.isTransactionActive) await runner.rollbackTransaction();
    throw error;
  } finally {
    await runner.release();
  }
}

function nativeTransact(manager: EntityManager, args: unknown[]): Promise<unknown> {
  const { transaction } = Object.getPrototypeOf(manager) as { transaction: Method };
  return transaction.apply(manager, args);
}
