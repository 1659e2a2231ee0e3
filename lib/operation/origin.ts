import { tagOf } from '../protocol/identity.js';
import type { Delivery } from './delivery.js';
import type { Operation } from './operation.js';

// An origin says where a request arrived, as `<place>:<mount's id>`, and either part may be empty.
// It is stored beside a fingerprint and not in it, so that instances which know no origins still
// replay a retry. They would otherwise call its key reused, and its sender might take a new one.

/** `place` has what tells tenants of one route apart, such as the parameters of its host. */
export function originOf({ mount }: Operation, place: string[]): string | undefined {
  if (!mount && place.length === 0) return undefined;
  return `${place.length > 0 ? tagOf(...place) : ''}:${mount?.id ?? ''}`;
}

/** Whether something was stored for another tenant or class. A part that either lacks matches. */
export function isFromElsewhere(
  stored: string | null | undefined,
  { origin, operation }: Delivery,
): boolean {
  if (!stored || !origin) return false;
  const [place, mountId = ''] = stored.split(':');
  const [ownPlace] = origin.split(':');
  if (place && ownPlace && place !== ownPlace) return true;
  // Any other id is that of another method of the operation, or of this one before it moved.
  return operation.mount?.siblings.includes(mountId) ?? false;
}
