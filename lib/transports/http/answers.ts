import type { StoredResponse } from '../../operation/delivery.js';
import type { IdempotencyError } from '../../idempotency.error.js';
import type { Answer } from '../../keys/claim-result.js';
import { HEADERS } from '../../protocol/headers.js';
import {
  PROBLEM_CONTENT_TYPE,
  PROBLEMS,
  type IdempotencyProblem,
  type IdempotencyProblemCode,
  type ProblemKind,
} from '../../protocol/problems.js';

/** These problems concern an earlier operation, so they link to its status. */
const LATE: readonly IdempotencyProblemCode[] = [
  'idempotency_key_expired',
  'idempotency_operation_held',
  'idempotency_response_erased',
];

export interface ProblemLinks {
  docsUrl?: string;
  statusUrl?: string;
}

export function responseFor(answer: Answer, links: ProblemLinks): StoredResponse {
  switch (answer.kind) {
    case 'replayed': {
      const { response } = answer;
      const headers = { ...response.headers, [HEADERS.replayed.toLowerCase()]: 'true' };
      return { ...response, headers };
    }
    case 'reconciled': {
      const status = answer.status.responseStatus ?? 200;
      const headers = {
        'content-type': 'application/json; charset=utf-8',
        [HEADERS.reconciled.toLowerCase()]: 'true',
      };
      const hasBody = ![204, 205, 304].includes(status);
      return { status, headers, body: Buffer.from(hasBody ? JSON.stringify(answer.status) : '') };
    }
    case 'refused':
      return problemFor(answer.error, links);
  }
}

function problemType(code: IdempotencyProblemCode, docsUrl: string | undefined): string {
  return docsUrl ? `${docsUrl}#${code}` : `urn:idempotency:${code}`;
}

export function problemFor(
  { code, message }: IdempotencyError,
  links: ProblemLinks,
): StoredResponse {
  const { status, title, retryAfter }: ProblemKind = PROBLEMS[code];
  const statusUrl = LATE.includes(code) ? links.statusUrl : undefined;
  const type = problemType(code, links.docsUrl);
  const problem: IdempotencyProblem = { type, title, status, detail: message, code, statusUrl };
  const headers = {
    'content-type': PROBLEM_CONTENT_TYPE,
    'cache-control': 'no-store',
    ...(retryAfter && { 'retry-after': String(retryAfter) }),
  };
  return { status, headers, body: Buffer.from(JSON.stringify(problem)) };
}
