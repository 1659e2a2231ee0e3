import type { QueryBesidePool } from '../session.js';

/** In the form in which the server takes it back. `null` where there is no such setting yet. */
export type SettingValue = string | null;

export interface SettingChange {
  readonly name: string;
  /** It ends with the transaction. */
  readonly isLocal: boolean;
}

/** What the text of a statement, or of a stored routine, does to its connection's settings. */
export interface SettingChanges {
  readonly named: readonly SettingChange[];
  /** It may put any setting back, as `RESET ALL` does. */
  readonly resetsAny?: 'local' | 'session';
  /** It changes a setting that cannot be followed, as one whose name it computes. */
  readonly hasUnnamed?: boolean;
  /** The routines that it calls, in lower case. */
  readonly calls: readonly string[];
}

export const NO_SETTING_CHANGES: SettingChanges = { named: [], calls: [] };

/** How a vendor's SQL changes and reads the settings of a connection, which is the driver's own. */
export interface SettingsDialect<Connection = never> {
  /** Whether a rollback takes a change back. */
  readonly rollsBack: boolean;
  /** Found in any query builder's statement that changes a setting. */
  readonly inExpression: RegExp;
  changesOf(text: string, values: readonly unknown[] | undefined): SettingChanges;
  /** One member for each routine of that name. */
  changesOfRoutines(
    connection: Connection,
    name: string,
    queryBesidePool: QueryBesidePool,
  ): Promise<SettingChanges[]>;
  read(connection: Connection, names: readonly string[]): Promise<SettingValue[]>;
  write(connection: Connection, values: ReadonlyMap<string, SettingValue>): Promise<void>;
}

/** Every word before a parenthesis. A keyword among them is simply not found as a routine. */
export function callsIn(code: string): string[] {
  const calls = code.matchAll(/\bCALL\s+(?:\w+\.)?(\w+)|\b(\w+)["`]?\s*\(/gi);
  return [...calls].map(([, procedure, other = '']) => (procedure ?? other).toLowerCase());
}
