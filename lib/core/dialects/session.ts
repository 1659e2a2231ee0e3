import type { QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Row, Sql } from './sql.js';

/** One of the app's own statements. */
export interface AppStatement {
  readonly text: string;
  readonly values?: unknown[];
  /** Sends it through TypeORM's own runner. `text` is the same statement with locking clauses. */
  sendOn(runner: QueryRunner, text?: string): Promise<unknown>;
}

/** A locking read that must find a row. If it finds none, a rival has changed what a commit relies on. */
export class Precondition {
  constructor(readonly query: Sql) {}
}

export type Write = Sql | Precondition;

/** What the module adds to a commit. */
export interface Changes {
  readonly writes: readonly Write[];
  /** Goes last. It may travel as text with the `COMMIT`, where tracers see it, so it holds no secret. */
  readonly record?: Sql;
}

/** What became of the open transaction during a statement that can end it. */
export interface TransactionFate {
  readonly mayHaveCommitted: boolean;
  readonly mayHaveRolledBack: boolean;
}

/** One connection, and the one transaction on it. */
export interface Session {
  /** TypeORM's own runner on this connection. */
  readonly runner: QueryRunner;
  /** What ends this session on the server, if it is sent over another connection. */
  readonly termination?: Sql;
  /** Outside any transaction, each on a snapshot of its own. Their values hold no secret. */
  read(statements: readonly Sql[]): Promise<Row[][]>;
  /**
   * The server ends the session once it has been idle for `idleTimeout`, so a frozen process loses
   * its row locks. Without a level, it is the one for the module's own transactions.
   */
  begin(idleTimeout: number, isolation?: IsolationLevel): Promise<void>;
  /** Shows the server that the transaction is still in use. */
  ping(): Promise<unknown>;
  /** Rolls back, and begins again. */
  restart(isolation: IsolationLevel): Promise<void>;
  /** Sends a savepoint command, at the latest before the next statement. */
  control(command: string): Promise<void>;
  /**
   * A named lock that the statement takes is held until the transaction ends, and no longer.
   * Statements with one `appTransaction` would have shared a transaction without the module. It is
   * absent where the app has asked for one snapshot for the whole attempt. `leadsToUpdate` says that
   * the app usually goes on to change the rows that the statement reads.
   */
  execute(
    statement: AppStatement,
    appTransaction?: number,
    leadsToUpdate?: boolean,
  ): Promise<unknown>;
  /** The app has taken a lock that no statement shows, and expects to see its last holder's writes. */
  noteLock?(): void;
  /** Whether the statement can end the transaction without saying so, as a procedure can. */
  mayEndTransaction?(text: string): boolean;
  /** Call it before such a statement, and its result after. That also begins a new transaction. */
  watchTransaction?(): Promise<(error: unknown) => Promise<TransactionFate>>;
  /** The driver's own connection, inside the transaction. */
  expose(): Promise<object>;
  /** After a failed statement: false if the database has ended the whole transaction. */
  survived(error: unknown): Promise<boolean>;
  /** A statement has failed, and the database refuses all others until it is undone. */
  readonly isAborted?: boolean;
  /** Commits the changes, with the transaction if one is open. Rejects with a `StatementError`. */
  commit(changes: Changes): Promise<void>;
  /** Drops the connection, which ends its transaction once the server notices. */
  sever(): void;
  /** Rolls back what is not committed, and gives the connection back. */
  close(): Promise<void>;
}

/** Sends a small statement on the connection beside the pool, and gives its rows. */
export type QueryBesidePool = (statement: Sql) => Promise<Row[]>;

/** Statements that share one round trip. Their values hold no secret. */
export interface Batch {
  /** They commit together. */
  readonly writes: readonly Sql[];
  /** They run after that commit, on a snapshot that is newer than it. */
  readonly reads: readonly Sql[];
  /** Whether the writes must survive a crash of the server. */
  readonly isDurable: boolean;
}

/** A session beside the app's pool. Sever it after a failure. */
export interface BatchSession extends Session {
  /** Gives the rows of each read, and leaves no state on the connection that the next batch needs. */
  sendBatch(batch: Batch): Promise<Row[][]>;
}

/**
 * - `rejected`: the server refused it.
 * - `rival`: another attempt, or a person, wrote the same row.
 * - `unknown`: the connection failed, so a commit may have happened.
 */
export type FailureKind = 'rejected' | 'rival' | 'unknown';

/** A failure of the module's own SQL. It drops the driver's error, which can quote a stored body. */
export class StatementError extends Error {
  readonly isConflict: boolean;

  constructor(
    cause: unknown,
    readonly kind: FailureKind = 'rejected',
  ) {
    super((cause as Error).message);
    this.isConflict = isConflict(cause);
  }
}

/** Whether the database gave a transaction up for another's sake, so that a repeat may succeed. */
export function isConflict(error: unknown): boolean {
  if (error instanceof StatementError) return error.isConflict;
  const { code, sqlState = code } = Object(error) as Record<string, unknown>;
  // MariaDB reports a write to a row that is newer than the snapshot without a state of its own.
  return sqlState === '40001' || sqlState === '40P01' || code === 'ER_CHECKREAD';
}

export async function sendWrites(
  writes: readonly Write[],
  send: (statement: Sql) => Row[] | Promise<Row[]>,
): Promise<void> {
  for (const write of writes) {
    if (!(write instanceof Precondition)) await send(write);
    else if (!(await holds(write, send)))
      throw new StatementError(new Error('The ledger has changed since it was read.'), 'rival');
  }
}

async function holds(
  { query }: Precondition,
  send: (statement: Sql) => Row[] | Promise<Row[]>,
): Promise<boolean> {
  try {
    return (await send(query)).length > 0;
  } catch (error) {
    // Above READ COMMITTED, the server refuses to lock a row that has changed since the snapshot.
    if (isConflict(error)) return false;
    throw error;
  }
}

/** How long a transaction that holds only the module's own writes may be idle. */
export const OWN_IDLE_TIMEOUT = 5000;

/** How long a batch waits for a locked row or table, as during a migration. */
export const BATCH_LOCK_TIMEOUT = 3000;

export function isRival(error: unknown): boolean {
  return error instanceof StatementError && error.kind === 'rival';
}
