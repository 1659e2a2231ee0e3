const BRAND = Symbol.for('nestjs-typeorm-idempotency.ledger-error');

/** A decision that the ledger would not record. Only an answer of the provider's may have been saved. */
export class LedgerError extends Error {
  override readonly name = 'LedgerError';
  readonly [BRAND] = true;

  constructor(
    /**
     * After `in_progress`, try again later. `conflict` means that the current state forbids it,
     * `outdated` that the `revision` has changed, and `unanswered` that it needs the provider's answer.
     */
    readonly code: 'not_found' | 'in_progress' | 'conflict' | 'outdated' | 'unanswered',
    message: string,
  ) {
    super(message);
  }

  /** The CommonJS and ES module copies of this class can be loaded side by side. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}
