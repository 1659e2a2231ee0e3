import { idOf, tagOf } from '../protocol/identity.js';

// The database and providers store these results, so none of these functions may ever change.

/** The account, operation and business id that one effect is allowed for. It is also their lock. */
export function businessScopeOf(
  account: string,
  operation: string,
  businessId: string | null,
): string {
  return idOf('business', account, operation, businessId ?? '');
}

export function businessTagsOf(
  account: string,
  operation: string,
  businessId: string,
): { businessTag: string; businessScope: string } {
  return { businessTag: tagOf(businessId), businessScope: tagOf(account, operation, businessId) };
}

export function intentIdOf(token: string): string {
  return idOf('intent', token);
}

/** Depends on no stored value, so it is the same after a rollback or a restored backup. */
export function effectKeyOf(entryId: string, name: string, position: number): string {
  return idOf('effect', entryId, name, position);
}

export function inlineEffectIdOf(entryId: string): string {
  return idOf('inline', entryId);
}

/** It starts with its effect's id, so that a webhook which quotes it finds the effect. */
export function downstreamKeyOf(entryId: string, name: string): string {
  return `${inlineEffectIdOf(entryId)}-${idOf('downstream', name).slice(0, 16)}`;
}

/** The effect that an effect's key or a downstream key stands for. */
export function effectIdIn(key: string): string | undefined {
  return /^([0-9a-f]{32})(?:-[0-9a-f]{16})?$/.exec(key)?.[1];
}

export function referenceColumns(reference: string | null): {
  reference: string | null;
  referenceTag: string | null;
} {
  return { reference, referenceTag: reference === null ? null : tagOf(reference) };
}
