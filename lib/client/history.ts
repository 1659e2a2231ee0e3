import type { Instruction } from './instruction.js';

/** What this process knows of an instruction's earlier sends. */
export interface History {
  /** Sends that are under way, or whose answer did not rule out an effect. */
  unresolvedSends: number;
  maybeSentElsewhere: boolean;
  /** `performance.now()` at `prepare`, if that was in this process. */
  readonly preparedTick?: number;
}

// Keyed by object identity, because a copy, such as one read from a store, may have been sent before.
const histories = new WeakMap<Instruction, History>();

export function startHistory(instruction: Instruction): void {
  histories.set(instruction, {
    unresolvedSends: 0,
    maybeSentElsewhere: false,
    preparedTick: performance.now(),
  });
}

export function historyOf(instruction: Instruction): History {
  const history = histories.get(instruction) ?? { unresolvedSends: 0, maybeSentElsewhere: true };
  histories.set(instruction, history);
  return history;
}

export function mayHaveRun({ unresolvedSends, maybeSentElsewhere }: History): boolean {
  return maybeSentElsewhere || unresolvedSends > 0;
}
