import type { Operation } from './operation.js';
import type { Origin } from './origin.js';

/** One arrival of a keyed request, mutation, message or job. A retry is another delivery. */
export interface Delivery {
  readonly operation: Operation;
  readonly account: string;
  readonly key: string;
  /** Which of the operation's scopes its key is stored in. Without it, the first. */
  readonly scope?: string;
  /** The digest of what was asked, from which the fingerprint and the commitment derive. */
  readonly digest: Buffer;
  /** The same with the route's parameters by name, as formats 1 and 2 and approvals have it. */
  readonly digestByName: () => Buffer;
  readonly digestWithoutPasswords: () => Buffer;
  /** Set where another input could have the same digest, so that the delivery must not run. */
  readonly inputError?: TypeError;
  /** A job has none. */
  readonly origin?: Origin;
  readonly businessId?: string;
  /** What formats 1 and 2 took for its key and business id, if they come from a rounded number. */
  readonly rounded?: { readonly key?: string; readonly businessId?: string };
  /** Calls `ledger.describe`, which only a delivery that makes an entry needs. */
  readonly describe?: () => unknown;
  readonly intent?: string;
  /** When the sender says that it first sent the instruction, in epoch milliseconds. */
  readonly firstSent?: number;
}

/** An answer as it is stored and replayed. Header names are in lower case. */
export interface StoredResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly body: Buffer;
  /** It is above `maxResponseBytes`, so its record has no body, as if that had been erased. */
  readonly isTooLarge?: boolean;
}
