import type { Readable } from 'node:stream';
import {
  QueryRunnerAlreadyReleasedError,
  type Driver,
  type QueryRunner,
  type ReplicationMode,
} from 'typeorm';
import type { Dialect } from '../../dialects/dialect.js';
import { createOwnRunner } from '../../dialects/typeorm/runners.js';
import type { IsolationLevel } from '../../idempotency.options.js';
import { continueInScope, currentScope } from '../context.js';
import { DeferredEvents, type EventSource } from './deferred-events.js';
import { InnerTransaction } from '../inner-transaction.js';
import type { Scope, Statement } from '../scope.js';
import { markAsRefused } from '../../dialects/refusal.js';
import { RunnerState } from '../settings/runner-state.js';
import { DriverWrapper, type Substitute } from './driver-wrapper.js';
import type { Overrides } from './overrides.js';
import { RunnerConnection } from './runner-connection.js';
import { mute, RunnerStatement } from './runner-statement.js';
import { StreamedStatement } from './streamed-statement.js';
import { autoSave } from '../sqlite/shared-connection.js';

const START = 'START TRANSACTION';

export interface JoinedRunner extends QueryRunner {
  /** Whose writes and settings these are. It is shared with the runners that its manager makes. */
  readonly writer: RunnerState;
  /** Where its next statement runs: its own innermost scope, or the caller's if that lies inside. */
  scope(): Scope | undefined;
  /** It has been through the app's `createQueryRunner`, so a wrapper on the driver applies too. */
  noteWrappers(isWrapped: boolean): void;
  /** As `hasCallback`, for its next transaction alone. */
  expectCallback(): void;
}

export interface RunnerOptions {
  /** A callback bounds its transaction, so all that happens there is known to belong to it. */
  readonly hasCallback?: boolean;
  readonly writer?: RunnerState;
  /** Hands each statement that is not a read on the pool to a runner with the app's wrappers. */
  readonly forward?: (statement: Statement) => Promise<unknown>;
  readonly onRelease?: () => unknown;
  /** Told of the scope that the runner's caller turns out to work in. */
  readonly onJoin?: (scope: Scope) => void;
}

/** For work that does not join the caller's attempt, where there is one connection for both. */
export interface OnlyConnection {
  /** Throws if the attempt has it. */
  assertConnectionExists(): void;
  /** The same, and the attempt cannot have it for as long as `isUsing` says so. */
  noteOutsideUse(isUsing: () => boolean): void;
}

export type JoinedRunnerClass = new (createdIn: Scope, options: RunnerOptions) => JoinedRunner;

/** TypeORM's interface, with the members that its own classes write to and overload. */
interface NativeRunner extends EventSource {
  connect(): Promise<unknown>;
  release(): Promise<void>;
  query(text: string, values?: unknown[], structured?: boolean): Promise<unknown>;
  stream(text: string, values?: unknown[], onEnd?: Listener, onError?: Listener): Promise<Readable>;
  startTransaction(isolation?: IsolationLevel): Promise<void>;
  commitTransaction(): Promise<void>;
  rollbackTransaction(): Promise<void>;
}

type Listener = () => void;

/**
 * Derives, from the driver's own runner, one that sends its statements to a scope and turns its
 * transactions into savepoints. Once the attempt has committed, it is an ordinary runner again.
 */
