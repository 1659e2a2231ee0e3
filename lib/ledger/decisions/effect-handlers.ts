import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { EditableEntry } from '../storage/editable-entry.js';

export interface Settlement {
  readonly state: 'confirmed' | 'failed';
  readonly reference?: string;
  readonly reason?: string;
}

/**
 * What a lookup has shown. `early` is a `failed` or `absent` that a try may still overtake,
 * `unknown` is the provider's own answer, and `unreachable` is the lack of one.
 */
export interface ProviderAnswer extends Omit<Settlement, 'state'> {
  readonly state: 'confirmed' | 'failed' | 'absent' | 'early' | 'unknown' | 'unreachable';
}

/** Reads a lookup's result against the effect as it is now, since a try may have begun meanwhile. */
export type Lookup = (effect: IdempotencyEffect, now: number) => ProviderAnswer;

/** What a decision needs of the effects' handlers and their workers. The outbox provides it. */
export abstract class EffectHandlers {
  /** What the effect's handler declares, if this process has it. */
  abstract declarationOf(
    effect: IdempotencyEffect,
  ): Pick<IdempotencyEffect, 'payment' | 'label'> | undefined;

  /** Why it failed, decrypted. */
  abstract reasonOf(effect: IdempotencyEffect): string | undefined;

  /** The earlier effect of its sequence that keeps it from being sent. */
  abstract blockerOf(effect: IdempotencyEffect): Promise<IdempotencyEffect | undefined>;

  /** `elsewhere`: this process cannot ask, though the effect's own handler may be able to. */
  abstract lookupFor(effect: IdempotencyEffect): 'here' | 'elsewhere' | 'none';

  /** Asks the provider, if it can and the outcome is still open to its word. Changes nothing. */
  abstract lookUp(id: string, timeLimit?: number): Promise<Lookup | undefined>;

  /** Whether a worker is at it right now. */
  abstract isBeingTried(effect: IdempotencyEffect, now: number): boolean;

  /** Whether a try of it, or of its `settled` call, has failed. */
  abstract hasStalled(effect: IdempotencyEffect): boolean;

  /** Whether trying it, or its `settled` call, again is sure not to make it happen twice. */
  abstract canRetry(effect: IdempotencyEffect, now: number): boolean;

  abstract retry(editable: EditableEntry, effect: IdempotencyEffect): void;

  /** Keeps workers from sending it, until it is retried or settled. */
  abstract holdBack(editable: EditableEntry, effect: IdempotencyEffect): void;

  /** `isCorrectable`: it rests on a person's word. */
  abstract settle(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    settlement: Settlement,
    isCorrectable: boolean,
  ): void;

  /** Call it after a change that may have given a worker something to do. */
  abstract wake(effect: IdempotencyEffect): void;
}
