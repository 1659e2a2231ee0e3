import ms from 'ms';
import { inspect, types } from 'node:util';
import type { Duration } from '../idempotency.options.js';

/** Node fires a timer with a longer delay at once. */
const LONGEST_TIMER = 2 ** 31 - 1 - 60_000;

/** A duration in milliseconds. `name` says whose option it is, for the error. */
export function duration(value: Duration, name: string, { min = 1, max = 1e14 } = {}): number {
  // `ms` reads a bare '60' as milliseconds, where its author may well have meant seconds.
  const parsed =
    typeof value === 'string' && /[a-z]$/i.test(value) ? ms(value as ms.StringValue) : value;
  if (typeof parsed !== 'number' || !(parsed >= min && parsed <= max)) {
    throw new Error(
      `${name} is ${inspect(value)}, which is not a duration from ${ms(min)} to ${ms(max)}. ` +
        `Give milliseconds as a number, or a string with a unit such as '30s' or '24h'.`,
    );
  }
  return Math.ceil(parsed);
}

/** A duration that a timer will wait for. */
export function delay(value: Duration, name: string): number {
  return duration(value, name, { max: LONGEST_TIMER });
}

export function count(value: number, name: string): number {
  if (!Number.isSafeInteger(value) || value < 1) {
    throw new Error(`${name} is ${inspect(value)}. Give a whole number of 1 or more.`);
  }
  return value;
}

export function oneOf<T>(value: T, allowed: readonly T[], name: string): T {
  if (!allowed.includes(value)) {
    throw new Error(`${name} is ${inspect(value)}. Give one of: ${allowed.join(', ')}.`);
  }
  return value;
}

export function callback<T>(value: T, name: string): T {
  if (value !== undefined && typeof value !== 'function') {
    throw new Error(`${name} is ${inspect(value)}. Give a function.`);
  }
  return value;
}

export function headerName(value: string, name: string): string {
  if (typeof value !== 'string' || !/^[\w!#$%&'*+.^`|~-]+$/.test(value)) {
    throw new Error(`${name} is ${inspect(value)}. Give a header's name, such as 'X-Request-Id'.`);
  }
  return value;
}

/** A pattern that matches only a whole text, and keeps no position between two tests. */
export function wholePattern(value: RegExp, name: string): RegExp {
  if (!types.isRegExp(value)) {
    throw new Error(`${name} is ${inspect(value)}. Give a regular expression.`);
  }
  const { source, flags } = value;
  const isAnchored = /^\^[^|]*[^|\\]\$$/.test(source);
  return new RegExp(isAnchored ? source : `^(?:${source})$`, flags.replace(/[gy]/g, ''));
}

/** A name that is stored and shown: of an operation, an effect or an authority. */
export function label(value: string, name: string): string {
  if (typeof value !== 'string' || !/^[!-~](?:[ -~]{0,98}[!-~])?$/.test(value)) {
    throw new Error(
      `${name} is ${inspect(value)}. Give a name of 1 to 100 printable ASCII characters, ` +
        `such as 'orders.create'.`,
    );
  }
  return value;
}
