import type { QueryRunner } from 'typeorm';
import type { EntryHistory } from '../history/entry-history.js';
import type { LockedEntry } from '../history/history.repository.js';
import type { EffectHandlers, Lookup } from './effect-handlers.js';

/** All that the rules go by. */
export interface DecisionContext {
  readonly own: EntryHistory;
  /** The entries of its operation, oldest first. `own` is one of them. */
  readonly all: readonly EntryHistory[];
  readonly handlers: EffectHandlers;
}

/** The same, read under locks that last until the decision commits. */
export interface LockedContext extends DecisionContext {
  readonly own: LockedEntry;
  readonly all: readonly LockedEntry[];
  readonly transaction: QueryRunner;
  /** By the effect's id. A provider may be slow, so it is asked before anything is locked. */
  readonly lookups: ReadonlyMap<string, Lookup>;
}

export function othersOf({ own, all }: DecisionContext): EntryHistory[] {
  return all.filter((each) => each !== own);
}
