import type { DataSource, EntityManager, QueryRunner, ReplicationMode } from 'typeorm';
import type { Dialect } from '../../database/dialect.js';
import { runInScope } from '../context.js';
import type { Scope } from '../scope.js';
import {
  joinedRunnerClass,
  type JoinedRunner,
  type JoinedRunnerClass,
  type OnlyConnection,
  type RunnerOptions,
} from './joined-runner.js';
import type { Overrides } from './overrides.js';
import { mute } from './runner-statement.js';
import { TransactionalHooks } from './transactional-hooks.js';

/** What an app wraps to prepare a connection. A joined runner has no connection of its own. */
const CONNECTION_METHODS = ['connect', 'query', 'release', 'startTransaction'];
const PERSISTING_METHODS = ['save', 'remove', 'softRemove', 'recover'] as const;

type Method = (...args: unknown[]) => Promise<unknown>;
type CreateRunner = (mode?: ReplicationMode) => QueryRunner;

export interface Joining extends OnlyConnection {
  /** The scope that the caller's work joins by itself, if there is one. */
  scope(): Scope | undefined;
}

/**
 * Makes a data source's work join a scope. Everything in TypeORM gets its connection from
 * `createQueryRunner`, so that is overridden.
 */
export class JoinedDataSource {
  readonly transactionalHooks: TransactionalHooks;
  private readonly dataSource: DataSource;
  private readonly JoinedRunner: JoinedRunnerClass;
  private isMakingAppRunner = false;
  private isForSelect = false;

  constructor(
    private readonly dialect: Dialect,
    private readonly joining: Joining,
    overrides: Overrides,
  ) {
    const dataSource = (this.dataSource = dialect.dataSource);
    this.transactionalHooks = new TransactionalHooks(dataSource);
    this.JoinedRunner = joinedRunnerClass(dataSource, this.createAppRunner, joining);
    if (dialect.shared) mute(dialect.shared.runner);

    // A select builder asks for this just before it asks for its runner, and nothing else does.
    const modeForReads = dataSource.defaultReplicationModeForReads.bind(dataSource);
    overrides.set(dataSource, 'defaultReplicationModeForReads', (): ReplicationMode => {
      this.isForSelect = true;
      return modeForReads();
    });

    // Looked up each time, since the app may wrap the prototype's later.
    const own = Object.getOwnPropertyDescriptor(dataSource, 'createQueryRunner');
    const owner = (
      own ? { createQueryRunner: own.value as CreateRunner } : Object.getPrototypeOf(dataSource)
    ) as DataSource;
    let createRunner = this.joinIfInScope((mode) => owner.createQueryRunner.call(dataSource, mode));
    overrides.define(dataSource, 'createQueryRunner', {
      get: () => createRunner,
      set: (wrapper: CreateRunner) => (createRunner = this.unwrapIfJoined(wrapper)),
    });

    const { manager } = dataSource;
    const transact = manager.transaction.bind(manager) as Method;
    overrides.set(manager, 'transaction', (...args: unknown[]) => {
      const scope = joining.scope();
      return scope ? this.transact(scope, args) : transact(...args);
    });
  }

  /** A runner on the primary that joins nothing, with whatever the app puts around its runners. */
  readonly createAppRunner = (): QueryRunner => {
    this.isMakingAppRunner = true;
    try {
      return mute(this.dataSource.createQueryRunner('master'));
    } finally {
      this.isMakingAppRunner = false;
    }
  };

  isJoined(runner: unknown): runner is JoinedRunner {
    return runner instanceof this.JoinedRunner;
  }

  createRunner(scope: Scope, options: RunnerOptions = {}): JoinedRunner {
    const runner = new this.JoinedRunner(scope, options);
    const manager = this.dataSource.createEntityManager(runner);
    // Parallel `manager.transaction()` calls on one runner would pop each other's savepoints.
    manager.transaction = (async (...args: unknown[]) => {
      const around = runner.scope();
      if (!around || runner.isReleased) return nativeTransact(manager, args);
      return this.transact(around, args, runner);
    }) as EntityManager['transaction'];
    return Object.assign(runner, { manager });
  }

  /** A manager that always works in `scope`. Each of its calls has a runner of its own, as usual. */
  createManager(scope: Scope): EntityManager {
    const runner = this.createRunner(scope, { releasesEachTime: true });
    // So that its builders may lock rows.
    const { manager } = Object.assign(runner, { isTransactionActive: true });
    const onOwnRunner = (method: 'transaction' | (typeof PERSISTING_METHODS)[number]): Method => {
      return async (...args) => {
        const own = this.createRunner(scope);
        return (own.manager[method] as Method)(...args).finally(() => own.release());
      };
    };
    for (const method of [...PERSISTING_METHODS, 'transaction'] as const) {
      Object.assign(manager, { [method]: onOwnRunner(method) });
    }
    return manager;
  }

  /** Runs TypeORM's own `transaction()` on a runner and in a context of its own. */
  transact(scope: Scope, args: unknown[], outer?: JoinedRunner): Promise<unknown> {
    return runInScope(this.dataSource, scope, () => {
      const onJoin = this.transactionalHooks.take();
      const runner = this.createRunner(scope, { hasCallback: true, writer: outer?.writer, onJoin });
      if (outer) runner.data = outer.data;
      return nativeTransact(runner.manager, args).finally(() => runner.release());
    });
  }

  private joinIfInScope(createNative: CreateRunner): CreateRunner {
    return (mode) => {
      if (this.isMakingAppRunner) return createNative(mode);
      const mayLock = this.isForSelect && mode !== undefined;
      this.isForSelect = false;
      const onJoin = this.transactionalHooks.take();
      const scope = this.joining.scope();
      if (!scope) return this.guardOnlyConnection(createNative(mode));
      const runner = this.createRunner(scope, { onJoin });
      // The builder locks rows only if told of a transaction. Any other runner must not be told:
      // `save()` has to open its savepoint, so that its failure can be caught.
      return Object.assign(runner, { isTransactionActive: mayLock && scope.host.isAttempt });
    };
  }

  /**
   * A wrapper that the app adds later is handed joined runners too. It has already prepared the
   * attempt's connection, and would reset that with each one that is released.
   */
  private unwrapIfJoined(wrapper: CreateRunner): CreateRunner {
    if (this.dialect.shared) return wrapper;
    return (mode) => {
      const runner = wrapper.call(this.dataSource, mode);
      if (!this.isJoined(runner)) return runner;
      for (const method of CONNECTION_METHODS) Reflect.deleteProperty(runner, method);
      return runner;
    };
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

function nativeTransact(manager: EntityManager, args: unknown[]): Promise<unknown> {
  const { transaction } = Object.getPrototypeOf(manager) as { transaction: Method };
  return transaction.apply(manager, args);
}
