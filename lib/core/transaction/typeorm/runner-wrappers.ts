import type { DataSource, QueryRunner, ReplicationMode } from 'typeorm';
import { refused } from '../../dialects/refusal.js';
import type { Overrides } from './overrides.js';

/** What an app wraps to prepare a connection, as to set a tenant. */
const CONNECTION_METHODS = ['connect', 'query', 'release', 'startTransaction'];

export type CreateRunner = (mode?: ReplicationMode) => QueryRunner;
/** Has the app's wrappers make a runner, around the one from `createInner` or else the driver's. */
export type CreateWrapped = (mode?: ReplicationMode, createInner?: CreateRunner) => QueryRunner;

export function hasWrappedMethod(runner: QueryRunner): boolean {
  return CONNECTION_METHODS.some((method) => Object.hasOwn(runner, method));
}

/**
 * Whatever the app has put around `createQueryRunner`, before the module booted or after. The module
 * stands outside all of it, where it is asked for a runner, and inside, where the driver makes one.
 */
export class RunnerWrappers {
  /** Goes through all that there are by now. */
  create: CreateWrapped;
  /** A wrapper that was on the driver before the module booted. Nothing can get inside that one. */
  private readonly unreachable?: CreateRunner;
  private call?: { createInner?: CreateRunner };

  constructor(
    dataSource: DataSource,
    overrides: Overrides,
    onCreate: (mode: ReplicationMode | undefined, create: CreateWrapped) => QueryRunner,
  ) {
    const { driver } = dataSource;
    const createOnDriver = current(driver);
    if (Object.hasOwn(driver, 'createQueryRunner')) this.unreachable = createOnDriver.bind(driver);
    overrides.set(driver, 'createQueryRunner', function (this: object, mode?: ReplicationMode) {
      return (innermost() ?? createOnDriver).call(this, mode);
    });
    const innermost = (): CreateRunner | undefined => this.call?.createInner;

    // A later wrapper calls what it found in the property, and so comes by here a second time.
    const outermost = (wrapper: CreateRunner): CreateRunner => {
      const create = this.through(wrapper.bind(dataSource));
      return (mode) => (this.call ? wrapper.call(dataSource, mode) : onCreate(mode, create));
    };
    const first = current(dataSource);
    let createRunner = outermost(first);
    this.create = this.through(first.bind(dataSource));
    overrides.define(dataSource, 'createQueryRunner', {
      get: () => createRunner,
      set: (wrapper: CreateRunner) => {
        createRunner = outermost(wrapper);
        this.create = this.through(wrapper.bind(dataSource));
      },
    });
  }

  /** Throws if a joined runner would go without a wrapper that the app's other runners get. */
  assertAllRun(): void {
    if (!this.unreachable || !hasWrappedMethod(this.unreachable('master'))) return;
    throw refused(
      `A wrapper was put on driver.createQueryRunner before IdempotencyModule booted, where it ` +
        `cannot run for a runner that joins an attempt. Put it on dataSource.createQueryRunner.`,
    );
  }

  private through(wrapper: CreateRunner): CreateWrapped {
    return (mode, createInner) => {
      const outer = this.call;
      this.call = { createInner };
      try {
        return wrapper(mode);
      } finally {
        this.call = outer;
      }
    };
  }
}

/** The prototype's is looked up each time, since the app may wrap it later. */
function current(target: object): CreateRunner {
  type Owner = { createQueryRunner: CreateRunner };
  if (Object.hasOwn(target, 'createQueryRunner')) return (target as Owner).createQueryRunner;
  return function (this: object, mode) {
    return (Object.getPrototypeOf(target) as Owner).createQueryRunner.call(this, mode);
  };
}
