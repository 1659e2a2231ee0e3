import type { Dialect } from '../database/dialect.js';
import { StatementError, type Session, type Shortfall } from '../database/session.js';
import {
  findTransactionEnd,
  isPlainRead,
  isSelect,
  outlivesRollback,
} from '../database/statement-text.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import type { AttemptConnection } from './attempt-connection.js';
import { currentAttemptScope, runInScope } from './context.js';
import type { Isolation } from './isolation.js';
import { blameModule, refused } from './refused-statements.js';
import {
  plainSavepoint,
  Scope,
  type Host,
  type Savepoint,
  type SavepointRequest,
  type Statement,
} from './scope.js';

/** Releasing a savepoint of ours around one of these would take the app's own with it. */
const SAVEPOINT_COMMAND = /^\s*(?:SAVEPOINT|RELEASE|ROLLBACK)\b/i;
/** Only the end of a savepoint makes the transaction writable again, for the record. */
const READ_ONLY = /^\s*SET\b.*\bREAD[\s_]+ONLY\b/is;

/** An inner transaction, or a bare statement, that nothing came before. A `ROLLBACK` undoes it. */
interface FirstUnit {
  level?: IsolationLevel;
  savepoint?: Savepoint;
}

export interface Surroundings {
  readonly dialect: Dialect;
  readonly isolation: Isolation;
  /** On SQLite, the scope of everything that runs outside an attempt. */
  readonly shared?: Scope;
  readonly notify: Host['notify'];
}

/** The transaction that a handler's work joins. It begins with the first statement that needs it. */
export class AttemptTransaction implements Host {
  readonly isAttempt = true;
  readonly root: Scope;
  readonly notify: Host['notify'];
  handlerEntered = false;
  hasRefused = false;
  private undoing?: Promise<void>;
  private doomedBy?: string;
  private level?: IsolationLevel;
  /** Whether a rollback would take anything back. */
  private hasWork = false;
  private first?: FirstUnit;
  /** A first unit that only read has left its snapshot behind. */
  private hasOldSnapshot = false;
  /** The database has ended the transaction. The first unit's rollback begins it again. */
  private isLost = false;

  constructor(
    readonly operation: Operation,
    /** Absent where the request came without a key. */
    readonly delivery: Delivery | undefined,
    readonly connection: AttemptConnection,
    private readonly around: Surroundings,
  ) {
    this.notify = around.notify;
    this.root = new Scope(this, around.shared);
    this.root.open = true;
  }

  get isAmbient(): boolean {
    return this.operation.ambient;
  }

