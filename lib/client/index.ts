/** @module nestjs-typeorm-idempotency/client */
export type {
  EffectState,
  EffectStatus,
  HoldState,
  OperationState,
  OperationStatus,
} from '../protocol/status.js';
export { createIdempotentClient, type IdempotentClient, type NewOperation } from './client.js';
export type { DeliverOptions, HeaderList, IdempotentClientOptions } from './client.options.js';
export { deriveKey, type Id } from './derive-key.js';
export type { Duration } from './duration.js';
export type { Instruction, InstructionInput } from './instruction.js';
export type {
  Evidence,
  EvidenceFor,
  NextStep,
  NextSteps,
  Outcome,
  Reason,
  Reply,
  State,
  Steps,
} from './outcome.js';
