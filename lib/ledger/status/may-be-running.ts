import type { IdempotencyEntry } from '../entities/entry.entity.js';

/**
 * Whether an attempt stored the entry before its own end: for a call under `external`, or as it
 * spent its key. Only its lease says whether it is still running.
 */
export function mayBeRunning({ local, hold }: Pick<IdempotencyEntry, 'local' | 'hold'>): boolean {
  return local === 'unfinished' || (local === 'unknown' && hold === null);
}
