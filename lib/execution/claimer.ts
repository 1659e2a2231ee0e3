import { Injectable } from '@nestjs/common';
import { StatementError, type Session } from '../database/session.js';
import type { Sql } from '../database/sql.js';
import { within } from '../database/within.js';
import type { Claimed } from '../keys/claim-connection.js';
import { ClaimConnections } from '../keys/claim-connections.js';
import { busy, inProgress, type Answer, type ClaimResult } from '../keys/claim-result.js';
import type { Claim } from '../keys/claim.js';
import { RecordRepository } from '../keys/record.repository.js';
import { ConnectionPool } from '../transaction/connection-pool.js';

/** How long even a delivery that cannot run waits for the pool, to get a better answer than a 409. */
const LEAST_WAIT = 200;
/** How long a delivery that lost its key waits to learn its rival's answer. */
const RIVAL_WAITS = 2000;

interface Limits {
  /** For a connection. */
  readonly wait?: number;
  /** For the statements on it. */
  readonly timeout: number;
}

/** Finds out what a delivery's claim says, without running anything. */
@Injectable()
export class Claimer {
  constructor(
    private readonly connections: ClaimConnections,
    private readonly pool: ConnectionPool,
    private readonly records: RecordRepository,
  ) {}

  /** The ledger is read on the pool, where a slow read holds up no other claim. */
  evaluate(claim: Claim, claimed: Claimed, limits: Limits): ClaimResult | Promise<ClaimResult> {
    const locked = claimed.condition !== undefined;
    const record = this.records.read(claimed.row && [claimed.row]);
    const reads = claim.furtherReads(record);
    if (reads.length === 0) return claim.evaluate({ locked, record });

    const wait = locked ? Math.max(limits.wait ?? 0, LEAST_WAIT) : LEAST_WAIT;
    return this.onPool({ ...limits, wait }, (session) => session.read(reads)).then((rows) => {
      if (rows) return claim.evaluate({ locked, record, rows });
      return locked ? busy() : inProgress();
    });
  }

  /** Commits what a refusal leaves behind, such as a hold. `lost` if a rival wrote the same first. */
  async record(writes: readonly Sql[], timeout: number): Promise<'done' | 'lost' | 'busy'> {
    let isSent = false;
    const commit = async (session: Session): Promise<'done'> => {
      isSent = true;
      await session.begin('READ COMMITTED', timeout);
      await session.commit(writes);
      return 'done';
    };
    try {
      const result = await this.onPool({ timeout }, commit);
      if (!result && isSent) throw new Error('The database did not confirm a write to the ledger.');
      return result ?? 'busy';
    } catch (error) {
      if (error instanceof StatementError && error.kind === 'rival') return 'lost';
      throw error;
    }
  }

  /** What the key says now, read without a lock. `undefined` if it has no answer, or none in time. */
  async rivalsAnswer(claim: Claim): Promise<Answer | undefined> {
    const asking = this.connections
      .claim({ id: claim.id, locks: [], timeout: RIVAL_WAITS })
      .then((claimed) => this.evaluate(claim, claimed, { timeout: RIVAL_WAITS }))
      .catch(() => undefined);
    const result = await within(RIVAL_WAITS, asking);
    return !result || result.kind === 'run' || 'writes' in result ? undefined : result;
  }

  /** `undefined` past either limit. */
  private async onPool<T>(
    { wait, timeout }: Limits,
    use: (session: Session) => Promise<T>,
  ): Promise<T | undefined> {
    const borrowed = await this.pool.borrow({ timeout: wait });
    if (!borrowed) return undefined;
    const result = await within(
      timeout,
      use(borrowed.session).finally(() => borrowed.release()),
    );
    if (result === undefined) borrowed.session.sever();
    return result;
  }
}
