/** @module nestjs-typeorm-idempotency */
export { IdempotencyError } from './core/idempotency.error.js';
export type { IdempotencyEvents } from './core/idempotency.events.js';
export { IdempotencyModule } from './idempotency.module.js';
export type {
  AppValue,
  ConsoleOptions,
  DispatchOptions,
  Duration,
  IdempotencyModuleOptions,
  IdempotentOptions,
  Identifier,
  IsolationLevel,
  LedgerOptions,
  MaybeIdentifier,
  RoutesOptions,
} from './core/idempotency.options.js';
export { idempotencyEntities, idempotencyMigrations } from './idempotency.schema.js';
export { IdempotencyService, type CurrentAttempt } from './idempotency.service.js';
export { Idempotent, SkipIdempotency } from './core/discovery/idempotent.decorator.js';
export { listRoutes } from './core/discovery/list-routes.js';
export type { RouteInfo } from './core/discovery/route-info.js';
export { IdempotencyRecord } from './core/keys/idempotency-record.entity.js';
export { IdempotencyLease } from './core/leases/idempotency-lease.entity.js';
export type { DecisionKind } from './ledger/entities/decision.entity.js';
export type { ErasureResult } from './ledger/erasure.js';
export { LedgerError } from './ledger/ledger.error.js';
export {
  OperationLedger,
  type AuthorizeOptions,
  type ResolveOptions,
} from './ledger/operation-ledger.js';
export type { ApprovedParameters } from './ledger/review/approval.js';
export type { GapCorrection, GapDeclaration } from './ledger/review/gaps.js';
export type {
  BulkAction,
  BulkResult,
  DecideAllOptions,
} from './ledger/decisions/bulk-decisions.js';
export type {
  Action,
  ActionTarget,
  DecideOptions,
  DecisionResult,
  IssuedIntent,
} from './ledger/decisions/command.js';
export type { AvailableAction } from './ledger/decisions/rules.js';
export type { DisplayStatus } from './ledger/entities/entry.entity.js';
export type {
  Decision,
  EffectHistory,
  IntentHistory,
  ListOptions,
  OperationHistory,
  OperationPage,
  Overview,
  RequestHistory,
} from './ledger/history/operation-history.js';
export type { SearchMatch } from './ledger/search/matching.js';
export type { SearchResult } from './ledger/search/operation-search.js';
export type { AuthorAndReason } from './ledger/review/signature.js';
export type { OperationSelector } from './ledger/status/status.reader.js';
export {
  EffectHandler,
  type Effect,
  type EffectHandlerOptions,
  type EffectLookup,
  type EffectOutcome,
} from './outbox/api/effect-handler.decorator.js';
export { EffectOutbox, type EffectSettlement } from './outbox/api/effect-outbox.js';
export type { EnqueueOptions } from './outbox/api/enqueue.options.js';
export type { EffectStats } from './outbox/storage/effect-counts.js';
export { EffectNotSentError, EffectRefusedError } from './outbox/api/effect.errors.js';
export type { AfterWindow, IdempotencyContract, OperationContract } from './protocol/contract.js';
export type {
  EffectState,
  EffectStatus,
  HoldState,
  OperationState,
  OperationStatus,
} from './protocol/status.js';
export type { IdempotencyProblem, IdempotencyProblemCode } from './protocol/problems.js';
export type { RunOptions } from './core/transports/jobs/run.options.js';
