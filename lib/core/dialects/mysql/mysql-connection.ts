import type { IsolationLevel } from '../../idempotency.options.js';
import { StatementError } from '../session.js';
import type { Row, Sql } from '../sql.js';

const DUPLICATE_ENTRY = 1062;
/** A deadlock, and also how Galera tells the loser of a conflict between nodes. */
const DEADLOCK = 1213;

type Callback = (error: (Error & { errno?: number }) | null, result: unknown) => void;

/** The parts of `mysql2`'s connection that the module uses. */
export interface MysqlConnection {
  threadId: number;
  query(options: object, values: readonly unknown[], callback: Callback): unknown;
  format(text: string, values?: unknown[]): string;
  destroy(): void;
  on(event: 'error', listener: () => void): void;
  stream?: { destroy(error: Error): void };
}

/** What the sessions of one data source share. */
export interface MysqlServer {
  readonly isolation: IsolationLevel;
  /** That of the module's own transactions. */
  readonly ownIsolation: IsolationLevel;
  readonly isGalera: boolean;
}

const questionMark = (): string => '?';

export function renderMysql(statement: Sql): string {
  return statement.text(questionMark);
}

/** Only a function of the statement's own takes the place of the app's `typeCast`. */
const typeCast = (_field: unknown, byDefault: () => unknown): unknown => byDefault();

/** As `connection.query`, with the driver's own conversion of values. */
export function queryUncast(
  connection: MysqlConnection,
  statement: string | { sql: string },
  values: readonly unknown[],
  callback: Callback,
): unknown {
  const options = typeof statement === 'string' ? { sql: statement } : statement;
  return connection.query({ ...options, typeCast }, values, callback);
}

export function sendMysql<Result = Row[]>(
  connection: MysqlConnection,
  statement: Sql,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    queryUncast(connection, renderMysql(statement), statement.values, (error, result) => {
      if (!error) return resolve(result as Result);
      const rival = error.errno === DUPLICATE_ENTRY || error.errno === DEADLOCK;
      reject(new StatementError(error, rival ? 'rival' : 'rejected'));
    });
  });
}

export function sever(connection: MysqlConnection): void {
  connection.destroy();
  // Without an error the driver never answers the statement that is out. With one it may emit it.
  connection.on('error', () => undefined);
  connection.stream?.destroy(new Error('The module dropped the connection.'));
}
