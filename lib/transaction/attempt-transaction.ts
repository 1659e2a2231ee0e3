import type { Dialect } from '../database/dialect.js';
import { StatementError } from '../database/session.js';
import type { Sql } from '../database/sql.js';
import { isPlainRead } from '../database/statement-text.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import type { AttemptConnection } from './attempt-connection.js';
import { currentAttemptScope, runInScope } from './context.js';
import type { Isolation } from './isolation.js';
import { LazyTransaction } from './lazy-transaction.js';
import { refused } from './refused-statements.js';
import {
  Scope,
  type Host,
  type Savepoint,
  type SavepointRequest,
  type Statement,
} from './scope.js';

const FILTER_WAIT = 1000;

export interface Surroundings {
  readonly dialect: Dialect;
  readonly isolation: Isolation;
  /** On SQLite, the scope of everything that runs outside an attempt. */
  readonly shared?: Scope;
  readonly notify: Host['notify'];
}

/** What a handler's work joins, from the handler's start until it commits or is undone. */
export class AttemptTransaction implements Host {
  readonly isAttempt = true;
  readonly root: Scope;
  readonly notify: Host['notify'];
  handlerEntered = false;
  hasRefused = false;
  private undoing?: Promise<void>;
  private doomedBy?: string;
  private filterTimer?: NodeJS.Timeout;
  private readonly lazy: LazyTransaction;

  constructor(
    readonly operation: Operation,
    /** Absent where the request came without a key. */
    readonly delivery: Delivery | undefined,
    readonly connection: AttemptConnection,
    private readonly around: Surroundings,
  ) {
    this.notify = around.notify;
    this.lazy = new LazyTransaction(this, connection, around.dialect, around.isolation);
    this.root = new Scope(this, around.shared);
    this.root.open = true;
  }

  get isAmbient(): boolean {
    return this.operation.ambient;
  }

  get isUndone(): boolean {
    return this.undoing !== undefined || this.doomedBy !== undefined;
  }

  /** That of its transaction, once it has begun. */
  get level(): IsolationLevel | undefined {
    return this.lazy.level;
  }

  run<T>(work: () => T): T {
    return runInScope(this.around.dialect.dataSource, this.root, work);
  }

  /** As `run`, but a caller in an inner transaction stays there: the root would wait for its turn. */
  resume<T>(work: () => T): T {
    const scope = currentAttemptScope(this.around.dialect.dataSource);
    return scope?.host === this ? work() : this.run(work);
  }

  markHandlerEntry(): void {
    this.handlerEntered = true;
  }

  assertUsable(): void {
    if (!this.isUndone) return;
    throw refused(
      `This statement belongs to an attempt of "${this.operation.name}" whose writes are undone, ` +
        `so it was not sent. ${this.doomedBy ?? 'Await it in the handler, or move it to outside().'}`,
    );
  }

  doom(reason: string): void {
    this.doomedBy ??= reason;
  }

  connect(): Promise<unknown> {
    return this.lazy.connect();
  }

  readOutside(scope: Scope, statement: Statement): Promise<unknown> | undefined {
    const { shared, isolation, dialect } = this.around;
    const driver = dialect.dataSource.options.type;
    const mayStayOutside =
      scope === this.root && !this.connection.isWanted && !isolation.coversReads;
    if (!mayStayOutside || !statement.isBuilt || !isPlainRead(statement.text, driver)) return;
    this.connection.assertAnotherExists();
    return shared ? shared.send(statement) : this.connection.read((on) => statement.sendOn(on));
  }

  execute(statement: Statement, depth: number): Promise<unknown> {
    return this.lazy.execute(statement, depth);
  }

  savepoint(depth: number, request: SavepointRequest): Promise<Savepoint> {
    return this.lazy.savepoint(depth, request);
  }

  /** Waits for open inner transactions, then calls `commit` with the hooks' writes. */
  async finish(commit: (writes: Sql[]) => Promise<void>): Promise<void> {
    const { root } = this;
    clearTimeout(this.filterTimer);
    if (!root.turn.tryAcquire()) await root.turn.acquire();
    try {
      for (const hook of root.hooks) {
        if (!hook.beforeCommit) continue;
        root.turn.release();
        try {
          await this.run(() => hook.beforeCommit?.());
        } finally {
          await root.turn.acquire();
        }
      }
      if (this.doomedBy) throw new StatementError(new Error(this.doomedBy));
      this.assertUsable();
      await commit(root.hooks.flatMap((hook) => hook.writes?.() ?? []));
      root.open = false;
    } catch (error) {
      this.doom('Its commit failed.');
      throw error;
    } finally {
      root.turn.release();
    }
  }

  /** Rolls back and frees the connection. From this call on, a late statement is refused. */
  undo(): Promise<void> {
    return (this.undoing ??= this.connection.release());
  }

  /**
   * For writes that are kept or not by an exception filter's answer. If the attempt has the only
   * connection, a filter that stays silent is waiting for it, and would do so until the timeout.
   */
  undoIfFilterWaits(): void {
    if (this.around.dialect.poolSize > 1 || !this.connection.isWanted) return;
    this.filterTimer = setTimeout(() => void this.undo(), FILTER_WAIT).unref();
  }
}
