import type { QueryRunner } from 'typeorm';
import { refused } from '../../dialects/refusal.js';
import type { AppStatement, QueryBesidePool } from '../../dialects/session.js';
import type { SettingFinder } from '../../dialects/settings/setting-finder.js';
import type {
  SettingChange,
  SettingChanges,
  SettingValue,
} from '../../dialects/settings/settings-dialect.js';
import type { Statement } from '../scope.js';
import type { RunnerState } from './runner-state.js';
import { SettingValues } from './setting-values.js';

/**
 * The settings of one connection that several runners share, such as the tenant for row-level
 * security. Each runner finds the values that it would have had on a connection of its own. The
 * app's statements are never repeated for that: their results are read, and written back.
 */
export class ConnectionSettings {
  /** Every setting that has been changed, with the value that it had in the pool. */
  private readonly initial = new Map<string, SettingValue>();
  /** What the server has now, as far as that is known. */
  private readonly inPlace = new Map<string, SettingValue>();
  /** Set by a runner without a wrapper, and so meant for all that follow. */
  private readonly shared = new SettingValues();

  constructor(
    private readonly finder: SettingFinder,
    private readonly runner: QueryRunner,
  ) {}

  get isChanged(): boolean {
    return this.initial.size > 0;
  }

  get rollsBack(): boolean {
    return this.finder.dialect.rollsBack;
  }

  /** The statement, with whatever has to be sent around it. For most that is nothing. */
  around(statement: Statement, queryBesidePool: QueryBesidePool): AppStatement {
    const { text, values } = statement;
    const writer = statement.writer as RunnerState;
    const changes = this.finder.inText(statement, statement.isBuilt);
    const mayChange = changes.named.length > 0 || changes.calls.length > 0 || changes.hasUnnamed;
    if (!mayChange && !this.isChanged && writer.settings.isEmpty) return statement;
    const sendOn: AppStatement['sendOn'] = (...args) =>
      this.send(writer, changes, queryBesidePool, () => statement.sendOn(...args));
    return { text, values, sendOn };
  }

  async putInPlace(state: RunnerState): Promise<void> {
    const unknown = state.settings.names.filter((name) => !this.initial.has(name));
    for (const [name, value] of await this.read(unknown)) this.initial.set(name, value);
    await this.write(this.differences(state));
  }

  isInPlace(state: RunnerState): boolean {
    return this.differences(state).size === 0;
  }

  noteRollback(): void {
    if (this.rollsBack) this.inPlace.clear();
  }

  /** Leaves the connection as the pool gave it. */
  async restore(): Promise<void> {
    await this.write(this.initial);
    this.initial.clear();
  }

  private async send(
    state: RunnerState,
    inText: SettingChanges,
    queryBesidePool: QueryBesidePool,
    send: () => Promise<unknown>,
  ): Promise<unknown> {
    // After an error, the server accepts nothing before the app's `ROLLBACK TO`.
    if (inText.resetsAny !== 'local') await this.putInPlace(state);
    const all = await this.finder.withRoutines(inText, await this.connection(), queryBesidePool);
    if (all.some(({ hasUnnamed }) => hasUnnamed)) assertMayLast(state);
    const named = all.flatMap((changes) => changes.named);
    const reset = all.find(({ resetsAny }) => resetsAny)?.resetsAny;
    const names = [...named.map(({ name }) => name), ...(reset ? this.initial.keys() : [])];
    const before = await this.read(names.filter((name) => !this.initial.has(name)));
    for (const name of names) this.inPlace.delete(name);

    const result = await send();
    for (const [name, value] of await this.read(names)) {
      const changes = named.filter((change) => change.name === name);
      const wasOrIsSet = this.initial.has(name) || value !== null || before.get(name) !== null;
      if (!wasOrIsSet) continue;
      if (before.has(name)) this.initial.set(name, before.get(name) ?? null);
      this.inPlace.set(name, value);
      const change = changes.at(-1) ?? { name, isLocal: reset === 'local' };
      if (changes.length > 0 || value !== this.valueFor(state, name))
        this.keep(state, change, value);
    }
    return result;
  }

  private keep(state: RunnerState, { name, isLocal }: SettingChange, value: SettingValue): void {
    const transactions = this.rollsBack ? state.openTransactions : [];
    // As on a connection of its own, a local value outlives the release of a nested transaction.
    const endsWith = isLocal ? transactions[0] : undefined;
    const holds = (): boolean =>
      endsWith?.scope.open !== false && !transactions.some(({ isUndone }) => isUndone);
    const assignment = transactions.length > 0 ? { value, holds } : { value };
    state.settings.add(name, assignment);
    if (!state.isWrapped && !endsWith) this.shared.add(name, assignment);
  }

  private valueFor(state: RunnerState, name: string): SettingValue {
    const assignment = state.settings.get(name) ?? this.shared.get(name);
    return assignment ? assignment.value : (this.initial.get(name) ?? null);
  }

  private differences(state: RunnerState): Map<string, SettingValue> {
    const wanted = [...this.initial.keys()].map(
      (name) => [name, this.valueFor(state, name)] as const,
    );
    return new Map(wanted.filter(([name, value]) => this.inPlace.get(name) !== value));
  }

  private async read(names: string[]): Promise<Map<string, SettingValue>> {
    if (names.length === 0) return new Map();
    const values = await this.finder.dialect.read(await this.connection(), names);
    return new Map(names.map((name, at) => [name, values[at] ?? null]));
  }

  private async write(values: ReadonlyMap<string, SettingValue>): Promise<void> {
    if (values.size === 0) return;
    for (const name of values.keys()) this.inPlace.delete(name);
    await this.finder.dialect.write(await this.connection(), values);
    for (const [name, value] of values) this.inPlace.set(name, value);
  }

  private connection(): Promise<never> {
    return this.runner.connect() as Promise<never>;
  }
}

/** A setting that cannot be followed lasts for the rest of the attempt, and for every runner. */
function assertMayLast(state: RunnerState): void {
  if (!state.isWrapped && state.openTransactions.length === 0) return;
  throw refused(
    `This statement, or a routine that it calls, changes a setting that cannot be kept from the ` +
      `attempt's other statements, so it was not sent. Give the setting's name as a literal or a ` +
      `parameter, or set ambient: false. On MySQL, use a variable with a plain name, and no SET ROLE.`,
  );
}
