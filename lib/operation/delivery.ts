import type { Operation } from './operation.js';

/** One arrival of a keyed request, mutation, message or job. A retry is another delivery. */
export interface Delivery {
  readonly operation: Operation;
  readonly account: string;
  readonly key: string;
  /** The digest of what was asked, from which the fingerprint and the commitment derive. */
  readonly digest: Buffer;
  /** Set where another input could have the same digest, so that the delivery must not run. */
  readonly inputError?: TypeError;
  /** Where it arrived, if one method serves several tenants or classes. */
  readonly origin?: string;
  readonly businessId?: string;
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
}
