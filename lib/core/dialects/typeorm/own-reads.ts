import type { QueryRunner } from 'typeorm';

/** The driver's own connection. */
export interface DriverConnection {
  query(...args: unknown[]): unknown;
}

/** Does what `connection.query(...args)` does, without the type parsers that the app has set. */
export type QueryUnparsed = (connection: never, ...args: never[]) => unknown;

/** By a statement's values, which are all that a joined runner passes on unchanged. */
const ownReads = new WeakMap<unknown[], QueryUnparsed>();

/** The values for a statement whose rows the module reads itself. Send it with `queryOn`. */
export function ownValues(values: readonly unknown[], query: QueryUnparsed | undefined): unknown[] {
  const copy = [...values];
  if (query) ownReads.set(copy, query);
  return copy;
}

export function isOwnRead(values: unknown[] | undefined): boolean {
  return values !== undefined && ownReads.has(values);
}

/**
 * As `runner.query`. TypeORM passes the driver no options for a statement, so for one with
 * `ownValues` this stands between the runner and its connection.
 */
export function queryOn(
  runner: QueryRunner,
  text: string,
  values: unknown[] | undefined,
  structured: boolean,
): Promise<unknown> {
  const unparsed = values && ownReads.get(values);
  if (!unparsed) return runner.query(text, values, structured as true);

  const { connect } = runner;
  runner.connect = async () => {
    const connection = (await connect.call(runner)) as DriverConnection;
    const query = (...args: never[]): unknown =>
      args[1] === values ? unparsed(connection as never, ...args) : connection.query(...args);
    return Object.create(connection, { query: { value: query } }) as DriverConnection;
  };
  return runner.query(text, values, structured as true).finally(() => (runner.connect = connect));
}
