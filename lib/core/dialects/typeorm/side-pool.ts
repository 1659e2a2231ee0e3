import { DataSource, type DataSourceOptions, type QueryRunner } from 'typeorm';
import { detached } from '../detached.js';
import { createOwnRunner } from './runners.js';

/** Connections to the primary beside the app's pool. They are opened at first use. */
export class SidePool {
  private opening?: Promise<DataSource>;

  /** `extra` holds the driver's own settings, such as the size. */
  constructor(
    private readonly app: DataSource,
    private readonly extra: object,
  ) {}

  async createRunner(): Promise<QueryRunner> {
    this.opening ??= detached(() => this.open()).catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return createOwnRunner(await this.opening);
  }

  async close(): Promise<void> {
    const { opening } = this;
    this.opening = undefined;
    await opening?.then((source) => source.destroy()).catch(() => undefined);
  }

  private open(): Promise<DataSource> {
    const options: DataSourceOptions & { replication?: { master: object } } = this.app.options;
    return new DataSource({
      ...options,
      ...options.replication?.master,
      replication: undefined,
      extra: { ...(options.extra as object), ...this.extra },
      entities: [],
      subscribers: [],
      migrations: [],
      synchronize: false,
      migrationsRun: false,
      dropSchema: false,
      installExtensions: false,
      cache: false,
      logging: false,
      logger: undefined,
    } as DataSourceOptions).initialize();
  }
}
