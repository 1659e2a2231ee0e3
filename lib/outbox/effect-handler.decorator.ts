import { Injectable, SetMetadata } from '@nestjs/common';
import type { AppValue, Duration } from '../idempotency.options.js';

export const EFFECT_HANDLER = Symbol.for('nestjs-typeorm-idempotency.effect-handler');

export interface Effect<Payload = AppValue> {
  /** The same on every try. Send it as the provider's idempotency key. */
  readonly key: string;
  readonly name: string;
  readonly payload: Payload;
  /** Aborted when this try times out. Pass it to the request: a later send could act twice. */
  readonly signal: AbortSignal;
}

export interface EffectLookup {
  state: 'confirmed' | 'absent' | 'failed' | 'unknown';
  reference?: string;
}

/** What an `@EffectHandler` provider implements. */
export interface EffectHandler<Payload = AppValue> {
  /** Any error but `EffectRefusedError` and `EffectNotSentError` leaves the effect `unknown`. */
  deliver(effect: Effect<Payload>): Promise<{ reference: string }>;
  /**
   * Asks the authority, and changes nothing there.
   *
   * An error or a timeout counts as `unknown`.
   */
  lookup?(effect: Effect<Payload>): Promise<EffectLookup>;
}

export interface EffectHandlerOptions {
  /** The system that knows whether the effect happened, such as `'stripe'`. */
  authority: string;
  /** How long the provider recognizes a repeated key; 0 if it does not. */
  window: Duration;
  /** How long one try may take. Default `'30s'`. */
  timeout?: Duration;
  /**
   * How long past its timeout a try may still reach the provider. Until then, a lookup's `absent`
   * is not trusted. Default `'5m'`.
   */
  absentAfter?: Duration;
  /** Deliveries and lookups before the effect waits for a person. Default 15. */
  maxTries?: number;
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
 * The provider must be a singleton. Only the name of an error that it throws is logged, since the
 * message may quote the payload.
 */
export function EffectHandler(name: string, options: EffectHandlerOptions): ClassDecorator {
  return (type) => {
    Injectable()(type);
    SetMetadata(EFFECT_HANDLER, { name, options })(type);
  };
}
