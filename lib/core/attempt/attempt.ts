import { afterReadySockets } from '../dialects/after-ready-sockets.js';
import { refused } from '../dialects/refusal.js';
import { StatementError, type Changes } from '../dialects/session.js';
import { isPlainRead } from '../dialects/statement-text.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Run } from '../keys/claim-result.js';
import type { Lease } from '../leases/lease.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import { AttemptConnection, type ConnectionSources } from '../transaction/attempt-connection.js';
import { AttemptTransaction } from '../transaction/attempt-transaction.js';
import { isEmpty, NoConnectionError } from '../transaction/connection-pool.js';
import { currentAttemptScope, currentContext, runInScope } from '../transaction/context.js';
import type { OutdatedReads } from '../transaction/outdated-reads.js';
import {
  Scope,
  type Savepoint,
  type Statement,
  type TransactionOwner,
} from '../transaction/scope.js';
import { TrackedRequest } from '../transaction/tracked-request.js';
import { Deadline } from './deadline.js';
import type { SpentMark } from './spent-mark.js';

/**
 * ```
 * running ──► committing ──► committed
 *    │            ├────────► unknown
 *    ▼            ▼
 * rollback-only ──► rolled-back
 * ```
 */
export type AttemptState =
  'running' | 'rollback-only' | 'committing' | 'committed' | 'rolled-back' | 'unknown';

/** A delivery whose claim said to run. */
export interface AcceptedDelivery {
  readonly delivery: Delivery;
  readonly run: Run;
  readonly lease: Lease;
}

export interface AttemptOptions {
  /** Absent where the request came without a key. */
  readonly accepted?: AcceptedDelivery;
  /** For an event that cannot be delivered again: it waits for a connection however long that takes. */
  readonly waitsForRoom?: boolean;
}

export interface AttemptServices extends ConnectionSources {
  /** On SQLite, the scope of everything that runs outside an attempt. */
  readonly shared?: Scope;
  readonly notify: TransactionOwner['notify'];
}

const NO_CHANGES: Changes = { writes: [] };
const EVENTS: Partial<Record<AttemptState, 'afterCommit' | 'afterUnknown'>> = {
  committed: 'afterCommit',
  unknown: 'afterUnknown',
};
const FILTER_WAIT = 1000;

/** One run of a handler, and the one owner of the question whether its writes commit. */
export class Attempt implements TransactionOwner {
  readonly isAttempt = true;
  readonly root: Scope;
  readonly connection: AttemptConnection;
  readonly notify: TransactionOwner['notify'];
  readonly request: TrackedRequest;
  state: AttemptState = 'running';
  endedAt = Infinity;
  key?: SpentMark;
  handlerEntered = false;
  /** `execute` has stopped waiting for its steps. */
  isAborted = false;
  /** Present for as long as the handler runs, which may be longer than the attempt. */
  runningHandler?: Promise<void>;
  private readonly transaction: AttemptTransaction;
  private readonly deadline: Deadline;
  private hasCalledOut = false;
  private isCutShort = false;
  private rollbackReason?: string;
  private abort?: (error: Error) => void;
  private filterTimer?: NodeJS.Timeout;

  constructor(
    readonly operation: Operation,
    private readonly options: AttemptOptions,
    private readonly services: AttemptServices,
    enclosing?: Attempt,
  ) {
    this.notify = services.notify;
    this.connection = new AttemptConnection(services, this, enclosing?.connection);
    this.deadline = new Deadline(operation.timeout, () => this.onTimeout());
    this.root = new Scope(this, services.shared);
    this.root.open = true;
    const parent = currentContext()?.request;
    this.request = new TrackedRequest({
      handlerName: operation.name,
      parent: parent?.isOver ? undefined : parent,
      patience: services.pool.wait,
      isOver: () => this.endedAt < Infinity,
      onWriteElsewhere: () => void this.key?.spendAtOnce(),
    });
    this.transaction = new AttemptTransaction(this, this.connection, services.dialect);
    this.request.rootScope = this.root;
  }

  get accepted(): AcceptedDelivery | undefined {
    return this.options.accepted;
  }

  get isAmbient(): boolean {
    return this.operation.ambient;
  }

