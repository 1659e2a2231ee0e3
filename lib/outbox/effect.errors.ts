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
}

export function effectErrorKindOf(error: unknown): 'refused' | 'not-sent' | undefined {
  return (error as Partial<EffectRefusedError | EffectNotSentError> | undefined)?.[VERDICT];
}
