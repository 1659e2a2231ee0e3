import type { DataSource } from 'typeorm';
import type { AppStatement, QueryBesidePool } from '../session.js';
import { mysqlSettings } from './mysql.settings.js';
import { postgresSettings } from './postgres.settings.js';
import {
  NO_SETTING_CHANGES,
  type SettingChanges,
  type SettingsDialect,
} from './settings-dialect.js';

const DIALECTS: Partial<Record<string, SettingsDialect>> = {
  postgres: postgresSettings,
  mysql: mysqlSettings,
  mariadb: mysqlSettings,
};
const PLAIN_WRITE = /^(?:INSERT|UPDATE|DELETE)\b[^;]*$/;

const finders = new WeakMap<DataSource, SettingFinder>();

/** Finds the settings that a statement changes, by itself or through the routines that it calls. */
export class SettingFinder {
  /** Each is looked up once. */
  private readonly routines = new Map<string, SettingChanges[]>();

  /** `undefined` on SQLite, whose runners share one connection without the module too. */
  static of(dataSource: DataSource): SettingFinder | undefined {
    const dialect = DIALECTS[dataSource.options.type];
    if (dialect && !finders.has(dataSource)) finders.set(dataSource, new SettingFinder(dialect));
    return finders.get(dataSource);
  }

  private constructor(readonly dialect: SettingsDialect) {}

  inText({ text, values }: AppStatement, isBuilt: boolean): SettingChanges {
    const isPlain = (isBuilt || PLAIN_WRITE.test(text)) && !this.dialect.inExpression.test(text);
    return isPlain ? NO_SETTING_CHANGES : this.dialect.changesOf(text, values);
  }

  /** `changes`, and those of every routine that it leads to. */
  async withRoutines(
    changes: SettingChanges,
    connection: never,
    queryBesidePool: QueryBesidePool,
  ): Promise<SettingChanges[]> {
    const all = [changes];
    // A set's loop also visits what is added during it.
    const names = new Set(changes.calls);
    for (const name of names) {
      const routines =
        this.routines.get(name) ??
        (await this.dialect.changesOfRoutines(connection, name, queryBesidePool));
      this.routines.set(name, routines);
      all.push(...routines);
      for (const call of routines.flatMap(({ calls }) => calls)) names.add(call);
    }
    return all;
  }
}
