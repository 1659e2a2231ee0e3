import { Logger } from '@nestjs/common';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import type { StoredResponse } from '../../operation/delivery.js';
import type { IdempotencyError } from '../../idempotency.error.js';
import type { Answer } from '../../keys/claim-result.js';
import { HEADERS } from '../../../protocol/headers.js';
import {
  PROBLEM_CONTENT_TYPE,
  PROBLEMS,
  type IdempotencyProblem,
  type IdempotencyProblemCode,
  type ProblemKind,
} from '../../../protocol/problems.js';

/** These problems concern an earlier operation, so they link to its status. */
const LATE: readonly IdempotencyProblemCode[] = [
  'idempotency_interrupted',
  'idempotency_key_expired',
  'idempotency_operation_held',
  'idempotency_response_erased',
];

export function linksToStatus(code: IdempotencyProblemCode): boolean {
  return LATE.includes(code);
}

export interface ProblemSetting extends Pick<
  IdempotencyModuleOptions,
  'docsUrl' | 'formatProblem'
> {
  /** The platform's, as the app's own filters get it. */
  request: unknown;
  statusUrl?: string;
}

export function responseFor(answer: Answer, setting: ProblemSetting): StoredResponse {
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
      return problemFor(answer.error, setting);
  }
}

function problemType(code: IdempotencyProblemCode, docsUrl: string | undefined): string {
  return docsUrl ? `${docsUrl}#${code}` : `urn:idempotency:${code}`;
}

export function problemFor(
  { code, message }: IdempotencyError,
  setting: ProblemSetting,
): StoredResponse {
  const { status, title, retryAfter }: ProblemKind = PROBLEMS[code];
  const statusUrl = linksToStatus(code) ? setting.statusUrl : undefined;
  const type = problemType(code, setting.docsUrl);
  const problem: IdempotencyProblem = { type, title, status, detail: message, code, statusUrl };
  const formatted = format(problem, setting);
  const headers = {
    'content-type': formatted ? 'application/json; charset=utf-8' : PROBLEM_CONTENT_TYPE,
    'cache-control': 'no-store',
    ...(retryAfter && { 'retry-after': String(retryAfter) }),
    // A client cannot know where the app's format puts the code.
    ...(formatted && { [HEADERS.problem.toLowerCase()]: code }),
  };
  return { status, headers, body: Buffer.from(formatted ?? JSON.stringify(problem)) };
}

/** The body in the app's format. A fault in that must not cost the caller its answer. */
function format(
  problem: IdempotencyProblem,
  { formatProblem, request }: ProblemSetting,
): string | undefined {
  if (!formatProblem) return undefined;
  try {
    const body: unknown = formatProblem({ ...problem }, request);
    if (typeof body === 'object' && body !== null && !('then' in body)) return JSON.stringify(body);
    Promise.resolve(body).catch(() => undefined);
    throw new TypeError('It must return an object, and cannot be async.');
  } catch (error) {
    const message = `"formatProblem" failed, so ${problem.code} was sent in the default format.`;
    new Logger('Idempotency').error(message, (error as Error | undefined)?.stack);
    return undefined;
  }
}
