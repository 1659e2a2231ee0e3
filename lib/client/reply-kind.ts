import type { OperationContract } from '../protocol/contract.js';
import { HEADERS } from '../protocol/headers.js';
import type { IdempotencyProblem } from '../protocol/problems.js';
import type { OperationStatus } from '../protocol/status.js';
import type { Finding, Reply } from './outcome.js';

export type ReplyKind =
  | { kind: 'final'; finding: Finding }
  /** Worth another send. `harmless`: this one is known to have done nothing. */
  | { kind: 'passing'; harmless: boolean }
  /** A 4xx that speaks for this send alone: a guard or proxy knows nothing of the earlier ones. */
  | { kind: 'refusal' }
  /** Another request came first. The status is no help: it is that one's, or of nothing. */
  | { kind: 'rival'; reason: 'key_reused' | 'operation_exists' }
  /** Only the status can say what it means; `otherwise` holds if that settles nothing. */
  | { kind: 'unclear'; otherwise: Finding };

export function isMarked({ headers }: Reply, mark: 'replayed' | 'reconciled'): boolean {
  return headers.get(HEADERS[mark]) === 'true';
}

export function isPassing({ status }: Reply): boolean {
  return status >= 500 || [408, 425, 429].includes(status);
}

export function isUnauthorized({ status }: Reply): boolean {
  return status === 401 || status === 403;
}

/** Such a refusal is about the bytes, so any other copy of the instruction meets it too. */
export function refusesContent({ status }: Reply): boolean {
  return [400, 413, 415, 422].includes(status);
}

/** What an answer says of its instruction. With `external`, no error rules out an effect. */
export function classifyReply(reply: Reply, contract: OperationContract | undefined): ReplyKind {
  const { status } = reply;
  const external = Boolean(contract?.external);
  const unclear: ReplyKind = { kind: 'unclear', otherwise: ['uncertain', 'unconfirmed'] };

  if (isMarked(reply, 'replayed')) {
    if (status < 400) return { kind: 'final', finding: ['succeeded', 'replayed'] };
    return status < 500 && !external ? { kind: 'final', finding: ['failed', 'refused'] } : unclear;
  }
  if (status >= 200 && status < 300) return { kind: 'final', finding: ['succeeded', 'executed'] };
  // A redirect is the handler's success or a gateway's login page. Browsers show it as status 0.
  if (status < 400) return unclear;

  switch ((reply.body as Partial<IdempotencyProblem> | null)?.code) {
    case 'idempotency_key_in_progress':
      return { kind: 'passing', harmless: false };
    case 'idempotency_busy':
      return { kind: 'passing', harmless: true };
    // The writes are undone, but only a contract can say that there was nothing else.
    case 'idempotency_timeout':
    case 'idempotency_rolled_back':
    case 'idempotency_response_too_large':
      return { kind: 'passing', harmless: contract?.external === null };
    case 'idempotency_operation_held':
      return { kind: 'unclear', otherwise: ['held', 'review'] };
    case 'idempotency_key_reused':
      return { kind: 'rival', reason: 'key_reused' };
    case 'idempotency_operation_exists':
      return { kind: 'rival', reason: 'operation_exists' };
    case 'idempotency_key_expired':
      return { kind: 'unclear', otherwise: ['uncertain', 'past_window'] };
    case 'idempotency_response_erased':
      return unclear;
    default:
      if (!isPassing(reply)) return { kind: 'refusal' };
      return { kind: 'passing', harmless: !external && (status === 425 || status === 429) };
  }
}

/** `undefined` for `not_found`, whose meaning depends on the instruction's age. */
export function judgeStatus(status: OperationStatus | undefined): Finding | undefined {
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
