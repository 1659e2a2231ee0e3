import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { idempotencyMigrations } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { connectionOptions, type DatabaseAddress } from '../support/database.js';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { Instance } from './instance.js';
import { type FixtureInput, WALLETS } from './payments.js';
import { Provider } from './provider.js';
import { allowSlowCommits } from './slow-commits.js';
import { WireTap } from './wire-tap.js';

const HOUR = 3_600_000;
const here = fileURLToPath(new URL('.', import.meta.url));

type Version = 'current' | 'released';

/** Runs the migrations that came after the released version's two. */
async function migrate(database: DatabaseAddress): Promise<void> {
  const migrations = idempotencyMigrations.slice(2);
  const source = await new DataSource({ ...connectionOptions(database), migrations }).initialize();
  await source.runMigrations().finally(() => source.destroy());
}

/** App processes on both platforms, with clocks an hour apart, and the provider that they call. */
export class Fleet {
  readonly current: Instance[] = [];
  readonly released: Instance[] = [];
  readonly provider = new Provider();
  private readonly sizes: Record<Version, number>;
  private readonly directory = join(here, `../../.build/faults/${randomUUID()}`);
  private readonly removeFixtures = () => rmSync(this.directory, { recursive: true, force: true });

  constructor(sizes?: Partial<Record<Version, number>>) {
    this.sizes = { current: 3, released: 0, ...sizes };
  }

  get instances(): Instance[] {
    return [...this.current, ...this.released];
  }

  /** Each process gets one of `databases`, which are all the same data. */
  async start(databases: DatabaseAddress[], input: FixtureInput = {}): Promise<this> {
    process.once('exit', this.removeFixtures);
    await this.provider.start();
    await Promise.all([
      this.add('current', databases, input),
      this.add('released', databases, input),
    ]);

    // As in an upgrade, the older version has made the tables.
    const [first, ...others] = [...this.released, ...this.current];
    await first.start({ synchronize: true });
    if (this.released.length > 0) await migrate(databases[0]);
    if (databases[0].name === 'postgres') await allowSlowCommits(databases[0]);
    const wallets = Array.from({ length: WALLETS }, (_, id) => `(${id}, 0)`);
    await queryOnce(databases[0].url, `INSERT INTO wallet (id, balance) VALUES ${wallets}`);
    for (const { url } of databases) {
      await until(async () => (await queryOnce(url, 'SELECT id FROM wallet')).length > 0);
    }
    await Promise.all(others.map((instance) => instance.start()));
    return this;
  }

  async whole(): Promise<void> {
    await Promise.all(this.instances.map(({ ready }) => ready));
  }

  /** Sends the traffic to the other processes meanwhile. */
  async without(instances: Instance[], meanwhile: () => Promise<unknown>): Promise<void> {
    await this.whole();
    for (const instance of instances) instance.isInRotation = false;
    try {
      await meanwhile();
    } finally {
      for (const instance of instances) instance.isInRotation = true;
    }
  }

  async stop(): Promise<void> {
    for (const instance of this.instances) {
      await instance.ready?.catch(() => undefined);
      if (instance.process) await instance.stop();
      await instance.tap.close();
    }
    this.provider.close();
    process.off('exit', this.removeFixtures);
    this.removeFixtures();
  }

  private async add(version: Version, databases: DatabaseAddress[], input: FixtureInput) {
    if (this.sizes[version] === 0) return;
    const fixture = join(this.directory, `${version}.mjs`);
    await promisify(execFile)(process.execPath, [join(here, 'bundle.js'), fixture, version]);
    for (let index = 0; index < this.sizes[version]; index++) {
      const tap = await new WireTap(databases[index % databases.length]).start();
      const platform = index === 1 ? 'fastify' : 'express';
      const own = { ...input, skew: (index - 1) * HOUR, provider: this.provider.url };
      this[version].push(new Instance(tap, fixture, platform, own));
    }
  }
}
