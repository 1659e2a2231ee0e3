/** @module nestjs-typeorm-idempotency */
export { IdempotencyError } from './idempotency.error.js';
export type { IdempotencyEvents } from './idempotency.events.js';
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
} from './idempotency.options.js';
export { idempotencyEntities, idempotencyMigrations } from './idempotency.schema.js';
export { IdempotencyService, type CurrentAttempt } from './idempotency.service.js';
export { Idempotent, SkipIdempotency } from './idempotent.decorator.js';
export { IdempotencyRecord } from './keys/idempotency-record.entity.js';
export type { DecisionKind } from './ledger/entities/decision.entity.js';
export { LedgerError } from './ledger/ledger.error.js';
export {
  OperationLedger,
  type AuthorizeOptions,
  type Decision,
  type ResolveOptions,
} from './ledger/operation-ledger.js';
export type { ApprovedParameters } from './ledger/review/approval.js';
export type { GapCorrection, GapDeclaration } from './ledger/review/gaps.js';
export type { IssuedIntent } from './ledger/review/reviews.js';
export type { AuthorAndReason } from './ledger/review/signature.js';
export type { OperationSelector } from './ledger/status/status.reader.js';
export {
  EffectHandler,
  type Effect,
  type EffectHandlerOptions,
  type EffectLookup,
  type EffectOutcome,
} from './outbox/effect-handler.decorator.js';
export { EffectOutbox, type EffectSettlement } from './outbox/effect-outbox.js';
export { EffectNotSentError, EffectRefusedError } from './outbox/effect.errors.js';
export type { AfterWindow, IdempotencyContract, OperationContract } from './protocol/contract.js';
export type {
  EffectState,
  EffectStatus,
  HoldState,
  OperationState,
  OperationStatus,
} from './protocol/status.js';
export type { IdempotencyProblem, IdempotencyProblemCode } from './protocol/problems.js';
export type { RunOptions } from './transports/jobs/run.options.js';
