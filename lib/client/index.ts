/** @module nestjs-typeorm-idempotency/client */
export type {
  EffectState,
  EffectStatus,
  HoldState,
  OperationState,
  OperationStatus,
} from '../protocol/status.js';
export { createIdempotentClient, type IdempotentClient, type NewOperation } from './client.js';
export type { DeliverOptions, RequestHeaders, IdempotentClientOptions } from './client.options.js';
export { deriveKey, type KeyPart } from './derive-key.js';
export type { Duration } from './duration.js';
export type { Instruction, InstructionInput } from './instruction.js';
export type {
  OutcomeEvidence,
  EvidenceForReason,
  NextStep,
  NextStepList,
  Outcome,
  OutcomeReason,
  Reply,
  OutcomeState,
  NextStepsByOutcome,
} from './outcome.js';
