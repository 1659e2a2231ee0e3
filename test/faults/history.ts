import type { OperationStatus } from 'nestjs-typeorm-idempotency';
import type { Instruction } from './payments.js';

/** One request, and what its client saw. */
export interface Delivery {
  id: string;
  instruction: Instruction;
  /** Epoch milliseconds. */
  sent: number;
  ended: number;
  /** Absent where no answer came. */
  status?: number;
  body?: string;
  replayed?: boolean;
  /** A problem's code. */
  code?: string;
}

/** One request for a key's status, and its answer. */
export interface Inquiry {
  key: string;
  /** Epoch milliseconds. */
  sent: number;
  ended: number;
  state: OperationStatus['state'];
}

export const INTERRUPTED = 'idempotency_interrupted';

/** Whether the client has its answer, and stops retrying. */
export function isFinal({ status, replayed, code }: Delivery): boolean {
  if (replayed || code === INTERRUPTED) return true;
  return status !== undefined && status !== 409 && status < 500;
}

export function outcomeOf({ status, replayed, code }: Delivery): string {
  if (status === undefined) return 'no answer';
  return [status, replayed ? 'replayed' : code].filter(Boolean).join(' ');
}
