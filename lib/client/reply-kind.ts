import type { OperationContract } from '../protocol/contract.js';
import { HEADERS } from '../protocol/headers.js';
import type { IdempotencyProblem } from '../protocol/problems.js';
import type { OperationStatus } from '../protocol/status.js';
import type { Conclusion, Reply } from './outcome.js';

export type ReplyKind =
  | { kind: 'final'; conclusion: Conclusion }
  /** Worth another send. `harmless`: this one is known to have done nothing. */
  | { kind: 'transient'; harmless: boolean }
  /** A 4xx that rules out only this send, since a guard or proxy knows nothing of earlier ones. */
  | { kind: 'refusal' }
  /** Another request has the key or business id. A status would not describe this instruction. */
  | { kind: 'taken'; reason: 'key_reused' | 'operation_exists' }
  /** The status must be asked for. `otherwise` applies if that gives no conclusion either. */
  | { kind: 'unclear'; otherwise: Conclusion };

export function hasFlag({ headers }: Reply, flag: 'replayed' | 'reconciled'): boolean {
  return headers.get(HEADERS[flag]) === 'true';
}

export function isTransient({ status }: Reply): boolean {
  return status >= 500 || [408, 425, 429].includes(status);
}

export function isUnauthorized({ status }: Reply): boolean {
  return status === 401 || status === 403;
}

/** Such a refusal is about the bytes, so any other copy of the instruction is refused too. */
export function refusesContent({ status }: Reply): boolean {
  return [400, 413, 415, 422].includes(status);
}

/** What an answer says of its instruction. With `external`, no error rules out an effect. */
export function classifyReply(reply: Reply, contract: OperationContract | undefined): ReplyKind {
  const { status } = reply;
  const external = Boolean(contract?.external);
  const unclear: ReplyKind = { kind: 'unclear', otherwise: ['uncertain', 'unconfirmed'] };
  const spent: ReplyKind = { kind: 'final', conclusion: ['uncertain', 'unsettled'] };
  // A handler that is not in a transaction may have written before an error, or go on after it.
  // A guest's never is in one.
  const undoesAll = !external && contract?.ambient !== false && !contract?.acceptsGuests;

  if (hasFlag(reply, 'replayed')) {
    if (status < 400) return { kind: 'final', conclusion: ['succeeded', 'replayed'] };
    // Such an error is stored when its attempt did something that no rollback undid.
    if (isTransient(reply)) return spent;
    return external ? unclear : { kind: 'final', conclusion: ['failed', 'refused'] };
  }
  if (status >= 200 && status < 300)
    return { kind: 'final', conclusion: ['succeeded', 'executed'] };
  // A redirect is the handler's success or a gateway's login page. Browsers show it as status 0.
  if (status < 400) return unclear;

  switch (problemCodeOf(reply)) {
    case 'idempotency_key_in_progress':
      return { kind: 'transient', harmless: false };
    case 'idempotency_busy':
      return { kind: 'transient', harmless: true };
    // The writes are undone, but only the contract can say that no other system was called.
    case 'idempotency_timeout':
    case 'idempotency_rolled_back':
      return { kind: 'transient', harmless: !!contract && undoesAll };
    case 'idempotency_interrupted':
      return spent;
    case 'idempotency_operation_held':
      return { kind: 'unclear', otherwise: ['held', 'review'] };
    case 'idempotency_key_reused':
      return { kind: 'taken', reason: 'key_reused' };
    case 'idempotency_operation_exists':
      return { kind: 'taken', reason: 'operation_exists' };
    case 'idempotency_key_expired':
      return { kind: 'unclear', otherwise: ['uncertain', 'past_window'] };
    case 'idempotency_response_erased':
      return unclear;
    default:
      if (!isTransient(reply)) return { kind: 'refusal' };
      return { kind: 'transient', harmless: undoesAll && (status === 425 || status === 429) };
  }
}

/** Under `formatProblem` the body is the app's own, and a header has the code. */
function problemCodeOf({ headers, body }: Reply): string | undefined {
  return headers.get(HEADERS.problem) ?? (body as Partial<IdempotencyProblem> | null)?.code;
}

/** `undefined` for `not_found`, whose meaning depends on the instruction's age. */
export function concludeFromStatus(status: OperationStatus | undefined): Conclusion | undefined {
  switch (status?.state) {
    case undefined:
    case 'not_found':
      return undefined;
    case 'completed':
      return ['succeeded', 'reconciled'];
    case 'failed':
      return ['failed', 'refused'];
    case 'held':
      return ['held', 'review'];
    case 'in_progress':
      return ['uncertain', 'in_progress'];
    default:
      return ['uncertain', 'unsettled'];
  }
}

/** A reconciled answer whose original code allows no body, such as 204, has only that code. */
export function reconciledStatus({ status, body }: Reply, operation: string): OperationStatus {
  const state = status < 400 ? 'completed' : 'unknown';
  return { operation, state, responseStatus: status, ...(body as Partial<OperationStatus>) };
}
