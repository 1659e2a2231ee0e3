import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { awaitsSettledCall, isRefused } from '../status/derived-columns.js';

/**
 * Under `freeOnRefusal`: the entry that a new key may follow, if every entry that has the business
 * id was refused. It is the latest, so that two keys which race choose the same one.
 */
export function entryToFollow(
  rivals: readonly IdempotencyEntry[],
  effects: readonly IdempotencyEffect[],
): IdempotencyEntry | undefined {
  const isFree = ({ id, hold }: IdempotencyEntry): boolean => {
    const own = effects.filter(({ entryId }) => entryId === id);
    return hold !== 'happened' && isRefused(own) && !own.some(awaitsSettledCall);
  };
  if (!rivals.every(isFree)) return undefined;
  return rivals
    .filter(({ id }) => !rivals.some(({ follows }) => follows === id))
    .sort((a, b) => b.acceptedAt - a.acceptedAt || a.id.localeCompare(b.id))[0];
}
