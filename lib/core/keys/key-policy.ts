import { keyId } from '../../protocol/identity.js';
import type { Sql } from '../dialects/sql.js';
import type { Delivery } from '../operation/delivery.js';
import { callerKeyOf } from './caller-key.js';
import type { ClaimPolicy, Found } from './claim-policy.js';
import {
  evaluateRecord,
  inProgress,
  type Answer,
  type ClaimResult,
  type CommitPlan,
} from './claim-result.js';
import { isOfFormerFormat, type Comparison, type Keyring } from './keyring.js';
import type { FoundRecord, RecordRepository } from './record.repository.js';
import { originDifferences, originError, type StoredOrigin } from './stored-origin.js';

/** The policy of a key with no ledger: its record answers, and without one it runs. */
export class KeyPolicy implements ClaimPolicy {
  readonly id: string;
  /** All of its ids, since an instance that has yet to be replaced may be running under another. */
  readonly leaseIds: string[];
  readonly recordIds: string[];

  constructor(
    private readonly delivery: Delivery,
    readonly records: RecordRepository,
    private readonly keyring: Keyring,
  ) {
    const { account, operation, key, scope: own, rounded } = delivery;
    const scopes = own ? [...new Set([own, ...operation.scopes])] : operation.scopes;
    const idsOf = (each: string): string[] => scopes.map((scope) => keyId(account, scope, each));
    const ids = idsOf(key);
    this.id = ids[0] as string;
    this.leaseIds = ids;
    this.recordIds = rounded?.key && rounded.key !== key ? [...ids, ...idsOf(rounded.key)] : ids;
  }

  furtherReads(): Sql[] {
    return [];
  }

  evaluate({ hasLease, record }: Found): ClaimResult {
    if (record && !record.expired && this.owns(record.id, record.fingerprint)) {
      return this.answerFrom(record);
    }
    if (!hasLease) return inProgress();
    return {
      kind: 'run',
      first: record ? [this.records.deleteExpired(this.id)] : [],
      isCertain: true,
      markSpent: (lease) => lease.spend(this.delivery.operation.window),
      changes: (plan) => ({ writes: [], record: this.recordOf(plan) }),
    };
  }

  /** Whether a record or entry is this key's. Today, one under its rounded form is another key's. */
  owns(id: string, fingerprint: string): boolean {
    return (
      this.leaseIds.includes(id) || (this.recordIds.includes(id) && isOfFormerFormat(fingerprint))
    );
  }

  /** The refusal that it gets if a record or entry was stored for another origin. */
  refusalOfOrigin(stored: StoredOrigin): Answer | undefined {
    const { delivery } = this;
    const { origin, operation } = delivery;
    if (!origin) return undefined;
    const names = originDifferences(stored, origin, callerKeyOf(delivery), operation.formerAddress);
    return names.length > 0 ? { kind: 'refused', error: originError(names) } : undefined;
  }

  compareWith({ fingerprint }: FoundRecord): Comparison {
    return this.keyring.compare(fingerprint, this.delivery, callerKeyOf(this.delivery));
  }

  answerFrom(record: FoundRecord): Answer {
    const { records, delivery } = this;
    return (
      this.refusalOfOrigin(records.originOf(record)) ??
      evaluateRecord({
        fingerprint: this.compareWith(record),
        response: record.response
          ? (records.responseOf(record, callerKeyOf(delivery)) ?? 'unreadable')
          : 'erased',
      })
    );
  }

  recordOf({ response, failed, isUnknown }: CommitPlan): Sql | undefined {
    const state = isUnknown ? 'unknown' : failed ? 'failed' : 'completed';
    return response && this.records.insert(this.id, this.delivery, response, state);
  }
}
