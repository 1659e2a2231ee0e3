import {
  digestContent,
  MAX_DEPTH,
  TooDeepError,
  type Content,
} from '../../protocol/fingerprint.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { Delivery } from '../operation/delivery.js';

/** Secrets that people choose or can remember, so that a guess is worth testing. */
const PASSWORD =
  /pass[-_]?(?:word|wd|phrase|code)|secret|(?<![a-z])(?:pwd|pin|t?otp|cv[cv])(?![a-z])/;

type Digests = Pick<Delivery, 'digest' | 'digestByName' | 'digestWithoutPasswords' | 'inputError'>;

export function digestOf(named: Content): Digests {
  // Parameters count by their position, so that renaming one changes no fingerprint.
  const values = Object.values(named.params ?? {});
  const content = values.length > 0 ? { ...named, params: values } : named;
  try {
    let inputError: TypeError | undefined;
    const digest = digestContent(content, (value) => (inputError ??= hiddenStateError(value)));
    return {
      digest,
      digestByName: () => (content === named ? digest : digestContent(named)),
      digestWithoutPasswords: () => digestContent(withoutPasswords(content) as Content),
      inputError,
    };
  } catch (error) {
    if (!(error instanceof TooDeepError)) throw error;
    throw new IdempotencyError(
      'idempotency_body_too_deep',
      `The body is nested more than ${MAX_DEPTH} levels deep.`,
    );
  }
}

/** Stored commitments derive from the result, so `PASSWORD` is fixed for good. */
function withoutPasswords(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutPasswords);
  if (Object.prototype.toString.call(value) !== '[object Object]') return value;
  const members = value as { toJSON?: unknown };
  if (typeof members.toJSON === 'function') return withoutPasswords(members.toJSON());
  if (Symbol.iterator in members) return value;

  const kept = Object.entries(members).filter(
    ([name]) => !PASSWORD.test(name.replace(/([a-z])([A-Z])/g, '$1-$2').toLowerCase()),
  );
  return Object.fromEntries(kept.map(([name, member]) => [name, withoutPasswords(member)]));
}

function hiddenStateError(value: object | symbol): TypeError {
  return new TypeError(
    `The input holds a ${value.constructor.name}, whose state is not all in its properties, so a ` +
      `retry could not be told from another input. It was not run. Pass plain data, or give the ` +
      `class a toJSON().`,
  );
}
