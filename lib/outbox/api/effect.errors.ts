import type { Duration } from '../../core/idempotency.options.js';

/** A global symbol, since the CommonJS and ES module copies of these classes can be loaded side by side. */
const VERDICT = Symbol.for('nestjs-typeorm-idempotency.effect-error');

/**
 * From `deliver`: the provider has refused the effect for good, and no try under its key has acted.
 *
 * The first 2,000 characters of its message are stored as the outcome's `reason`, and are encrypted
 * if `encryption` is set.
 */
export class EffectRefusedError extends Error {
  override readonly name = 'EffectRefusedError';
  readonly [VERDICT] = 'refused';
  /** The provider's id for what it refused, by which the console finds the operation. */
  readonly reference?: string;

  constructor(message?: string, options?: { cause?: unknown; reference?: string }) {
    super(message, options);
    this.reference = options?.reference;
  }
}

/** From `deliver`: this try certainly did not act, and a later one may succeed. */
export class EffectNotSentError extends Error {
  override readonly name = 'EffectNotSentError';
  readonly [VERDICT] = 'not-sent';
  readonly retryAfter?: Duration | Date | null;

  /**
   * `retryAfter` sets the time of the next try, and this one then does not count towards `maxTries`.
   * Give milliseconds, a duration such as `'4s'`, a `Date`, or the text of a `Retry-After` header.
   */
  constructor(
    message?: string,
    options?: { cause?: unknown; retryAfter?: Duration | Date | null },
  ) {
    super(message, options);
    this.retryAfter = options?.retryAfter;
  }
}

export function effectErrorKindOf(error: unknown): 'refused' | 'not-sent' | undefined {
  return (error as Partial<EffectRefusedError | EffectNotSentError> | undefined)?.[VERDICT];
}
