const MAX_REFERENCE_LENGTH = 2000;

/** Trims a reference to what any database accepts: the provider has acted, so saving must not fail. */
export function storableReference(reference: string | null | undefined): string | undefined {
  if (reference === undefined || reference === null) return undefined;
  return String(reference).replaceAll('\0', '').slice(0, MAX_REFERENCE_LENGTH);
}