  get isUndone(): boolean {
    return this.undoing !== undefined || this.doomedBy !== undefined;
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

  async connect(): Promise<unknown> {
    const connection = await (await this.open()).expose();
    // What is sent on the driver's connection cannot be seen, so any use of it counts as a write.
    return new Proxy(connection, {
      get: (target, property) => {
        if (property !== 'then') this.hasWork = true;
        return Reflect.get(target, property) as unknown;
      },
    });
  }

  readOutside(scope: Scope, statement: Statement): Promise<unknown> | undefined {
    const { shared, isolation } = this.around;
    const mayStayOutside =
      scope === this.root && !this.connection.isWanted && !isolation.coversReads;
    if (!mayStayOutside || !statement.isBuilt || !isPlainRead(statement.text, this.driver)) return;
    this.connection.assertAnotherExists();
    return shared ? shared.send(statement) : this.connection.read((on) => statement.sendOn(on));
  }

  async execute(statement: Statement, depth: number): Promise<unknown> {
    const { text, isBare } = statement;
    const { abortsOnError } = this.around.dialect;
    this.assertStaysInside(text);
    // Without an attempt it would have run by itself, and its failure would have cost nothing else.
    const standsAlone = isBare && (abortsOnError ?? this.isEmpty) && !SAVEPOINT_COMMAND.test(text);
    if (!standsAlone) return this.send(statement);

    const isFirst = this.isEmpty;
    const savepoint = await this.mark(depth + 1, this.around.isolation.forBareStatement);
    let result: unknown;
    try {
      result = await this.send(statement);
    } catch (error) {
      // The attempt's own locks caused it, so the app is not expecting it. What is around it fails too.
      if (!isFirst && this.around.dialect.isConflict?.(error)) throw error;
      const undone = abortsOnError || this.isLost ? savepoint.rollBack() : savepoint.release();
      await undone.catch(() => this.doom('A statement that failed could not be undone.'));
      throw error;
    }
    await savepoint.release();
    return result;
  }

  savepoint(depth: number, request: SavepointRequest): Promise<Savepoint> {
    const { isolation } = this.around;
    this.assertUsable();
    isolation.check(request.isolation, this.isEmpty ? undefined : this.level);
    if (!isolation.varies) return this.mark(depth, isolation.level);
    return this.mark(
      depth,
      request.isolation ?? (request.hasCallback ? isolation.level : undefined),
    );
  }

  /** Waits for open inner transactions, then calls `commit`. */
  async finish(commit: () => Promise<void>): Promise<void> {
    const { root } = this;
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
      await commit();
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

  private get driver(): string {
    return this.around.dialect.dataSource.options.type;
  }

  private get isEmpty(): boolean {
    return !this.hasWork && !this.first;
  }

  /** A point to roll back to. Without a `level`, a first unit takes that of its first statement. */
  private async mark(depth: number, level: IsolationLevel | undefined): Promise<Savepoint> {
    if (!this.isEmpty) return this.realSavepoint(depth);
    const first: FirstUnit = (this.first = { level });
    return {
      release: async () => {
        this.assertIntact();
        if (first.savepoint) await first.savepoint.release();
        else await this.connection.session?.assertCommittable?.();
        this.first = undefined;
        this.hasOldSnapshot = this.shortfall() === 'stale';
      },
      rollBack: async () => {
        this.assertUsable();
        const { session } = this.connection;
        if (session && this.level) await this.connection.track(session.restart(this.level));
        this.first = undefined;
        this.hasWork = this.isLost = false;
      },
    };
  }

  private async realSavepoint(depth: number): Promise<Savepoint> {
    const savepoint = await plainSavepoint(depth, async (command) => {
      const session = await this.open();
      await this.connection.track(session.control(command));
    });
    // The database has undone it already, with everything else.
    return {
      ...savepoint,
      rollBack: async () => void (this.isLost || (await savepoint.rollBack())),
    };
  }

  private async open(text = 'SELECT'): Promise<Session> {
    this.assertIntact();
    const level = this.levelFor(text);
    if (!this.connection.isWanted) {
      this.level = level;
      this.hasOldSnapshot = false;
    }
    const session = this.connection.session ?? (await this.connection.open(level));
    if (level !== this.level || (this.hasOldSnapshot && !this.hasWork)) {
      this.hasOldSnapshot = false;
      await this.connection.track(session.restart((this.level = level)));
    }
    this.assertIntact();
    return session;
  }

  private levelFor(text: string): IsolationLevel {
    const { level, forBareStatement } = this.around.isolation;
    if (this.hasWork && this.level) return this.level;
    if (!this.first) return forBareStatement;
    // `save()` starts its transaction as the app does by hand, but begins it with a write.
    return (this.first.level ??= isSelect(text) ? level : forBareStatement);
  }

  private async send(statement: Statement): Promise<unknown> {
    const { text } = statement;
    const { first, around } = this;
    const session = await this.open(text);
    if (first && READ_ONLY.test(text)) first.savepoint ??= await this.realSavepoint(0);
    this.hasWork ||= around.isolation.coversReads || !outlivesRollback(text, this.driver);

    const sent = session.execute(statement, this.shortfall()).catch(async (error: unknown) => {
      // The rollback may have stopped it.
      if (this.isUndone) throw blameModule(error);
      if (await session.survived().catch(() => false)) throw error;
      this.isLost = true;
      if (!first)
        this.doom('The database ended its transaction after an error, such as a deadlock.');
      throw error;
    });
    return this.connection.track(sent);
  }

  private shortfall(): Shortfall | undefined {
    const { varies, level } = this.around.isolation;
    if (!varies || (this.first && this.first.level === level)) return undefined;
    return this.level === level ? 'stale' : 'weaker';
  }

  private assertIntact(): void {
    this.assertUsable();
    if (!this.isLost) return;
    throw refused(
      `The database ended this transaction after an error, such as a deadlock, so the statement ` +
        `was not sent. Let that error end the transaction, and then start it again.`,
    );
  }

  private assertStaysInside(text: string): void {
    const command = findTransactionEnd(text, this.driver, this.around.dialect.implicitCommit);
    if (!command) return;
    throw refused(
      `${command} would end the transaction of "${this.operation.name}" before ` +
        `its record is written, so it was not sent. Use transaction() for an inner transaction, ` +
        `or outside() for a statement that commits by itself.`,
    );
  }
}
