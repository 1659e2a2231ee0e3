import type { DataSource, EntityMetadata, QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Semaphore } from './semaphore.js';
import type { Session } from './session.js';
import type { Row, Sql } from './sql.js';
import type { QueryUnparsed } from './typeorm/own-reads.js';

/** What the claims that arrived together ask of the database. Locks are 128-bit hex ids. */
export interface ClaimBatch {
  readonly unlocks: readonly string[];
  /** One or two locks for each claim. The second is tried only if the first is granted. */
  readonly claims: readonly (readonly string[])[];
  /** Runs after the locks have been tried, on a snapshot that is newer than they are. */
  readonly read?: Sql;
  /** The server ends the connection, and so frees its locks, once it has been idle for this long. */
  readonly idleTimeout: number;
}

export interface ClaimReply {
  /** How many of each claim's locks were granted. */
  readonly granted: readonly number[];
  readonly rows: Row[];
  /** The node that granted them, where each has locks of its own. */
  readonly node?: string;
}

/** The vendor's side of the claim connection. It is given one call at a time. */
export interface ClaimSession {
  exchange(batch: ClaimBatch): Promise<ClaimReply>;
  /** After a statement that the server rejected: makes the session usable, with its locks. */
  recover(): Promise<void>;
  /** Frees every lock, and leaves nothing open or set. */
  unlockAll(): Promise<void>;
  send(statement: Sql): Promise<Row[]>;
  /** Drops the connection without waiting for the server. */
  close(): Promise<void>;
}

/** A data source, and the SQL of its vendor. */
export interface Dialect {
  readonly dataSource: DataSource;
  /** The database's clock, in epoch milliseconds. */
  readonly now: Sql;
  /** How many connections the app has to the primary. */
  readonly poolSize: number;
  /** The level that this server gives a transaction that asks for none. */
  readonly isolation: IsolationLevel;
  /** The same for a server that nobody has configured. */
  readonly factoryIsolation: IsolationLevel;
  /** Where the factory's level reads from a snapshot: one at which each read is fresh. */
  readonly freshIsolation?: IsolationLevel;
  /** A failed statement makes the transaction refuse all others, until it is undone. */
  readonly abortsOnError?: boolean;
  /** Each node has locks of its own, so two attempts under one key can run side by side. */
  readonly multiPrimary?: boolean;
  /** Statements that would end the attempt's transaction without saying so. */
  readonly implicitCommit?: RegExp;
  /** Where the whole app shares one connection: TypeORM's runner on it, and the turn to use it. */
  readonly shared?: { runner: QueryRunner; turn: Semaphore };
  /** Where the driver lets an app set type parsers: how the module's own reads avoid them. */
  readonly queryUnparsed?: QueryUnparsed;

  render(statement: Sql): string;
  /** Whether the error is a deadlock or serialization failure that the transaction has survived. */
  isConflict?(error: unknown): boolean;
  /** The table's qualified name, which a handler's `SET search_path` or `USE` cannot redirect. */
  pathOf(metadata: EntityMetadata): string[];
  /** Whether `column` holds one of the hex ids. */
  isAnyOf(column: Sql, ids: readonly string[]): Sql;
  /** Turns an insert into one that does nothing where its primary key, `key`, is taken. */
  unlessPresent(insert: Sql, key: Sql): Sql;
  /** Deletes rows that `condition` names by their primary key, and cannot deadlock with its like. */
  deleteBatch(table: Sql, condition: Sql, key: Sql): Sql;
  /** Takes a connection from the pool, through a runner that is then the session's alone. */
  connect(createRunner?: () => QueryRunner): Promise<Session>;
  /** Opens a connection beside the pool. */
  connectForClaims(onLost: () => void): Promise<ClaimSession>;
  /** Whether an attempt holds the lock, or is still committing under it. It takes no lock. */
  isLocked(lock: string): Sql;
  /** The second of those two alone, for a caller that holds the lock itself. */
  isCommitting(lock: string): Sql;
}
