import type { OperationStatus } from '../protocol/status.js';
import type { Instruction } from './instruction.js';

/** An answer, read to its end. */
export interface Reply<Body = unknown> {
  status: number;
  headers: Headers;
  /** Parsed if it is JSON, and otherwise text. */
  body: Body;
  bytes: Uint8Array;
}

/**
 * - `deliver`: deliver the same instruction again, later.
 * - `check`: ask for its status again, later.
 * - `authenticate`: renew the credentials, as the same account.
 * - `correct`: fix the request, and give it a new key with `prepareNew`.
 * - `escalate`: have a person find out what happened.
 * - `authorize`: if a second effect is wanted, get an intent and pass it to `prepareNew`.
 */
export type NextStep = 'deliver' | 'check' | 'authenticate' | 'correct' | 'escalate' | 'authorize';

/** Every state and reason, with the steps that are safe after it. */
const NEXT_STEPS = {
  succeeded: { executed: [], replayed: [], reconciled: [] },
  failed: {
    refused: ['correct'],
    unauthorized: ['authenticate', 'deliver'],
    deadline: ['deliver'],
    aborted: ['deliver'],
    no_window: ['deliver'],
    key_reused: ['escalate'],
    operation_exists: ['escalate', 'authorize'],
  },
  uncertain: {
    unauthorized: ['authenticate', 'deliver'],
    deadline: ['deliver', 'check'],
    aborted: ['deliver', 'check'],
    no_window: ['escalate'],
    past_window: ['check', 'escalate'],
    unconfirmed: ['check', 'escalate'],
    unsettled: ['check', 'escalate'],
    in_progress: ['check'],
    not_found: ['deliver'],
    key_reused: ['escalate'],
    operation_exists: ['escalate', 'authorize'],
  },
  held: { review: ['check', 'escalate', 'authorize'] },
} as const satisfies Record<string, Record<string, readonly NextStep[]>>;

/**
 * The safe next steps, by state and reason.
 *
 * @useDeclaredType
 */
export type NextStepsByOutcome = typeof NEXT_STEPS;
/** The state of an outcome. */
export type OutcomeState = keyof NextStepsByOutcome;
/** The reasons that an outcome in that state can have. */
export type OutcomeReason<S extends OutcomeState> = keyof NextStepsByOutcome[S];

/** The steps that are safe. `includes` accepts any step, so that a caller can test for one. */
export interface NextStepList<Step> extends ReadonlyArray<Step> {
  includes(step: Step | NextStep): boolean;
}

/** What the client saw before it reached an outcome. */
export interface OutcomeEvidence {
  /** The last answer, if there was one. */
  response?: Reply;
  /** What the server last said of the key, if it was asked after the last send. */
  status?: OperationStatus;
  /** The last answer's `Retry-After`, in milliseconds. */
  retryAfter?: number;
  /** What `fetch` or `headers` last threw, or the signal's reason. */
  cause?: unknown;
}

/** The evidence that an outcome with that reason is sure to have. */
export type EvidenceForReason<R, Body> = R extends 'executed' | 'replayed'
  ? { response: Reply<Body> }
  : R extends 'reconciled'
    ? { status: OperationStatus; response?: undefined }
    : OutcomeEvidence;

/** How a delivery ended. `failed` is known to have had no effect; `uncertain` may have had one. */
export type Outcome<Body = unknown> = {
  [S in OutcomeState]: {
    [R in OutcomeReason<S>]: {
      state: S;
      reason: R;
      next: NextStepList<NextStepsByOutcome[S][R] extends readonly (infer Step)[] ? Step : never>;
      instruction: Instruction;
    } & EvidenceForReason<R, Body>;
  }[OutcomeReason<S>];
}[OutcomeState];

/** A state and its reason. */
export type Conclusion = {
  [S in OutcomeState]: readonly [state: S, reason: OutcomeReason<S>];
}[OutcomeState];

export function outcomeOf(
  [state, reason]: Conclusion,
  instruction: Instruction,
  evidence: OutcomeEvidence,
): Outcome {
  const steps: Record<string, readonly NextStep[]> = NEXT_STEPS[state];
  const outcome: object = { state, reason, next: steps[reason]?.slice(), instruction, ...evidence };
  return outcome as Outcome;
}
