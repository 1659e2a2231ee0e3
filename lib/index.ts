export { IdempotencyError } from './idempotency.error.js';
export type { IdempotencyEvents } from './idempotency.events.js';
export { IdempotencyModule } from './idempotency.module.js';
export type { IdempotencyModuleOptions, IdempotentOptions } from './idempotency.options.js';
export { idempotencyEntities, idempotencyMigrations } from './idempotency.schema.js';
export { IdempotencyService, type CurrentAttempt } from './idempotency.service.js';
export { Idempotent } from './idempotent.decorator.js';
export { IdempotencyRecord } from './keys/idempotency-record.entity.js';
export { LedgerError } from './ledger/ledger.error.js';
export { OperationLedger, type Decision } from './ledger/operation-ledger.js';
export type { IssuedIntent } from './ledger/review/reviews.js';
export type { OperationSelector } from './ledger/status/status.reader.js';
export {
  EffectHandler,
  type Effect,
  type EffectLookup,
} from './outbox/effect-handler.decorator.js';
export { EffectOutbox } from './outbox/effect-outbox.js';
export { EffectNotSentError, EffectRefusedError } from './outbox/effect.errors.js';
export type { IdempotencyContract } from './protocol/contract.js';
export type { EffectStatus, OperationStatus } from './protocol/status.js';
export type { IdempotencyProblem, IdempotencyProblemCode } from './protocol/problems.js';
export type { RunOptions } from './transports/jobs/job.transport.js';
