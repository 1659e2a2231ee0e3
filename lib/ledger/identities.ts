import { idOf, tagOf } from '../protocol/identity.js';

/** So that any text fits into the 65,535 bytes of a `text` column on MySQL. */
const MAX_REFERENCE_LENGTH = 16_000;

// The database and providers store these results, so none of these functions may ever change.

/** An operation's scope for one tenant of its `host`. No name holds a tab. */
export function scopeAtHost(scope: string, hostParameters: readonly string[]): string {
  return hostParameters.length > 0 ? `${scope}\t${tagOf(...hostParameters)}` : scope;
}

export function partsOfScope(stored: string): { scope: string; hostTag?: string } {
  const [scope = '', hostTag] = stored.split('\t');
  return { scope, hostTag };
}

/** Another scope at the host of a stored one. */
export function scopeLike(stored: string, scope: string): string {
  const { hostTag } = partsOfScope(stored);
  return hostTag ? `${scope}\t${hostTag}` : scope;
}

export function scopeOfEntry(entry: { operation: string; scope: string | null }): string {
  return entry.scope ?? entry.operation;
}

/** The account, scope and business id that one effect is allowed for. It is also their lease's id. */
export function businessScopeOf(account: string, scope: string, businessId: string | null): string {
  return idOf('business', account, scope, businessId ?? '');
}

export type BusinessTags = Record<'businessTag' | 'businessScope', string>;

export function businessTagsOf(account: string, scope: string, businessId: string): BusinessTags {
  return { businessTag: tagOf(businessId), businessScope: tagOf(account, scope, businessId) };
}

export function intentIdOf(token: string): string {
  return idOf('intent', token);
}

/** Depends on no stored value, so it is the same after a rollback or a restored backup. */
export function effectKeyOf(entryId: string, name: string, position: number): string {
  return idOf('effect', entryId, name, position);
}

/** Takes the place of the entry's id in the keys of what a `settled` call enqueues. */
export function followUpOriginOf(effectKey: string, state: string): string {
  return idOf('settled', effectKey, state);
}

export function inlineEffectIdOf(entryId: string): string {
  return idOf('inline', entryId);
}

/** It starts with the id of the entry's first call, so that a webhook can find an unnamed one. */
export function downstreamKeyOf(entryId: string, name: string): string {
  return `${inlineEffectIdOf(entryId)}-${idOf('downstream', name).slice(0, 16)}`;
}

/** The id of a call in line that is not its entry's only one. */
export function callIdOf(downstreamKey: string): string {
  return idOf('call', downstreamKey);
}

/** The ids under which the effect that an effect's key or a downstream key stands for may be stored. */
export function effectIdsIn(key: string): string[] {
  const [, id, call] = /^([0-9a-f]{32})(-[0-9a-f]{16})?$/.exec(key) ?? [];
  if (!id) return [];
  return call ? [callIdOf(key), id] : [id];
}

/** Drops what a database would refuse, since a provider may have acted by the time it is saved. */
export function storedReferenceOf(given: string): string {
  // Encoding replaces half of a surrogate pair, as the drivers do.
  return Buffer.from(given.replaceAll('\0', '').slice(0, MAX_REFERENCE_LENGTH)).toString();
}

export function referenceColumns(given: string | null): {
  reference: string | null;
  referenceTag: string | null;
} {
  const reference = given === null ? null : storedReferenceOf(given);
  return { reference, referenceTag: reference === null ? null : tagOf(reference) };
}
