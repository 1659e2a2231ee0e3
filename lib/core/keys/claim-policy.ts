import type { Row, Sql } from '../dialects/sql.js';
import type { Delivery } from '../operation/delivery.js';
import type { ClaimResult } from './claim-result.js';
import type { FoundRecord } from './record.repository.js';

export const CLAIM_POLICIES = Symbol('claim policies');

export interface Found {
  /** Whether this delivery has every one of its leases. */
  readonly hasLease: boolean;
  /** The first of its records that is live, or else one that has expired. */
  readonly record?: FoundRecord;
  /** The rows of each of `furtherReads`. */
  readonly rows?: Row[][];
}

/** What a delivery asks of the database, and what follows from the answer. It changes nothing. */
export interface ClaimPolicy {
  /** The key's own comes first. */
  readonly leaseIds: readonly string[];
  /** The records that may answer it. The one that it would write comes first. */
  readonly recordIds: readonly string[];
  /** What else must be read before it can be evaluated. */
  furtherReads(record: FoundRecord | undefined): Sql[];
  evaluate(found: Found): ClaimResult;
}

/** The port through which the ledger decides on a claim. */
export interface ClaimPolicies<Key extends ClaimPolicy = ClaimPolicy> {
  extend(key: Key, delivery: Delivery): ClaimPolicy;
}
