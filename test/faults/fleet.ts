import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { DatabaseAddress } from '../support/database.js';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { Instance } from './instance.js';
import { type FixtureInput, SEQUENCES, WALLETS } from './payments.js';
import { Provider } from './provider.js';
import { allowSlowCommits } from './slow-commits.js';
import { WireTap } from './wire-tap.js';

const HOUR = 3_600_000;
const here = fileURLToPath(new URL('.', import.meta.url));

let bundling: Promise<string> | undefined;

/** Gives the fixture's file, which all the fleets of a process share. */
async function bundleFixture(): Promise<string> {
  const directory = join(here, `../../.build/faults/${randomUUID()}`);
  process.once('exit', () => rmSync(directory, { recursive: true, force: true }));
  const fixture = join(directory, 'fixture.mjs');
  await promisify(execFile)(process.execPath, [join(here, 'bundle.js'), fixture]);
  return fixture;
}

/** App processes on both platforms, with clocks an hour apart, and the provider that they call. */
export class Fleet {
  readonly instances: Instance[] = [];
  readonly provider = new Provider();
  journal = '';

  constructor(private readonly size = 3) {}

  /** Each process gets one of `databases`, which are all the same data. */
  async start(databases: DatabaseAddress[], input: FixtureInput = {}): Promise<this> {
    await this.provider.start();
    await this.addInstances(databases, input);

    const [first, ...others] = this.instances;
    await first.start({ synchronize: true });
    if (databases[0].name === 'postgres') await allowSlowCommits(databases[0]);
    const feeds = Array.from({ length: SEQUENCES }, (_, id) => `(${id}, 0)`);
    await queryOnce(databases[0].url, `INSERT INTO feed (id, updates) VALUES ${feeds}`);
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
  }

  private async addInstances(databases: DatabaseAddress[], input: FixtureInput) {
    const fixture = await (bundling ??= bundleFixture());
    this.journal = join(dirname(fixture), `${randomUUID()}.journal`);
    for (let index = 0; index < this.size; index++) {
      const tap = await new WireTap(databases[index % databases.length]).start();
      const platform = index === 1 ? 'fastify' : 'express';
      const own = {
        ...input,
        skew: (index - 1) * HOUR,
        provider: this.provider.url,
        journal: this.journal,
      };
      this.instances.push(new Instance(tap, fixture, platform, own));
    }
  }
}
