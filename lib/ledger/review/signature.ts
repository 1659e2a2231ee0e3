/** Who decided, and why. */
export interface AuthorAndReason {
  by: string;
  reason: string;
}

const MAX_SIGNATURE_LENGTH = 2000;

export function assertSigned(signature: Partial<AuthorAndReason>, needsReason = true): void {
  for (const field of needsReason ? (['by', 'reason'] as const) : (['by'] as const)) {
    const value: unknown = signature[field];
    if (
      typeof value !== 'string' ||
      !value.trim() ||
      value.length > MAX_SIGNATURE_LENGTH ||
      value.includes('\0')
    ) {
      throw new TypeError(
        `A decision is kept with its author and reason. Give "${field}" as text of 1 to ` +
          `${MAX_SIGNATURE_LENGTH} characters.`,
      );
    }
  }
}
