import { Readable } from 'node:stream';
import {
  QueryRunnerAlreadyReleasedError,
  type DataSource,
  type Driver,
  type QueryRunner,
  type ReplicationMode,
} from 'typeorm';
import type { IsolationLevel } from '../../idempotency.options.js';
import { continueInScope, currentScope } from '../context.js';
import { DeferredEvents, type EventSource } from './deferred-events.js';
import { InnerTransaction } from '../inner-transaction.js';
import type { Scope } from '../scope.js';
import { blameModule } from '../refused-statements.js';
import { RunnerStatement } from './runner-statement.js';
import { autoSave } from '../sqlite/shared-connection.js';

export interface JoinedRunner extends QueryRunner {
  /** Whose writes these are: the runner itself, or the one whose manager made it. */
  readonly writer: object;
  /** Where its next statement runs: its own innermost scope, or the caller's if that lies inside. */
  scope(): Scope | undefined;
}

export interface RunnerOptions {
  /** A callback bounds its transaction, so all that happens there is known to belong to it. */
  readonly hasCallback?: boolean;
  readonly writer?: object;
  /** Nobody releases it, so after the commit it must keep no connection between statements. */
  readonly releasesEachTime?: boolean;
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
  dataSource: DataSource,
  createAppRunner: () => QueryRunner,
  only: OnlyConnection,
): JoinedRunnerClass {
  const Native = dataSource.driver.createQueryRunner('master').constructor as new (
    driver: Driver,
    mode: ReplicationMode,
  ) => NativeRunner;

  return class extends Native {
    readonly writer: object;
    private readonly transactions: InnerTransaction[] = [];
    private events?: DeferredEvents;
    /** Holds its connection from the pool. A native runner could not take a second after release. */
    private pooled?: QueryRunner;

    constructor(
      private readonly createdIn: Scope,
      private readonly options: RunnerOptions,
    ) {
      super(dataSource.driver, 'master');
      this.writer = options.writer ?? this;
    }

    override async connect(): Promise<unknown> {
      const wanted = this.scope();
      if (wanted && !wanted.host.isAttempt) return wanted.host.connect();
      // It may begin the attempt's transaction, which must not happen beside a statement or the commit.
      const scope = await wanted?.takeTurn();
      try {
        return await (scope ? scope.host.connect() : (this.pooled ??= createAppRunner()).connect());
      } finally {
        scope?.turn.release();
      }
    }

    override async query(text: string, values?: unknown[], structured?: boolean): Promise<unknown> {
      if (this.isReleased) throw blameModule(new QueryRunnerAlreadyReleasedError());
      // Throws for a late statement, before any subscriber hears of it.
      this.scope();
      const transaction = this.transactions.at(-1);
      const runner = this as unknown as JoinedRunner;
      const statement = new RunnerStatement(runner, { text, values, structured }, !transaction);
      if (dataSource.subscribers.length === 0) return this.send(statement, transaction);
      return statement.withEvents(() => this.send(statement, transaction));
    }

    /** Reads all rows first: an open cursor would block each statement that its consumer makes. */
    override async stream(...args: Parameters<NativeRunner['stream']>): Promise<Readable> {
      if (!this.scope()?.host.isAttempt) return super.stream(...args);
      const [text, values, onEnd] = args;
      const rows = Readable.from((await this.query(text, values)) as unknown[]);
      return onEnd ? rows.on('end', onEnd) : rows;
    }

    override async startTransaction(isolation?: IsolationLevel): Promise<void> {
      const around = this.scope();
      if (!around) return super.startTransaction(isolation);
      if (!around.host.isAttempt) only.noteOutsideUse(() => this.isTransactionActive);
      const transaction = new InnerTransaction(
        around,
        this.options.hasCallback ? undefined : this.writer,
      );
      // Before the first await, so that the caller's later statements do not wait for its turn.
      continueInScope(dataSource, transaction.scope);
      if (!(await transaction.start(isolation))) return super.startTransaction(isolation);

      this.transactions.push(transaction);
      this.isTransactionActive = true;
      const { scope } = transaction;
      this.options.onJoin?.(this.options.hasCallback ? scope : (scope.parent ?? scope));
      if (dataSource.subscribers.length === 0) return;
      await this.broadcaster.broadcast('BeforeTransactionStart');
      await this.broadcaster.broadcast('AfterTransactionStart');
    }

    override async commitTransaction(): Promise<void> {
      const transaction = this.transactions.at(-1);
      if (!transaction) return super.commitTransaction();
      if (transaction.scope.host.isAttempt) {
        if (dataSource.subscribers.length > 0) {
          this.events ??= new DeferredEvents(this, () => this.disconnect());
        }
        await transaction.commit(currentScope(dataSource), this.events?.hook());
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
      return callers.host === own.host || callers.host.isAmbient ? callers.nearestOpen() : own;
    }

    private async send(statement: RunnerStatement, own?: InnerTransaction): Promise<unknown> {
      const wanted = this.scope();
      if (wanted?.host.isAttempt === false) only.assertConnectionExists();
      const read = wanted?.host.readOutside?.(wanted, statement);
      if (wanted && read) {
        this.options.onJoin?.(wanted);
        return read;
      }

      const scope = await wanted?.takeTurn();
      try {
        own?.assertNotUndone();
        if (!scope) return await this.sendOnPool(statement);
        this.options.onJoin?.(scope);
        return await scope.execute(statement);
      } finally {
        scope?.turn.release();
      }
    }

    private sendOnPool(statement: RunnerStatement): Promise<unknown> {
      const runner = this.pooled ?? createAppRunner();
      if (!this.options.releasesEachTime) return statement.sendOn((this.pooled = runner));
      return statement.sendOn(runner).finally(() => runner.release());
    }

    /** After-commit and rollback subscribers query outside the attempt. Other late queries stay bound to it. */
    private home(): Scope | undefined {
      const isSubscriber = this.events?.isBroadcasting && !currentScope(dataSource)?.host.isAttempt;
      return isSubscriber ? this.createdIn.outsideAttempt() : this.createdIn;
    }

    private closed(transaction: InnerTransaction): void {
      if (this.transactions.at(-1) === transaction) this.transactions.pop();
      this.isTransactionActive = this.transactions.length > 0;
    }

    private async disconnect(): Promise<void> {
      const { pooled } = this;
      this.pooled = undefined;
      // SQLite's runners stay usable, which would let a failed callback's straggler write on.
      if (this.options.hasCallback && this.createdIn.host.isAttempt) this.isReleased = true;
      await super.release();
      await (pooled ? pooled.release() : autoSave(dataSource, this.createdIn));
    }
  } as unknown as JoinedRunnerClass;
}
