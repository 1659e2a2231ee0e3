import { channel } from 'node:diagnostics_channel';
import type { IdempotencyProblemCode } from '../protocol/problems.js';
import type { EffectState } from '../protocol/status.js';

/** The message on each `diagnostics_channel`. None holds a key, an account or a body. */
export interface IdempotencyEvents {
  /**
   * A delivery has its answer.
   *
   * One that is refused as it arrives, as for a malformed key or a missing account, has a `duration`
   * of 0. A message that waits for a running attempt is reported as `refused` each time it asks.
   * Node treats an error in a subscriber as uncaught.
   */
  'idempotency:delivery': {
    operation: string;
    /**
     * `rolled_back` means that a pipe or the handler failed, `refused` that the module answered
     * with a problem, and `error` that a fault came before any answer. The span's status is an
     * error for `error`, and for a refusal with a 5xx.
     */
    outcome: 'committed' | 'rolled_back' | 'replayed' | 'reconciled' | 'refused' | 'error';
    /** With `refused`: the problem's code. */
    code?: IdempotencyProblemCode;
    /** Milliseconds. */
    duration: number;
  };
  /**
   * The dispatcher has tried an effect, or has given up on its `settled` call.
   *
   * Use it for metrics and alerts only: it stays in the worker's process, and is not sent for
   * `confirm()` or `settle()`.
   */
  'idempotency:effect': {
    operation: string;
    name: string;
    authority: string;
    state: EffectState;
    tries: number;
    /** Nothing more happens to the effect until a person or the app acts. */
    needsPerson: boolean;
  };
  /** A worker has found that all of a handler's tries fail, or that this is over. */
  'idempotency:outage': {
    name: string;
    authority: string;
    /** `expired`: it has outlasted `maxOutage`, so tries count again. `ended` may still follow. */
    state: 'began' | 'ended' | 'expired';
  };
}

export function publisher<Name extends keyof IdempotencyEvents>(
  name: Name,
): (event: IdempotencyEvents[Name]) => void {
  const events = channel(name);
  return (event) => events.publish(event);
}
