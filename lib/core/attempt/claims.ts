import { Injectable } from '@nestjs/common';
import { Semaphore } from '../dialects/semaphore.js';
import type { Row } from '../dialects/sql.js';
import { within } from '../dialects/within.js';
import { interrupted, isInProgress, type Answer, type ClaimResult } from '../keys/claim-result.js';
import type { ClaimPolicy } from '../keys/claim-policy.js';
import { RecordRepository } from '../keys/record.repository.js';
import { Leases, type Claim } from '../leases/leases.js';
import { ConnectionPool, type Limits } from '../transaction/connection-pool.js';

/** How many large responses are read at a time. */
const LARGE_READS = 2;
/** How long a delivery that lost its key waits to learn its rival's answer. */
const RIVAL_WAIT = 2000;

/** Finds out what a delivery's claim says, without running anything. */
@Injectable()
export class Claims {
  private readonly largeReads = new Semaphore(LARGE_READS);

  constructor(
    private readonly leases: Leases,
    private readonly pool: ConnectionPool,
    private readonly records: RecordRepository,
  ) {}

  /** The ledger and large responses are read on the pool, where they hold up no other claim. */
  async evaluate(policy: ClaimPolicy, claim: Claim, limits: Limits): Promise<ClaimResult> {
    const { records } = this;
    let row = claim.rows.find((each) => !records.isExpired(each)) ?? claim.rows[0];
    if (row && records.isLarge(row)) row = await this.readWhole(row, limits);
    const record = records.read(row && [row]);

    const reads = policy.furtherReads(record);
    const rows =
      reads.length > 0 ? await this.pool.use(limits, (session) => session.read(reads)) : undefined;
    const result = policy.evaluate({ hasLease: claim.lease !== undefined, record, rows });
    return claim.isInterrupted && isInProgress(result) ? interrupted() : result;
  }

  /** What the key says now, read without a lease. `undefined` if it has no answer, or none in time. */
  async answerOf(policy: ClaimPolicy): Promise<Answer | undefined> {
    const asking = this.leases
      .read(policy.leaseIds, policy.recordIds)
      .then((claim) => this.evaluate(policy, claim, { timeout: RIVAL_WAIT }))
      .catch(() => undefined);
    const result = await within(RIVAL_WAIT, asking);
    if (!result || result.kind === 'run' || 'writes' in result) return undefined;
    return isInProgress(result) ? undefined : result;
  }

  private async readWhole({ id }: Row, limits: Limits): Promise<Row | undefined> {
    const select = this.records.select(String(id));
    const [rows] = await this.largeReads.run(() =>
      this.pool.use(limits, (session) => session.read([select])),
    );
    return rows?.[0];
  }
}
