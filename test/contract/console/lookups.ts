import type { Type } from '@nestjs/common';
import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { AsyncLocalStorage } from 'node:async_hooks';
import type { TestApp } from '../../support/index.js';

const deciding = new AsyncLocalStorage<true>();

/** A worker looks up what is unknown by itself, which would leave staff nothing to decide. */
export const workerLookups = { areAnswered: false };

/** The handler, whose `lookup` answers only a person's decision, unless a test says otherwise. */
export function answeringStaff(handler: Type): Type {
  return class extends handler {
    constructor() {
      super();
      const lookup = this.lookup?.bind(this);
      if (!lookup) return;
      this.lookup = async (effect) =>
        deciding.getStore() || workerLookups.areAnswered ? lookup(effect) : { state: 'unknown' };
    }
  };
}

export function isDeciding(): boolean {
  return deciding.getStore() === true;
}

/** Tells the lookups of the app's decisions from those of its workers. */
export function markDecisions({ nest }: TestApp): void {
  const methods = [
    [nest.get(OperationLedger), 'decide'],
    [nest.get(OperationLedger), 'decideAll'],
    [nest.get(EffectOutbox), 'settle'],
  ] as const;
  for (const [service, name] of methods) {
    const method = service[name].bind(service);
    service[name] = (...args) => deciding.run(true, method, ...args);
  }
}
