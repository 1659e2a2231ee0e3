import type { Dialect } from '../dialects/dialect.js';
import { markAsRefused, refused } from '../dialects/refusal.js';
import type { Session } from '../dialects/session.js';
import { findTransactionEnd, mayWrite, outlivesRollback } from '../dialects/statement-text.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Operation } from '../operation/operation.js';
import type { AttemptConnection } from './attempt-connection.js';
import { assertLevelAllowed, isolationOf, type Isolation } from './isolation.js';
import { OutdatedReads } from './outdated-reads.js';
import {
  plainSavepoint,
  type Savepoint,
  type Spendable,
  type Statement,
  type TransactionOwner,
} from './scope.js';
import type { RunnerState } from './settings/runner-state.js';
import type { TrackedRequest } from './tracked-request.js';

/** Releasing a savepoint of ours around one of these would take the app's own with it. */
const SAVEPOINT_COMMAND = /^\s*(?:SAVEPOINT|RELEASE|ROLLBACK)\b/i;
/** Only the end of a savepoint makes the transaction writable again, for the record. */
const READ_ONLY = /^\s*SET\b.*\bREAD[\s_]+ONLY\b/is;

/** What a rollback takes of such a statement is put back, so it costs the transaction nothing. */
const ONLY_A_SETTING =
  /^\s*(?:(?:SET\s+(?:@|(?:LOCAL\s+|SESSION\s+)?(?:ROLE\b|search_path\b|\w+\.))|RESET\s|USE\s)[^;(]*|SELECT\s+set_config\([^()]*\));?\s*$/i;
/** PostgreSQL refuses it in a transaction. The settings are all that a joined runner has of its own. */
const DISCARD_ALL = /^\s*DISCARD\s+ALL\s*;?\s*$/i;
/** The parts of a driver's connection that send nothing. */
const SENDS_NOTHING = /^(?:then|listeners|promise|format|escape\w*)$/;

/** An inner transaction, or a bare statement, that nothing came before. A `ROLLBACK` undoes it. */
interface FirstStep {
  savepoint?: Savepoint;
}

interface Attempt extends Pick<TransactionOwner, 'isUndone' | 'assertUsable' | 'markRollbackOnly'> {
  readonly operation: Operation;
  readonly key?: Spendable;
  readonly request: TrackedRequest;
}

/**
 * The database transaction behind an attempt. It begins with the first statement that needs it, and
 * begins again if what came first is undone.
 */
export class AttemptTransaction {
  readonly isolation: Isolation;
  readonly outdatedReads: OutdatedReads;
  /** The statements that it has sent which may have changed a row. */
  writeCount = 0;
  /** Whether a rollback would take anything back, be it only a lock. */
  private hasWork = false;
  private first?: FirstStep;
  /** Counts the transactions that the app would have had without the module. */
  private appTransaction = 0;
  /** The one in which the database's transaction began. */
  private begunIn = 0;
  /** The database has ended the transaction. The first step's rollback begins it again. */
  private isLost = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly connection: AttemptConnection,
    private readonly dialect: Dialect,
  ) {
    this.isolation = isolationOf(attempt.operation, dialect);
    this.outdatedReads = new OutdatedReads(attempt.request, dialect.dataSource);
  }

  async connect(): Promise<unknown> {
    const session = await this.open();
    const connection = await this.use(() => session.expose());
    // Its ordinary queries come by `execute`. Any other use cannot be seen, and counts as a write.
    return new Proxy(connection, {
      get: (target, property) => {
        if (!SENDS_NOTHING.test(String(property))) {
          this.hasWork = true;
          this.writeCount++;
          this.attempt.request.noteWork();
        }
        return Reflect.get(target, property) as unknown;
      },
    });
  }

  async execute(statement: Statement, depth: number): Promise<unknown> {
    const { text, isBare } = statement;
    const { abortsOnError } = this.dialect;
    this.assertStaysInside(text);
    const state = statement.writer as RunnerState;
    if (state.isWrapped && DISCARD_ALL.test(text)) {
      state.settings.clear();
      return [];
    }
    if (depth === this.outermostDepth) this.appTransaction++;
    // Without an attempt it would have run by itself, and its failure would have cost nothing else.
    const standsAlone = isBare && (abortsOnError ?? this.isEmpty) && !SAVEPOINT_COMMAND.test(text);
    if (!standsAlone) return this.send(statement);

    const isFirst = this.isEmpty;
    const savepoint = await this.mark(depth + 1);
    let result: unknown;
    try {
      result = await this.send(statement);
    } catch (error) {
      // The attempt's own locks caused it, so the app is not expecting it. What is around it fails too.
      if (!isFirst && this.dialect.isConflict?.(error)) throw error;
      const undone = abortsOnError || this.isLost ? savepoint.rollBack() : savepoint.release();
      await undone.catch(() =>
        this.attempt.markRollbackOnly('A statement that failed could not be undone.'),
      );
      throw error;
    }
    await savepoint.release();
    return result;
  }

  savepoint(depth: number, level: IsolationLevel | undefined): Promise<Savepoint> {
    const { attempt, isolation } = this;
    attempt.assertUsable();
    if (level && !this.dialect.shared) assertLevelAllowed(level, isolation, attempt.operation);
    if (depth === this.outermostDepth + 1) this.appTransaction++;
    return this.mark(depth);
  }

  /** On SQLite, the scope of the shared connection lies around the attempt's. */
  private get outermostDepth(): number {
    return this.dialect.shared ? 1 : 0;
  }

  private get driver(): string {
    return this.dialect.dataSource.options.type;
  }

  private get isEmpty(): boolean {
    return !this.hasWork && !this.first;
  }

  /** A point to roll back to. */
  private async mark(depth: number): Promise<Savepoint> {
    if (!this.isEmpty) return this.realSavepoint(depth);
    const first: FirstStep = (this.first = {});
    return {
      release: async () => {
        this.assertIntact();
        const { session } = this.connection;
        if (first.savepoint) await first.savepoint.release();
        else if (session?.isAborted) await this.use(() => session.control('SELECT'));
        this.first = undefined;
      },
      rollBack: async () => {
        this.attempt.assertUsable();
        const { session } = this.connection;
        if (session) await this.connection.use(() => this.restart(session));
        this.first = undefined;
        this.hasWork = this.isLost = false;
        this.writeCount = 0;
      },
    };
  }

  private async realSavepoint(depth: number): Promise<Savepoint> {
    const savepoint = await plainSavepoint(depth, async (command) => {
      const session = await this.open();
      if (command.startsWith('ROLLBACK')) this.connection.settings?.noteRollback();
      await this.use(() => session.control(command));
    });
    // The database has undone it already, with everything else.
    return {
      ...savepoint,
      rollBack: async () => void (this.isLost || (await savepoint.rollBack())),
    };
  }

  private async open(): Promise<Session> {
    this.assertIntact();
    const { level, coversReads } = this.isolation;
    const { session } = this.connection;
    const hasOldSnapshot = level === 'REPEATABLE READ' && !coversReads;
    if (session && (this.hasWork || !hasOldSnapshot || this.begunIn === this.appTransaction)) {
      return session;
    }
    this.begunIn = this.appTransaction;
    if (!session) return this.connection.open(level);
    // It has only read so far, so a fresh snapshot costs nothing.
    await this.use(() => this.restart(session));
    return session;
  }

  private restart(session: Session): Promise<void> {
    this.connection.settings?.noteRollback();
    return session.restart(this.isolation.level);
  }

  private async send(statement: Statement): Promise<unknown> {
    const { text } = statement;
    const { first, isolation, outdatedReads } = this;
    const session = await this.open();
    if (first && READ_ONLY.test(text)) first.savepoint ??= await this.realSavepoint(0);
    const hadWork = this.hasWork;
    const isWrite = mayWrite(text, this.driver);
    if (isWrite) this.writeCount++;
    this.hasWork ||=
      isWrite ||
      isolation.coversReads ||
      !(outlivesRollback(text, this.driver) || ONLY_A_SETTING.test(text));

    const { request } = this.attempt;
    if (request.hasTakenTurn) session.noteLock?.();
    request.hasTakenTurn = false;

    const appTransaction = isolation.coversReads ? undefined : this.appTransaction;
    const withSettings =
      this.connection.settings?.around(statement, this.connection.queryBesidePool) ?? statement;
    const leadsToUpdate = request.reads.writeAfter(statement, this.dialect.dataSource) === 'update';
    const execute = (): Promise<unknown> =>
      session.execute(withSettings, appTransaction, leadsToUpdate);
    const send = session.mayEndTransaction?.(text)
      ? () => this.watchForEnd(session, execute, hadWork)
      : execute;
    request.noteWork();
    outdatedReads.busySince = performance.now();
    try {
      const result = await this.use(() => send().catch((error) => this.onError(session, error)));
      // Whoever has queued for its result meanwhile relies on it too.
      request.noteWork();
      // On SQLite, every other request waits for the connection anyway.
      if (!this.dialect.shared) outdatedReads.noteSent(statement);
      return result;
    } finally {
      outdatedReads.busySince = Infinity;
    }
  }

  private async onError(session: Session, error: unknown): Promise<never> {
    // The rollback may have stopped it.
    if (this.attempt.isUndone) throw markAsRefused(error);
    if (await session.survived(error).catch(() => false)) throw error;
    this.isLost = true;
    if (!this.first) {
      this.attempt.markRollbackOnly(
        'The database ended its transaction after an error, such as a deadlock.',
      );
    }
    throw error;
  }

  /** A procedure can commit, which spends the key, or roll back what the attempt has done so far. */
  private async watchForEnd(
    session: Session,
    execute: () => Promise<unknown>,
    hadWork: boolean,
  ): Promise<unknown> {
    const { attempt } = this;
    const fateAfter = await session.watchTransaction?.();
    await attempt.key?.spend();
    attempt.assertUsable();
    const [outcome] = await Promise.allSettled([execute()]);
    const fate = await fateAfter?.(outcome.status === 'rejected' ? outcome.reason : undefined);
    if (!fate?.mayHaveCommitted) attempt.key?.withdraw();
    if (fate?.mayHaveRolledBack && hadWork) {
      attempt.markRollbackOnly('A procedure has rolled its transaction back.');
    }
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  private use<T>(send: () => Promise<T>): Promise<T> {
    this.assertIntact();
    return this.connection.use(send);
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
