import { Injectable, SetMetadata } from '@nestjs/common';
import type { AppValue, Duration } from '../../core/idempotency.options.js';

export const EFFECT_HANDLER = Symbol.for('nestjs-typeorm-idempotency.effect-handler');

export interface Effect<Payload = AppValue> {
  /** The same on every try. Send it as the provider's idempotency key. */
  readonly key: string;
  readonly name: string;
  readonly payload: Payload;
  /** Aborted when this try times out. Pass it to the request: a later send could act twice. */
  readonly signal: AbortSignal;
  /**
   * In `deliver`: an earlier try may have acted. An error that the provider gives before it reads
   * the key is then no refusal.
   */
  readonly isInDoubt?: boolean;
}

export interface EffectLookup {
  state: 'confirmed' | 'absent' | 'failed' | 'unknown';
  reference?: string;
  /** With `failed`: why the provider refused. */
  reason?: string;
}

/** How an effect ended. */
export interface EffectOutcome {
  readonly state: 'confirmed' | 'failed';
  readonly reference?: string;
  /** With `failed`: the message of the `EffectRefusedError`, or the reason of a lookup or a person. */
  readonly reason?: string;
}

/** What an `@EffectHandler` provider implements. */
export interface EffectHandler<Payload = AppValue> {
  /** Any error but `EffectRefusedError` and `EffectNotSentError` leaves the effect `unknown`. */
  deliver(effect: Effect<Payload>): Promise<{ reference: string }>;
  /**
   * Asks the authority, and changes nothing there. It is asked before any person is, and again from
   * time to time while the effect waits for one.
   *
   * An error or a timeout counts as `unknown`.
   */
  lookup?(effect: Effect<Payload>): Promise<EffectLookup>;
  /**
   * Acts on the outcome, whoever settled the effect. Its database writes, and the effects that it
   * enqueues, commit exactly once. They join its transaction as in an attempt, under the module's
   * `ambient` and `isolation`.
   *
   * If it throws, times out or its process dies, it alone runs again, so it must call no other
   * system: enqueue that. After `maxTries` tries, or three if that is more, it waits for a person.
   * After a deadlock or a serialization failure it runs again within the same try.
   *
   * An outcome that a person gave in the console can be corrected for 30 days, for which the
   * payload is kept. This then runs again with the new outcome, and should undo what it wrote for
   * the old one. An effect that it has already enqueued for the same `state` is not sent again.
   */
  settled?(effect: Effect<Payload>, outcome: EffectOutcome): unknown;
}

export interface EffectHandlerOptions {
  /**
   * The system that knows whether the effect happened, such as `'stripe'`.
   *
   * Change it when you change providers. An effect that has been sent to the old one is then
   * neither resent nor looked up, and waits for a person.
   */
  authority: string;
  /** How long the provider recognizes a repeated key; 0 if it does not. */
  window: Duration;
  /** Whether the effect takes a customer's money. The console then speaks of a payment. */
  payment?: boolean;
  /** What the console calls the effect, such as `'Shipment'`. */
  label?: string;
  /** How long one try may take. Default `'30s'`. A `settled` call gets as long, up to 30 seconds. */
  timeout?: Duration;
  /**
   * How long past its timeout a try may still reach the provider. Until then, a lookup's `absent`
   * is not trusted. Default `'5m'`.
   */
  absentAfter?: Duration;
  /** Deliveries and lookups before the effect waits for a person. `lookup` has the last word. Default 15. */
  maxTries?: number;
  /**
   * How long tries do not count while all of them fail. Default `'1h'`; 0 turns that off, as does
   * `maxTries: 1`.
   *
   * An outage begins once three effects have failed with no success since, in a way that is safe to
   * repeat. A worker then sends three a second, in rotation, until the provider answers one. Each
   * process judges by its own tries, for each `destination`, and starts afresh at its boot.
   */
  maxOutage?: Duration;
  /**
   * The pause after the first try, which doubles up to `max`. Default `'1s'` and `'15m'`.
   *
   * Jitter shortens each pause by up to half.
   */
  backoff?: { initial?: Duration; max?: Duration };
}

/**
 * Marks a provider as the one that delivers the effects enqueued under `name`.
 *
 * The provider must be a singleton. An error that it throws is logged with its stack frames and the
 * effect's key, but without its message, which may quote the payload.
 */
export function EffectHandler(name: string, options: EffectHandlerOptions): ClassDecorator {
  // An error that is made in a callback has no frame of the handler, so its log line gives this.
  const declaredAt = callerOf(EffectHandler);
  return (type) => {
    Injectable()(type);
    SetMetadata(EFFECT_HANDLER, { name, options, declaredAt })(type);
  };
}

/** The file and line from which `called` was called. */
function callerOf(called: (...args: never[]) => unknown): string | undefined {
  const holder: { stack?: unknown } = {};
  Error.captureStackTrace(holder, called);
  return /^\s+at (?:.*? \()?(.+:\d+):\d+\)?$/m.exec(String(holder.stack))?.[1];
}
