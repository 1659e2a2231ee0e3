import { HttpException } from '@nestjs/common';
import { PROBLEMS, type IdempotencyProblemCode } from '../protocol/problems.js';
import type { OperationStatus } from '../protocol/status.js';

const BRAND = Symbol.for('nestjs-typeorm-idempotency.error');

/** A delivery that the module refused or could not finish. `code` says why. */
export class IdempotencyError extends HttpException {
  readonly [BRAND] = true;

  constructor(
    readonly code: IdempotencyProblemCode,
    detail: string,
    /** Under `afterWindow: 'reconcile'`, outside HTTP: what the ledger knows in place of the result. */
    readonly operationStatus?: OperationStatus,
  ) {
    const { status } = PROBLEMS[code];
    super(
      { statusCode: status, message: detail, code, ...(operationStatus && { operationStatus }) },
      status,
    );
  }

  /** The CommonJS and ES module copies of this class can be loaded side by side. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}