  get isUndone(): boolean {
    const { state } = this;
    return state !== 'running' && state !== 'committing' && state !== 'committed';
  }

  get hasCommitted(): boolean {
    return this.state === 'committed';
  }

  /** Stays true after a rollback. */
  get hasWritten(): boolean {
    return this.writeCount > 0;
  }

  get writeCount(): number {
    return this.transaction.writeCount;
  }

  get outdatedReads(): OutdatedReads {
    return this.transaction.outdatedReads;
  }

  get hasUncommittedWrites(): boolean {
    return this.hasWritten && this.state !== 'committed';
  }

  /** The level that its transaction has, or would have. */
  get level(): IsolationLevel {
    return this.transaction.isolation.level;
  }

  /** A 503 would make the retry of a handler that has acted act again, so that one waits. */
  get connectionWait(): number | undefined {
    return this.options.waitsForRoom || this.hasCalledOut || this.key?.isSpent
      ? Infinity
      : undefined;
  }

  /**
   * Runs `steps`, and then rolls back unless they have committed. It rejects with an
   * `IdempotencyError` if the attempt times out or gets no connection, without waiting for them.
   */
  async execute<T>(steps: () => Promise<T>): Promise<T> {
    if (this.operation.hasOwnTimeout) this.startTimeout();
    try {
      return await new Promise<T>((resolve, reject) => {
        this.abort = reject;
        steps().then(resolve, reject);
      });
    } finally {
      this.deadline.cancel();
      clearTimeout(this.filterTimer);
      if (this.state === 'committed') void this.connection.release();
      else await this.rollBack();
      this.outdatedReads.end();
      this.root.notifyParticipants(EVENTS[this.state] ?? 'afterRollback');
      const end = (): void => void (this.endedAt = performance.now());
      if (this.runningHandler) void this.runningHandler.then(end);
      else end();
    }
  }

  /** Runs `work` in the async context that joins the attempt. */
  run<T>(work: () => T): T {
    return runInScope(this.services.dialect.dataSource, this.root, work);
  }

  /** As `run`, but a caller in an inner transaction stays there: the root would wait for its turn. */
  resume<T>(work: () => T): T {
    const scope = currentAttemptScope(this.services.dialect.dataSource);
    return scope?.owner === this ? work() : this.run(work);
  }

  /** Waits for open inner transactions, and commits with `changes` and the participants' writes. */
  async commit(changes: () => Changes = () => NO_CHANGES): Promise<void> {
    const { root } = this;
    clearTimeout(this.filterTimer);
    this.startTimeout();
    if (this.request.mustWait) await this.request.waitForOthers();
    if (!root.turn.tryAcquire()) await root.turn.acquire();
    try {
      for (const participant of root.participants) {
        if (!participant.beforeCommit) continue;
        root.turn.release();
        try {
          await this.run(() => participant.beforeCommit?.());
        } finally {
          await root.turn.acquire();
        }
      }
      this.assertCommittable();
      const { writes, record } = changes();
      const added = root.participants.flatMap((participant) => participant.writes?.() ?? []);
      await this.sendCommit({ writes: [...writes, ...added], record });
    } catch (error) {
      this.markRollbackOnly('Its commit failed.');
      throw error;
    } finally {
      root.turn.release();
    }
  }

  /** Frees the connection. From this call on, a late statement is refused. */
  rollBack(): Promise<void> {
    if (this.state === 'committing') {
      this.connection.sever();
      this.state = 'unknown';
    }
    if (this.state === 'running' || this.state === 'rollback-only') this.state = 'rolled-back';
    return this.connection.release();
  }

  /**
   * For writes that are kept or not by an exception filter's answer. If the attempt has the only
   * connection, a filter that stays silent is waiting for it, and would do so until the timeout.
   */
  rollBackIfFilterWaits(): void {
    if (this.services.dialect.poolSize > 1 || !this.connection.isWanted) return;
    this.filterTimer = setTimeout(() => void this.rollBack(), FILTER_WAIT).unref();
  }

  markRollbackOnly(reason: string): void {
    if (this.state !== 'running') return;
    this.state = 'rollback-only';
    this.rollbackReason = reason;
  }

  markHandlerEntry(): void {
    this.handlerEntered = true;
  }

