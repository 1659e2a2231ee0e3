import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { DiscoveryService } from '@nestjs/core';
import { Overrides } from './overrides.js';

const REQUIRES_NEW = 'REQUIRES_NEW';
/** What tells the `TransactionHost` of @nestjs-cls/transactional, without loading that package. */
const HOST_METHODS = ['withTransaction', 'withoutTransaction', 'isTransactionActive'];

type Method = (...args: unknown[]) => unknown;

/** Both libraries go from choosing a propagation to `transaction()` without awaiting anything. */
let isRequired = false;

/** Whether the `transaction()` that is being called comes from a `REQUIRES_NEW`. */
export function takeRequiresNew(): boolean {
  const wasRequired = isRequired;
  isRequired = false;
  return wasRequired;
}

function callWith(propagation: unknown, call: () => unknown): unknown {
  isRequired = propagation === REQUIRES_NEW;
  try {
    return call();
  } finally {
    isRequired = false;
  }
}

/** Learns of `REQUIRES_NEW` from @nestjs-cls/transactional, whose decorator calls `withTransaction`. */
export class TransactionHosts implements OnModuleInit, OnApplicationShutdown {
  private readonly overrides = new Overrides();
  private hasStarted = false;

  constructor(private readonly discovery: DiscoveryService) {}

  onModuleInit(): void {
    if (this.hasStarted) return;
    this.hasStarted = true;
    for (const { metatype, instance } of this.discovery.getProviders()) {
      const prototype = Object(metatype?.prototype) as object;
      if (!HOST_METHODS.every((method) => method in prototype)) continue;
      const host = instance as { withTransaction: Method };
      const withTransaction = host.withTransaction.bind(host);
      this.overrides.set(host, 'withTransaction', (...args: unknown[]) =>
        callWith(args[0], () => withTransaction(...args)),
      );
    }
  }

  onApplicationShutdown(): void {
    this.overrides.restore();
  }
}

const libraryOverrides = new Overrides();
let dataSources = 0;

/**
 * Learns of `REQUIRES_NEW` from typeorm-transactional, which tells nobody of a call's propagation,
 * and has wrapped the app's methods before the module loads. Its `switch` reads the members of
 * `Propagation` up to the one that matches, and then calls `runInNewHookContext`.
 *
 * @returns What ends the watch.
 */
export function watchPropagation(propagations: object, hooks: object): () => void {
  if (dataSources++ === 0) {
    let lastRead: unknown;
    for (const [name, value] of Object.entries<unknown>({ ...propagations })) {
      libraryOverrides.define(propagations, name, { get: () => (lastRead = value) });
    }
    const { runInNewHookContext } = hooks as { runInNewHookContext: Method };
    libraryOverrides.set(hooks, 'runInNewHookContext', (context: unknown, work: Method) => {
      const propagation = lastRead;
      return runInNewHookContext(context, () => callWith(propagation, work));
    });
  }
  return () => {
    if (--dataSources === 0) libraryOverrides.restore();
  };
}
