import type { EffectState, EffectStatus, OperationStatus } from '../../protocol/status.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry, LocalState } from '../entities/entry.entity.js';
import { stateOf } from './derived-columns.js';

const LOCAL_EFFECT: Record<LocalState, EffectState> = {
  committed: 'confirmed',
  refused: 'failed',
  unfinished: 'failed',
  unknown: 'unknown',
};

/** Does not use `entry.state`, since a lease makes an effect `unknown` without updating that. */
export function statusOf(
  entry: IdempotencyEntry,
  effects: readonly IdempotencyEffect[],
): OperationStatus {
  if (entry.hold === 'never_ran')
    return { operation: entry.operation, state: 'not_found', hold: entry.hold };
  const local: EffectStatus = {
    name: 'local',
    authority: 'local',
    state: LOCAL_EFFECT[entry.local],
    ...(entry.reference !== null && { reference: entry.reference }),
  };
  const others = effects.map(({ id, name, authority, state, reference }): EffectStatus => ({
    name,
    authority,
    state,
    key: id,
    ...(reference !== null && { reference }),
  }));
  // If a hold created the entry, `acceptedAt` is the time of the hold, so it is left out.
  const sawItRun = entry.local === 'unfinished' || entry.responseStatus !== null;
  return {
    operation: entry.operation,
    state: entry.hold === 'open' ? 'held' : stateOf(entry, effects),
    ...(sawItRun && { acceptedAt: new Date(entry.acceptedAt).toISOString() }),
    ...(entry.responseStatus !== null && { responseStatus: entry.responseStatus }),
    ...(entry.businessId !== null && { businessId: entry.businessId }),
    ...(entry.reference !== null && { reference: entry.reference }),
    ...(entry.hold !== null && { hold: entry.hold }),
    effects: [local, ...others],
  };
}
