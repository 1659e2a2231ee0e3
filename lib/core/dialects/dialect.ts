import type { DataSource, EntityMetadata, QueryRunner } from 'typeorm';
import type { IsolationLevel } from '../idempotency.options.js';
import type { Semaphore } from './semaphore.js';
import type { BatchSession, Session } from './session.js';
import type { Row, Sql } from './sql.js';
import type { QueryUnparsed } from './typeorm/own-reads.js';

/** The one connection that the whole app shares on SQLite. */
export interface SingleConnection {
  readonly runner: QueryRunner;
  readonly turn: Semaphore;
  /** Runs a statement at once, past TypeORM, whose query log would show its values. */
  execute(statement: Sql): Row[];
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
  /** A failed statement makes the transaction refuse all others, until it is undone. */
  readonly abortsOnError?: boolean;
  /** Statements that would end the attempt's transaction without saying so. */
  readonly implicitCommit?: RegExp;
  readonly shared?: SingleConnection;
  /** Where the driver lets an app set type parsers: how the module's own reads avoid them. */
  readonly queryUnparsed?: QueryUnparsed;
  /** Follows a table's name where a scan of it would lock rows that the statement does not name. */
  readonly byPrimaryKey: Sql;

  render(statement: Sql): string;
  /** Whether the error is a deadlock or serialization failure that the transaction has survived. */
  isConflict?(error: unknown): boolean;
  /** Whether a transaction at this level can change a row that was committed after it began. */
  canChangeNewerRows(level: IsolationLevel): boolean;
  /** The table's qualified name, which a handler's `SET search_path` or `USE` cannot redirect. */
  pathOf(metadata: EntityMetadata): string[];
  /** Whether `column` holds one of the hex ids. */
  isAnyOf(column: Sql, ids: readonly string[]): Sql;
  /** Whether a JSON column holds more than `bytes`. */
  isLongerThan(column: Sql, bytes: number): Sql;
  /** Turns an insert into one that does nothing where its primary key, `key`, is taken. */
  unlessPresent(insert: Sql, key: Sql): Sql;
  /** Makes one statement of two inserts that do not depend on each other. */
  combineInserts?(first: Sql, second: Sql): Sql;
  /** Deletes rows that `condition` names by their primary key, and locks no other. */
  deleteByKey(table: Sql, condition: Sql): Sql;
  /** The same for sweepers, of which several may name the same rows and must not deadlock. */
  deleteBatch(table: Sql, condition: Sql, key: Sql): Sql;
  /** Adds an update to the app's own transaction, and says if it changed a row. A failure costs nothing. */
  tryInTransaction?(runner: QueryRunner, update: Sql): Promise<boolean>;
  /** Takes a connection from the pool, through a runner that is then the session's alone. */
  connect(createRunner?: () => QueryRunner): Promise<Session>;
  /** The same for the workers and the sweeper. */
  connectForBackground(): Promise<Session>;
  /** Takes the one connection beside the pool. SQLite has none. */
  connectBesidePool?(): Promise<BatchSession>;
  /** Closes every connection that is not the app's. */
  close(): Promise<void>;
}
