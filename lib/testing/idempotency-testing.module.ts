import { Global, Inject, Module, type CallHandler } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import type { IdempotencyInterceptor } from '../core/discovery/idempotency.interceptor.js';
import { IdempotencyService } from '../idempotency.service.js';
import { INTERCEPTOR } from '../core/idempotency.tokens.js';
import { OperationLedger } from '../ledger/operation-ledger.js';
import { EffectOutbox } from '../outbox/api/effect-outbox.js';
import { ledgerStandIn, outboxStandIn, serviceStandIn, type EnqueuedEffect } from './stand-ins.js';

const ENQUEUED = Symbol('enqueued');

const handle = (_context: unknown, next: CallHandler): ReturnType<CallHandler['handle']> =>
  next.handle();

const interceptor: Pick<IdempotencyInterceptor, 'intercept' | 'interceptLast'> = {
  intercept: handle,
  interceptLast: handle,
};

/**
 * Takes the place of `IdempotencyModule` in a test that has no database. Every handler just runs,
 * each time, and nothing is stored or rolled back.
 *
 * It provides stand-ins, whose methods a test can spy on or replace:
 *
 * - `IdempotencyService` runs whatever it is given, at once. `current()` always gives an attempt,
 *   whose `manager` is the test's `EntityManager` provider, or that of its `DataSource`.
 * - `EffectOutbox` adds to `enqueued`, and sends nothing.
 * - `OperationLedger` finds nothing, and accepts every decision.
 */
@Global()
@Module({
  providers: [
    { provide: ENQUEUED, useFactory: () => [] },
    { provide: INTERCEPTOR, useValue: interceptor },
    { provide: IdempotencyService, inject: [ModuleRef], useFactory: serviceStandIn },
    { provide: EffectOutbox, inject: [ENQUEUED], useFactory: outboxStandIn },
    { provide: OperationLedger, useFactory: ledgerStandIn },
  ],
  exports: [INTERCEPTOR, IdempotencyService, EffectOutbox, OperationLedger],
})
export class IdempotencyTestingModule {
  /** What the testing module's code has enqueued, oldest first. */
  readonly enqueued: EnqueuedEffect[];

  /** @internal */
  constructor(@Inject(ENQUEUED) enqueued: EnqueuedEffect[]) {
    this.enqueued = enqueued;
  }
}
