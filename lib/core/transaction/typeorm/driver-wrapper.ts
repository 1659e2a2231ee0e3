import { AsyncLocalStorage } from 'node:async_hooks';
import type { Driver } from 'typeorm';
import { refused } from '../../dialects/refusal.js';
import type { Overrides } from './overrides.js';

type Method = (...args: unknown[]) => unknown;
type Pool = Record<string, Method>;

/** What the pool hands out, once, in place of a connection of its own. */
export interface Substitute {
  readonly connection: object;
  isTaken?: boolean;
}

/**
 * An app's wrapper on the driver's `obtainMasterConnection`, or on the `connect` of its runners'
 * class. That runs only when a connection is taken, so for a joined runner the pool pretends to give one.
 */
export class DriverWrapper {
  private readonly substitutes = new AsyncLocalStorage<Substitute>();
  private readonly pools = new WeakSet<Pool>();

  constructor(
    private readonly driver: Driver,
    private readonly runnerPrototype: { connect: unknown },
    private readonly overrides: Overrides,
  ) {}

  /** A function that is assigned to a property, even of a prototype, does not get that name. */
  get exists(): boolean {
    const { driver, runnerPrototype } = this;
    return (
      Object.hasOwn(driver, 'obtainMasterConnection') ||
      driver.obtainMasterConnection.name !== 'obtainMasterConnection' ||
      (runnerPrototype.connect as Method).name !== 'connect'
    );
  }

  /** Runs TypeORM's own `connect`, and so the wrapper. */
  async run(substitute: Substitute, connect: () => Promise<unknown>): Promise<unknown> {
    this.interceptPool();
    const connection = await this.substitutes.run(substitute, connect);
    if (substitute.isTaken) return connection;
    throw refused(
      `A wrapper on the driver took this connection from another pool than the data source's, so ` +
        `it cannot join the attempt. Use a data source for each pool, or set ambient: false.`,
    );
  }

  private interceptPool(): void {
    const pools = this.driver as { master?: Pool; poolCluster?: Pool; pool?: Pool };
    const pool = pools.master ?? pools.poolCluster ?? pools.pool;
    if (!pool || this.pools.has(pool)) return;
    this.pools.add(pool);
    const method = pools.master ? 'connect' : 'getConnection';
    const take = (pool[method] as Method).bind(pool);
    this.overrides.set(pool, method, (...args: unknown[]) => {
      const substitute = this.substitutes.getStore();
      if (!substitute || substitute.isTaken) return take(...args);
      substitute.isTaken = true;
      const callback = args.at(-1);
      if (typeof callback !== 'function') return Promise.resolve(substitute.connection);
      return (callback as Method)(null, substitute.connection, () => undefined);
    });
  }
}
