import type { DataSource, QueryRunner } from 'typeorm';
import { SettingFinder } from '../../dialects/settings/setting-finder.js';
import { ConnectionSettings } from '../settings/connection-settings.js';
import type { RunnerState } from '../settings/runner-state.js';

/** Where a joined runner goes on after the attempt's commit, with the settings that it had. */
export class PooledRunner {
  private readonly settings?: ConnectionSettings;
  private prepared?: Promise<void>;

  constructor(
    dataSource: DataSource,
    private readonly runner: QueryRunner,
    private readonly state: RunnerState,
  ) {
    const finder = SettingFinder.of(dataSource);
    if (finder && !state.settings.isEmpty) this.settings = new ConnectionSettings(finder, runner);
  }

  async use<T>(work: (runner: QueryRunner) => Promise<T>): Promise<T> {
    if (this.settings) await (this.prepared ??= this.settings.putInPlace(this.state));
    return work(this.runner);
  }

  async release(): Promise<void> {
    try {
      await this.settings?.restore();
    } finally {
      await this.runner.release();
    }
  }
}