  /** Before its first write, a rollback erases no trace of the call, so the app's own checks still hold. */
  noteOutgoingCall(): Promise<Error | undefined> | undefined {
    this.hasCalledOut = true;
    const isTraceKept = this.isAmbient && !this.hasWritten && !this.isCutShort;
    if (this.operation.ledger?.external || isTraceKept) return undefined;
    return this.key?.spendOnCall();
  }

  /** It fails through no fault of its handler, which can no longer write that it has called out. */
  cutShort(): void {
    if (this.isCutShort) return;
    this.isCutShort = true;
    if (this.hasCalledOut && !this.operation.ledger?.external) void this.key?.spendAtOnce();
  }

  /** By default, the timeout counts from the first write. */
  startTimeout(): void {
    if (this.state === 'running') this.deadline.start();
  }

  /** In a process that was blocked, other code can run before the timer has had its turn. */
  checkTimeout(): void {
    if (this.deadline.hasPassed) this.onTimeout();
  }

  assertUsable(): void {
    if (!this.isUndone) return;
    throw refused(
      `This statement belongs to an attempt of "${this.operation.name}" whose writes are undone, ` +
        `so it was not sent. ${this.rollbackReason ?? 'Await it in the handler, or move it to outside().'}`,
    );
  }

  /** For a call to another system, which would go unrecorded if the attempt could no longer commit. */
  assertMayCall(): void {
    this.checkTimeout();
    const lease = this.accepted?.lease;
    if (lease?.isLost || lease?.hasLapsed) this.markRollbackOnly('Its lease has expired.');
    this.assertUsable();
  }

  onBorrowError(error: unknown): unknown {
    if (!(error instanceof NoConnectionError)) return error;
    this.fail(error);
    return refused(`The attempt of "${this.operation.name}" got no connection in time.`);
  }

  connect(): Promise<unknown> {
    this.startTimeout();
    return this.transaction.connect();
  }

  readOutside(scope: Scope, statement: Statement): Promise<unknown> | undefined {
    const { shared, dialect } = this.services;
    const mayStayOutside =
      scope === this.root && !this.connection.isWanted && !this.transaction.isolation.coversReads;
    const driver = dialect.dataSource.options.type;
    if (!mayStayOutside || !statement.isBuilt || !isPlainRead(statement.text, driver)) return;
    this.connection.assertAnotherExists();
    return shared ? shared.send(statement) : this.connection.read((on) => statement.sendOn(on));
  }

  sendStatement(statement: Statement, depth: number): Promise<unknown> {
    this.startTimeout();
    return this.transaction.execute(statement, depth);
  }

  savepoint(depth: number, isolation?: IsolationLevel): Promise<Savepoint> {
    this.startTimeout();
    return this.transaction.savepoint(depth, isolation);
  }

  private async sendCommit(changes: Changes): Promise<void> {
    if (this.connection.isWanted || !isEmpty(changes)) {
      const session = await this.connection.forCommit();
      this.assertCommittable();
      this.state = 'committing';
      try {
        await session.commit(changes);
      } catch (error) {
        const isUnknown = error instanceof StatementError && error.kind === 'unknown';
        if (this.state === 'committing') this.state = isUnknown ? 'unknown' : 'rollback-only';
        throw error;
      }
    }
    // A timeout has answered meanwhile.
    if (this.isUndone) return;
    this.state = 'committed';
    this.root.open = false;
    await afterReadySockets();
  }

  private assertCommittable(): void {
    this.checkTimeout();
    if (this.state === 'running') return;
    throw new StatementError(new Error(this.rollbackReason ?? 'It had been rolled back.'));
  }

  private onTimeout(): void {
    const { hasOwnTimeout, timeout } = this.operation;
    if (!hasOwnTimeout && this.connection.isWaiting) return this.deadline.restart();
    const detail = `The attempt took longer than ${timeout} ms, and was rolled back.`;
    this.fail(new IdempotencyError('idempotency_timeout', detail));
  }

  private fail(error: Error): void {
    this.markRollbackOnly(
      'The attempt has ended. Await it in the handler, or move it to outside().',
    );
    this.cutShort();
    this.isAborted = true;
    this.abort?.(error);
  }
}
