import type { QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Row, Sql } from './sql.js';

/** One of the app's own statements. */
export interface AppStatement {
  readonly text: string;
  readonly values?: unknown[];
  /** Sends it, or `text` in its place, through TypeORM's own runner. */
  sendOn(runner: QueryRunner, text?: string): Promise<unknown>;
}

/**
 * How the attempt's transaction falls short of the one that the app would have had:
 * `weaker` in its isolation level, or `stale` in its snapshot.
 */
export type Shortfall = 'weaker' | 'stale';

/**
 * What a commit checks last: that the claim connection still holds the attempt's locks. From just
 * before that check until the commit has ended, each lock counts as held, whatever becomes of it.
 */
export interface CommitCondition {
  /** The lock that stands for the claim connection itself. */
  readonly owner: string;
  readonly locks: readonly string[];
  /** The node that granted them, where each has locks of its own. */
  readonly node?: string;
}

/** One pooled connection, and the one transaction on it. */
export interface Session {
  /** TypeORM's own runner on this connection. */
  readonly runner: QueryRunner;
  /** What stops the running statement, if it is sent over another connection. */
  readonly cancellation?: Sql;
  /** Outside any transaction, each on a snapshot of its own. */
  read(statements: readonly Sql[]): Promise<Row[][]>;
  /** The server ends the session if it stays idle for a little longer than `timeout`. */
  begin(isolation: IsolationLevel, timeout: number): Promise<void>;
  /** Rolls back, and begins again. */
  restart(isolation: IsolationLevel): Promise<void>;
  /** Sends a savepoint command, at the latest with the next statement. */
  control(command: string): Promise<void>;
  /** A named lock that the statement takes is held until the transaction ends, and no longer. */
  execute(statement: AppStatement, shortfall?: Shortfall): Promise<unknown>;
  /** The driver's own connection, inside the transaction. */
  expose(): Promise<object>;
  /** After a failed statement: false if the database has ended the whole transaction. */
  survived(): Promise<boolean>;
  /** Rejects if a statement has failed, and the database therefore refuses all others. */
  assertCommittable?(): Promise<void>;
  /** Adds `writes` and commits. Rejects with a `StatementError`. */
  commit(writes: readonly Sql[], condition?: CommitCondition): Promise<void>;
  /** Drops the connection, which ends its transaction once the server notices. */
  sever(): void;
  /** Rolls back what is not committed, and gives the connection back. */
  close(): Promise<void>;
}

/**
 * - `rejected`: the server refused it.
 * - `rival`: another attempt wrote the same row.
 * - `unlocked`: the commit's condition did not hold.
 * - `unknown`: the connection failed, so a commit may have happened.
 */
export type FailureKind = 'rejected' | 'rival' | 'unlocked' | 'unknown';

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

export function locksLost(): StatementError {
  return new StatementError(new Error('The connection that held its key was lost.'), 'unlocked');
}

/** How long past an attempt's own timeout the server waits before it ends a silent session. */
export const IDLE_GRACE = 1000;

/** How long the claim connection waits for a locked table, as during a migration. */
export const CLAIM_LOCK_TIMEOUT = 3000;
