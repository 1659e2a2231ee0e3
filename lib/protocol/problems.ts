export interface ProblemKind {
  readonly status: number;
  readonly title: string;
  /** Seconds for `Retry-After`, on problems that pass without the caller changing anything. */
  readonly retryAfter?: number;
}

/** Every problem that the module answers with, by its `code`. */
export const PROBLEMS = {
  invalid_idempotency_key: { status: 400, title: 'Invalid idempotency key' },
  idempotency_key_required: { status: 400, title: 'Idempotency key required' },
  idempotency_account_required: { status: 400, title: 'Account required' },
  idempotency_body_too_deep: { status: 400, title: 'Body nested too deeply' },
  idempotency_first_sent_invalid: { status: 400, title: 'Invalid Idempotency-First-Sent' },
  idempotency_business_id_invalid: { status: 400, title: 'Invalid business id' },
  idempotency_key_in_progress: { status: 409, title: 'Attempt in progress', retryAfter: 1 },
  idempotency_response_erased: { status: 410, title: 'Response not kept' },
  idempotency_upload_too_large: { status: 413, title: 'Upload too large' },
  idempotency_key_reused: { status: 422, title: 'Idempotency key reused' },
  idempotency_key_expired: { status: 422, title: 'Idempotency key expired' },
  idempotency_operation_exists: { status: 422, title: 'Operation already exists' },
  idempotency_intent_invalid: { status: 422, title: 'Invalid intent' },
  idempotency_operation_held: { status: 423, title: 'Operation held for review' },
  idempotency_record_unreadable: { status: 500, title: 'Record unreadable' },
  idempotency_rolled_back: { status: 500, title: 'Attempt rolled back' },
  idempotency_outcome_unknown: { status: 500, title: 'Outcome unknown' },
  idempotency_interrupted: { status: 500, title: 'Attempt interrupted' },
  idempotency_busy: { status: 503, title: 'No connection available', retryAfter: 1 },
  idempotency_timeout: { status: 503, title: 'Attempt timed out' },
} as const satisfies Record<string, ProblemKind>;

/**
 * The `code` of a problem or an `IdempotencyError`.
 *
 * @useDeclaredType
 */
export type IdempotencyProblemCode = keyof typeof PROBLEMS;

/** An RFC 9457 problem, as sent in `application/problem+json`. */
export interface IdempotencyProblem {
  type: string;
  title: string;
  status: number;
  detail: string;
  code: IdempotencyProblemCode;
  /** On a problem about an earlier attempt, where the status routes are mounted: the path of the operation's status. */
  statusUrl?: string;
}

export const PROBLEM_CONTENT_TYPE = 'application/problem+json';
