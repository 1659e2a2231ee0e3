import type { Row, Sql } from '../database/sql.js';
import type { Delivery } from '../operation/delivery.js';
import { isFromElsewhere } from '../operation/origin.js';
import { keyId } from '../protocol/identity.js';
import {
  evaluateRecord,
  inProgress,
  type Answer,
  type ClaimResult,
  type CommitPlan,
} from './claim-result.js';
import type { Comparison, Keyring } from './keyring.js';
import type { FoundRecord, RecordRepository } from './record.repository.js';

export interface Found {
  /** Whether this delivery holds every one of its locks. */
  readonly locked: boolean;
  readonly record?: FoundRecord;
  /** The rows of each of `furtherReads`. */
  readonly rows?: Row[][];
}

/** What a delivery asks of the database, and what follows from the answer. It changes nothing. */
export interface Claim {
  /** The id of its record. */
  readonly id: string;
  readonly locks: readonly string[];
  /** What else must be read before it can be evaluated. */
  furtherReads(record: FoundRecord | undefined): Sql[];
  evaluate(found: Found): ClaimResult;
}

export class KeyClaim implements Claim {
  readonly id: string;
  readonly locks: string[];

  constructor(
    private readonly delivery: Delivery,
    readonly records: RecordRepository,
    private readonly keyring: Keyring,
  ) {
    this.id = keyId(delivery.account, delivery.operation.name, delivery.key);
    this.locks = [this.id];
  }

  furtherReads(): Sql[] {
    return [];
  }

  evaluate({ locked, record }: Found): ClaimResult {
    if (record && !record.expired) return this.answerFrom(record);
    if (!locked) return inProgress();
    const first = record ? [this.records.deleteExpired(this.id)] : [];
    return { kind: 'run', first, isCertain: true, writes: (plan) => this.writes(plan) };
  }

  compareWith(record: FoundRecord): Comparison {
    const { delivery } = this;
    if (delivery.origin && isFromElsewhere(this.records.originOf(record), delivery))
      return 'different';
    return this.keyring.compare(record.fingerprint, delivery.digest);
  }

  answerFrom(record: FoundRecord): Answer {
    return evaluateRecord({
      fingerprint: this.compareWith(record),
      response: record.response ? (this.records.responseOf(record) ?? 'unreadable') : 'erased',
    });
  }

  writes({ response, failed }: CommitPlan): Sql[] {
    return response ? [this.records.insert(this.id, this.delivery, response, failed)] : [];
  }
}
