import type { Type } from '@nestjs/common';
import { MetadataScanner, type ModuleRef } from '@nestjs/core';
import { DataSource, EntityManager } from 'typeorm';
import { IdempotencyService, type CurrentAttempt } from '../idempotency.service.js';
import { INTENT_LIFETIME } from '../ledger/decisions/command.js';
import { OperationLedger } from '../ledger/operation-ledger.js';
import { EffectOutbox } from '../outbox/api/effect-outbox.js';

/** One call of `EffectOutbox.enqueue` under `IdempotencyTestingModule`. */
export interface EnqueuedEffect {
  name: string;
  payload: unknown;
  /** Present if the call had any. */
  options?: object;
}

/** The methods that have a result. One that is added to a service does not compile until it is here. */
type Answers<Service> = Partial<Service> & {
  [
    Name in keyof Service as Service[Name] extends (...args: never[]) => Promise<void>
      ? never
      : Name
  ]: Service[Name];
};

/** Has every method of `type`. Those without an answer do nothing. */
function standIn<Service>(type: Type<Service>, answers: Answers<Service>): Service {
  const names = new MetadataScanner().getAllMethodNames(type.prototype as object);
  const methods = names.map((name) => [name, () => Promise.resolve()]);
  return { ...Object.fromEntries(methods), ...answers } as Service;
}

export function serviceStandIn(moduleRef: ModuleRef): IdempotencyService {
  const attempt: Omit<CurrentAttempt, 'manager'> = {
    operation: 'test',
    account: 'test-account',
    key: 'test-key',
    downstreamKey: (name) => `test-key-${name}`,
    providerRefused: () => undefined,
  };
  Object.defineProperty(attempt, 'manager', { get: () => managerOf(moduleRef) });
  return standIn(IdempotencyService, {
    run: async (_job, work) => work(),
    outside: async (work) => work(),
    afterCommit: (callback) => void callback(),
    current: () => attempt as CurrentAttempt,
    eraseResponses: () => Promise.resolve({ erased: 0, left: 0 }),
  });
}

export function outboxStandIn(enqueued: EnqueuedEffect[]): EffectOutbox {
  return standIn(EffectOutbox, {
    enqueue(name, payload, options) {
      const position = enqueued.push({ name, payload, ...(options && { options }) });
      return Promise.resolve({ key: `test-effect-${position}` });
    },
    stats: () => Promise.resolve([]),
    retry: () => Promise.resolve(0),
  });
}

export function ledgerStandIn(): OperationLedger {
  return standIn(OperationLedger, {
    find: ({ operation }) => Promise.resolve({ operation, state: 'not_found' }),
    decisions: () => Promise.resolve([]),
    history: () => Promise.resolve(undefined),
    list: () => Promise.resolve({ operations: [] }),
    overview: () => Promise.resolve({ total: 0, groups: [], failing: [], readAt: new Date() }),
    search: () => Promise.resolve({ found: [], ignored: [], isTooLong: false, isPartial: false }),
    decide: () => Promise.resolve({ message: 'Saved.' }),
    decideAll: () => Promise.resolve({ results: [], left: 0 }),
    release: () => Promise.resolve(0),
    authorize: () =>
      Promise.resolve({ intent: 'test-intent', expiresAt: new Date(Date.now() + INTENT_LIFETIME) }),
  });
}

function managerOf(moduleRef: ModuleRef): EntityManager {
  const provided = <T>(type: Type<T>): T | undefined => {
    try {
      return moduleRef.get(type, { strict: false });
    } catch {
      return undefined;
    }
  };
  const manager = provided(EntityManager) ?? provided(DataSource)?.manager;
  if (manager) return manager;
  throw new Error(
    `current().manager has no database under IdempotencyTestingModule. Add a mock to the test's ` +
      `providers, as { provide: EntityManager, useValue: manager }.`,
  );
}
