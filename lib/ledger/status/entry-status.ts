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

/** From the effects as they are now: a claim makes one `unknown` without touching its entry. */
export function statusOf(
  entry: IdempotencyEntry,
  effects: readonly IdempotencyEffect[],
): OperationStatus {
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
  // An entry that a hold made is dated by that hold, also once a person has said that it happened.
  const sawItRun = entry.local === 'unfinished' || entry.responseStatus !== null;
  return {
    operation: entry.operation,
    state: entry.hold === 'open' ? 'held' : stateOf(entry.local, effects),
    ...(sawItRun && { acceptedAt: new Date(entry.acceptedAt).toISOString() }),
    ...(entry.responseStatus !== null && { responseStatus: entry.responseStatus }),
    ...(entry.businessId !== null && { businessId: entry.businessId }),
    ...(entry.reference !== null && { reference: entry.reference }),
    ...(entry.hold !== null && { hold: entry.hold }),
    effects: [local, ...others],
  };
}