export function joinedRunnerClass(
  { dataSource, shared }: Dialect,
  createAppRunner: () => QueryRunner,
  only: OnlyConnection,
  overrides: Overrides,
): JoinedRunnerClass {
  const Native = createOwnRunner(dataSource).constructor as new (
    driver: Driver,
    mode: ReplicationMode,
  ) => NativeRunner;
  const driverWrapper = new DriverWrapper(
    dataSource.driver,
    Native.prototype as NativeRunner,
    overrides,
  );

  return class extends Native {
    readonly writer: RunnerState;
    private readonly transactions: InnerTransaction[] = [];
    private events?: DeferredEvents;
    private lazyConnection?: RunnerConnection;
    private hasDriverWrapper = false;
    private substitute?: Substitute;
    private expectsCallback = false;
    private starting = 0;

    constructor(
      private readonly createdIn: Scope,
      private readonly options: RunnerOptions,
    ) {
      super(dataSource.driver, 'master');
      this.writer = options.writer ?? new RunnerState();
    }

    noteWrappers(isWrapped: boolean): void {
      this.hasDriverWrapper = driverWrapper.exists;
      this.writer.isWrapped = isWrapped || this.hasDriverWrapper;
    }

    expectCallback(): void {
      this.expectsCallback = true;
    }

    override async connect(): Promise<unknown> {
      const wanted = this.scope();
      if (wanted && !wanted.owner.isAttempt) return wanted.owner.connect();
      const connection = await this.behind.expose();
      if (!this.hasDriverWrapper) return connection;
      return driverWrapper.run((this.substitute ??= { connection }), () => super.connect());
    }

    override async query(text: string, values?: unknown[], structured?: boolean): Promise<unknown> {
      if (this.isReleased) throw markAsRefused(new QueryRunnerAlreadyReleasedError());
      // Throws for a late statement, before any subscriber hears of it.
      this.scope();
      const transaction = this.transactions.at(-1);
      if (this.writer.isWrapped) await this.connectForWrappers();
      if (this.starting > 0 && text === START) return [];
      const runner = this as unknown as JoinedRunner;
      const statement = new RunnerStatement(runner, { text, values, structured }, !transaction);
      if (dataSource.subscribers.length === 0) return this.send(statement, transaction);
      return statement.withEvents(() => this.send(statement, transaction));
    }

    override async stream(...args: Parameters<NativeRunner['stream']>): Promise<Readable> {
      if (shared && !this.scope()?.owner.isAttempt) return super.stream(...args);
      if (this.writer.isWrapped) await this.connectForWrappers();
      const [text, values, onEnd, onError] = args;
      // Only a select builder passes listeners.
      const statement = new StreamedStatement(text, values, onEnd !== undefined, this.writer);
      const { rows } = statement;
      if (onEnd) rows.on('end', onEnd);
      if (onError) rows.on('error', onError);
      this.send(statement, this.transactions.at(-1)).catch((error: Error) => rows.destroy(error));
      return rows;
    }

    override async startTransaction(isolation?: IsolationLevel): Promise<void> {
      const around = this.scope();
      if (!around) return super.startTransaction(isolation);
      if (!around.owner.isAttempt) only.noteOutsideUse(() => this.isTransactionActive);
      const hasCallback = this.options.hasCallback ?? this.expectsCallback;
      this.expectsCallback = false;
      const transaction = new InnerTransaction(around, hasCallback ? undefined : this.writer);
      // Before the first await, so that the caller's later statements do not wait for its turn.
      continueInScope(dataSource, transaction.scope);
      if (this.writer.isWrapped) await this.startForWrappers();
      if (!(await transaction.start(isolation))) return super.startTransaction(isolation);

      this.transactions.push(transaction);
      this.writer.enter(transaction);
      this.isTransactionActive = true;
      const { scope } = transaction;
      this.options.onJoin?.(hasCallback ? scope : (scope.parent ?? scope));
      if (dataSource.subscribers.length === 0) return;
      await this.broadcaster.broadcast('BeforeTransactionStart');
      await this.broadcaster.broadcast('AfterTransactionStart');
    }

    override async commitTransaction(): Promise<void> {
      const transaction = this.transactions.at(-1);
      if (!transaction) return super.commitTransaction();
      if (transaction.scope.owner.isAttempt) {
        if (dataSource.subscribers.length > 0) {
          this.events ??= new DeferredEvents(this, () => this.disconnect());
        }
        await transaction.commit(currentScope(dataSource), this.events?.hook(this.writer.settings));
        return this.closed(transaction);
      }
      await this.broadcaster.broadcast('BeforeTransactionCommit');
      await transaction.commit(currentScope(dataSource));
      this.closed(transaction);
      await autoSave(dataSource, this.createdIn);
      await this.broadcaster.broadcast('AfterTransactionCommit');
    }

    override async rollbackTransaction(): Promise<void> {
      const transaction = this.transactions.at(-1);
      if (!transaction) return super.rollbackTransaction();
      try {
        await this.broadcaster.broadcast('BeforeTransactionRollback');
      } finally {
        await transaction
          .rollBack(currentScope(dataSource))
          .finally(() => this.closed(transaction));
      }
      await this.broadcaster.broadcast('AfterTransactionRollback');
    }

    override async release(): Promise<void> {
      // An abandoned savepoint would hold its turn, and so the attempt, until the timeout.
      while (this.transactions.length > 0) await this.rollbackTransaction();
      await (this.events ? this.events.release() : this.disconnect());
    }

    /** TypeORM's own commits every level with one COMMIT, which a savepoint cannot do. */
    async [Symbol.asyncDispose](): Promise<void> {
      try {
        while (this.isTransactionActive) await this.commitTransaction();
      } finally {
        await this.release();
      }
    }

    scope(): Scope | undefined {
      const own = (this.transactions.at(-1)?.scope ?? this.home())?.nearestOpen();
      const callers = currentScope(dataSource);
      if (!own || !callers?.isWithin(own)) return own;
      return callers.owner === own.owner || callers.owner.isAmbient ? callers.nearestOpen() : own;
    }

    async send(statement: Statement, own?: InnerTransaction): Promise<unknown> {
      const wanted = this.scope();
      if (wanted?.owner.isAttempt === false) only.assertConnectionExists();
      const read = wanted?.owner.readOutside?.(wanted, statement);
      if (wanted && read) {
        this.options.onJoin?.(wanted);
        return read;
      }
      if (this.options.forward) return this.options.forward(statement);

      const scope = await wanted?.takeTurn();
      try {
        own?.assertNotUndone();
        if (!scope) return await this.behind.usePool((on) => statement.sendOn(on));
        this.options.onJoin?.(scope);
        return await scope.execute(statement);
      } finally {
        scope?.turn.release();
      }
    }

    /** Once the wrappers have run for this runner, they must not run for the one behind it. */
    private get behind(): RunnerConnection {
      return (this.lazyConnection ??= new RunnerConnection(dataSource, this, () =>
        this.writer.isWrapped ? mute(createOwnRunner(dataSource)) : createAppRunner(),
      ));
    }

    /** TypeORM's own runner connects before each statement, and a wrapper relies on that. */
    private async connectForWrappers(): Promise<void> {
      if (this.hasDriverWrapper || Object.hasOwn(this, 'connect')) await this.connect();
    }

    /** Its own sends this through `query`, so what a wrapper sets there outlives a rollback. */
    private async startForWrappers(): Promise<void> {
      this.isTransactionActive = true;
      this.starting++;
      try {
        await this.query(START);
      } finally {
        this.starting--;
        this.isTransactionActive = this.transactions.length > 0;
      }
    }

    /** After-commit and rollback subscribers query outside the attempt. Other late queries stay bound to it. */
    private home(): Scope | undefined {
      const isSubscriber =
        this.events?.isBroadcasting && !currentScope(dataSource)?.owner.isAttempt;
      return isSubscriber ? this.createdIn.outsideAttempt() : this.createdIn;
    }

    private closed(transaction: InnerTransaction): void {
      if (this.transactions.at(-1) === transaction) this.transactions.pop();
      this.isTransactionActive = this.transactions.length > 0;
    }

    private async disconnect(): Promise<void> {
      await this.options.onRelease?.();
      await super.release();
      // SQLite's runners stay usable, which would let a failed callback's straggler write on.
      if (this.options.hasCallback && this.createdIn.owner.isAttempt) this.isReleased = true;
      await this.lazyConnection?.release();
      await autoSave(dataSource, this.createdIn);
    }
  } as unknown as JoinedRunnerClass;
}
