import { Logger } from '@nestjs/common';
import { types } from 'node:util';
import { duration } from '../../core/operation/option-values.js';

/** A try that is not counted must not repeat without any pause. */
const MIN_PAUSE = 100;
const SECONDS = /^\d+(\.\d+)?$/;
const HAS_TIME_OF_DAY = /\d\d:\d\d/;

/**
 * The `retryAfter` of an `EffectNotSentError` in milliseconds. One that cannot be read is ignored:
 * an error in its place would turn a try that certainly did not act into an unknown one.
 */
export function retryAfterOf(given: unknown, name: string): number | undefined {
  if (given === undefined || given === null) return undefined;
  try {
    const value = typeof given === 'string' ? readHeader(given.trim()) : given;
    const pause = types.isDate(value) ? Math.max(0, value.getTime() - Date.now()) : value;
    return Math.max(MIN_PAUSE, duration(pause as number, '"retryAfter"', { min: 0 }));
  } catch {
    new Logger('Idempotency').warn(
      `"retryAfter" of effect "${name}" is not a duration, a Date or the text of a Retry-After ` +
        `header, so the usual backoff applies.`,
    );
    return undefined;
  }
}

function readHeader(text: string): string | number | Date {
  if (SECONDS.test(text)) return Number(text) * 1000;
  return HAS_TIME_OF_DAY.test(text) ? new Date(text) : text;
}
