import type { Dialect } from '../database/dialect.js';
import type { Session, Shortfall } from '../database/session.js';
import { findTransactionEnd, isSelect, outlivesRollback } from '../database/statement-text.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Operation } from '../operation/operation.js';
import type { AttemptConnection } from './attempt-connection.js';
import type { Isolation } from './isolation.js';
import { blameModule, refused } from './refused-statements.js';
import {
  plainSavepoint,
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

type Attempt = Pick<Host, 'isUndone' | 'assertUsable' | 'doom'> & { readonly operation: Operation };

/**
 * The database transaction behind an attempt. It begins with the first statement that needs it, and
 * begins again if what came first is undone.
 */
export class LazyTransaction {
  /** That of the open transaction. */
  level?: IsolationLevel;
  /** Whether a rollback would take anything back. */
  private hasWork = false;
  private first?: FirstUnit;
  /** A first unit that only read has left its snapshot behind. */
  private hasOldSnapshot = false;
  /** The database has ended the transaction. The first unit's rollback begins it again. */
  private isLost = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly connection: AttemptConnection,
    private readonly dialect: Dialect,
    private readonly isolation: Isolation,
  ) {}

  async connect(): Promise<unknown> {
    const session = await this.open();
    this.assertIntact();
    const connection = await this.connection.track(session.expose());
    // What is sent on the driver's connection cannot be seen, so any use of it counts as a write.
    return new Proxy(connection, {
      get: (target, property) => {
        if (property !== 'then') this.hasWork = true;
        return Reflect.get(target, property) as unknown;
      },
    });
  }

  async execute(statement: Statement, depth: number): Promise<unknown> {
    const { text, isBare } = statement;
    const { abortsOnError } = this.dialect;
    this.assertStaysInside(text);
    // Without an attempt it would have run by itself, and its failure would have cost nothing else.
    const standsAlone = isBare && (abortsOnError ?? this.isEmpty) && !SAVEPOINT_COMMAND.test(text);
    if (!standsAlone) return this.send(statement);

    const isFirst = this.isEmpty;
    const savepoint = await this.mark(depth + 1, this.isolation.forBareStatement);
    let result: unknown;
    try {
      result = await this.send(statement);
    } catch (error) {
      // The attempt's own locks caused it, so the app is not expecting it. What is around it fails too.
      if (!isFirst && this.dialect.isConflict?.(error)) throw error;
      const undone = abortsOnError || this.isLost ? savepoint.rollBack() : savepoint.release();
      await undone.catch(() => this.attempt.doom('A statement that failed could not be undone.'));
      throw error;
    }
    await savepoint.release();
    return result;
  }

  savepoint(depth: number, request: SavepointRequest): Promise<Savepoint> {
    const { isolation } = this;
    this.attempt.assertUsable();
    isolation.check(request.isolation, this.isEmpty ? undefined : this.level);
    if (!isolation.varies) return this.mark(depth, isolation.level);
    return this.mark(
      depth,
      request.isolation ?? (request.hasCallback ? isolation.level : undefined),
    );
  }

  private get driver(): string {
    return this.dialect.dataSource.options.type;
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
        this.attempt.assertUsable();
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
      this.assertIntact();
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
      this.assertIntact();
      await this.connection.track(session.restart((this.level = level)));
    }
    return session;
  }

  private levelFor(text: string): IsolationLevel {
    const { level, forBareStatement } = this.isolation;
    if (this.hasWork && this.level) return this.level;
    if (!this.first) return forBareStatement;
    // `save()` starts its transaction as the app does by hand, but begins it with a write.
    return (this.first.level ??= isSelect(text) ? level : forBareStatement);
  }

  private async send(statement: Statement): Promise<unknown> {
    const { text } = statement;
    const { first, isolation } = this;
    const session = await this.open(text);
    if (first && READ_ONLY.test(text)) first.savepoint ??= await this.realSavepoint(0);
    this.hasWork ||= isolation.coversReads || !outlivesRollback(text, this.driver);

    // With no await between this and the send, or a rollback could come first.
    this.assertIntact();
    const sent = session.execute(statement, this.shortfall()).catch(async (error: unknown) => {
      // The rollback may have stopped it.
      if (this.attempt.isUndone) throw blameModule(error);
      if (await session.survived().catch(() => false)) throw error;
      this.isLost = true;
      if (!first)
        this.attempt.doom('The database ended its transaction after an error, such as a deadlock.');
      throw error;
    });
    return this.connection.track(sent);
  }

  private shortfall(): Shortfall | undefined {
    const { varies, level } = this.isolation;
    if (!varies || (this.first && this.first.level === level)) return undefined;
    return this.level === level ? 'stale' : 'weaker';
  }

  private assertIntact(): void {
    this.attempt.assertUsable();
    if (!this.isLost) return;
    throw refused(
      `The database ended this transaction after an error, such as a deadlock, so the statement ` +
        `was not sent. Let that error end the transaction, and then start it again.`,
    );
  }

  private assertStaysInside(text: string): void {
    const command = findTransactionEnd(text, this.driver, this.dialect.implicitCommit);
    if (!command) return;
    throw refused(
      `${command} would end the transaction of "${this.attempt.operation.name}" before ` +
        `its record is written, so it was not sent. Use transaction() for an inner transaction, ` +
        `or outside() for a statement that commits by itself.`,
    );
  }
}
