const REFUSAL = Symbol.for('nestjs-typeorm-idempotency.refusal');
const MAX_CAUSES = 8;

/** The error for a statement that would have run without the module. */
export function refused(message: string): Error {
  return markAsRefused(new Error(message));
}

export function markAsRefused<T>(error: T): T {
  if (typeof error === 'object' && error !== null) Reflect.defineProperty(error, REFUSAL, {});
  return error;
}

/** Whether the module refused a statement, and this is that error or has it as its cause. */
export function isRefusal(error: unknown, depth = 0): boolean {
  if (typeof error !== 'object' || error === null || depth > MAX_CAUSES) return false;
  return REFUSAL in error || isRefusal((error as Error).cause, depth + 1);
}
