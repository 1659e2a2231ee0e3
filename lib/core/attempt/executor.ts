import { Inject, Injectable } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import { Database } from '../database/database.js';
import { isRival } from '../dialects/session.js';
import { IdempotencyError } from '../idempotency.error.js';
import { CLAIM_POLICIES, type ClaimPolicies, type ClaimPolicy } from '../keys/claim-policy.js';
import {
  busy,
  inProgress,
  isInProgress,
  isRefusal,
  type Answer,
  type ClaimResult,
} from '../keys/claim-result.js';
import { KeyPolicy } from '../keys/key-policy.js';
import { Keyring } from '../keys/keyring.js';
import { RecordRepository } from '../keys/record.repository.js';
import { Leases, type Claim } from '../leases/leases.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import { ConnectionPool, NoConnectionError } from '../transaction/connection-pool.js';
import { Admission } from './admission.js';
import type { AcceptedDelivery } from './attempt.js';
import { Attempts } from './attempts.js';
import { Claims } from './claims.js';
import { HandlerRun } from './handler-run.js';
import type { Outcome, Work } from './outcome.js';
import { Shutdown } from './shutdown.js';
import { Telemetry } from './telemetry.js';

/** The pauses between a delivery's claims double from the first to the longest. */
const FIRST_PAUSE = 20;
const LONGEST_PAUSE = 250;

export interface ExecuteOptions {
  /** For an event that cannot be delivered again: it is never refused as busy. */
  readonly waitsForRoom?: boolean;
}

interface Execution extends ExecuteOptions {
  readonly operation: Operation;
  /** Absent where the request came without a key. */
  readonly delivery?: Delivery;
  readonly work: Work;
  hasStarted?: boolean;
}

/** Runs a delivery's work at most once for its key. It knows nothing of what carried the delivery. */
@Injectable()
export class Executor {
  constructor(
    private readonly database: Database,
    private readonly admission: Admission,
    private readonly attempts: Attempts,
    private readonly leases: Leases,
    private readonly claims: Claims,
    private readonly pool: ConnectionPool,
    private readonly records: RecordRepository,
    private readonly keyring: Keyring,
    @Inject(CLAIM_POLICIES) private readonly policies: ClaimPolicies,
    private readonly shutdown: Shutdown,
    private readonly telemetry: Telemetry,
  ) {}

  /** Rejects only where the work has not started. Nothing is kept then. */
  execute(
    operation: Operation,
    delivery: Delivery | undefined,
    work: Work,
    { waitsForRoom }: ExecuteOptions = {},
  ): Promise<Outcome> {
    const execution = { operation: delivery?.operation ?? operation, delivery, work, waitsForRoom };
    const mayWait = operation.wait > 0 || waitsForRoom;
    return this.shutdown.waitFor(
      this.telemetry.observe(operation.name, () =>
        mayWait ? this.deliverPatiently(execution) : this.deliver(execution),
      ),
    );
  }

  /** Reports a delivery that could not be read, and so is never executed. It throws `error` on. */
  reportRejected(operation: Operation, error: unknown): never {
    const isOurs = error instanceof IdempotencyError;
    this.telemetry.report(operation.name, isOurs ? { kind: 'refused', error } : undefined);
    throw error;
  }

  /** Claims again while the key's attempt is running, on whichever instance, or there is no room. */
  private async deliverPatiently(execution: Execution): Promise<Outcome> {
    const deadline = performance.now() + execution.operation.wait;
    let outcome = await this.deliver(execution);
    const repeatWhile = async (mustWait: () => boolean): Promise<void> => {
      for (let pause = FIRST_PAUSE; !execution.hasStarted && mustWait(); pause *= 2) {
        await sleep(Math.min(pause, LONGEST_PAUSE));
        outcome = await this.deliver(execution);
      }
    };
    if (execution.waitsForRoom) {
      await repeatWhile(() => isRefusal(outcome, 'idempotency_busy') && !this.shutdown.hasBegun);
    }
    const isDuplicate = (): boolean => isInProgress(outcome) && performance.now() < deadline;
    if (isDuplicate()) await this.admission.allowDuplicate(() => repeatWhile(isDuplicate));
    return outcome;
  }

  private async deliver(execution: Execution): Promise<Outcome> {
    const { delivery } = execution;
    if (this.shutdown.hasBegun) return busy();
    if (!delivery) return this.admit(execution);

    const policy = this.policies.extend(
      new KeyPolicy(delivery, this.records, this.keyring),
      delivery,
    );
    if (this.isRunningHere(policy)) return inProgress();
    const claim = await this.leases.claim(policy.leaseIds, policy.recordIds).catch(() => undefined);
    if (!claim) return busy();

    const { lease } = claim;
    let outcome: Outcome | undefined;
    try {
      const result = await this.decide(execution, policy, claim);
      if (result.kind !== 'run') return (outcome = result);
      if (!lease) return (outcome = inProgress());
      // Only now, so that a stored answer for such an input is still replayed.
      if (delivery.inputError) throw delivery.inputError;
      lease.isRunning = true;
      return (outcome = await this.admit(execution, { delivery, run: result, lease }, policy));
    } catch (error) {
      if (error instanceof NoConnectionError) return lease ? busy() : inProgress();
      if (isRival(error)) return (await this.claims.answerOf(policy)) ?? inProgress();
      throw error;
    } finally {
      // A handler's run gives the lease back itself, and a replay's retry has no need of it.
      if (outcome?.kind === 'replayed' && !execution.hasStarted) lease?.releaseSoon();
      else if (!execution.hasStarted) await lease?.release();
    }
  }

  /**
   * A rival for its business id does not cost a key its replay, except on SQLite: there the ledger
   * cannot be read while that rival has the connection.
   */
  private isRunningHere({ leaseIds }: ClaimPolicy): boolean {
    const ids = this.database.dialect.shared ? leaseIds : leaseIds.slice(0, 1);
    return ids.some((id) => this.leases.isRunningHere(id));
  }

  private async decide(
    { operation: { timeout } }: Execution,
    policy: ClaimPolicy,
    claim: Claim,
  ): Promise<ClaimResult> {
    if (!claim.lease && this.isRunningHere(policy)) return inProgress();
    // Work that does not join the caller's attempt cannot have its connection either.
    this.attempts.current()?.connection.assertAnotherExists();
    const result = await this.claims.evaluate(policy, claim, { timeout });
    if (result.kind === 'refused' && result.writes) {
      await this.pool.commit({ writes: result.writes }, { timeout });
    }
    return result;
  }

  private async admit(
    execution: Execution,
    accepted?: AcceptedDelivery,
    policy?: ClaimPolicy,
  ): Promise<Outcome> {
    const { operation, work, waitsForRoom = false } = execution;
    // A nested attempt would wait for its own caller, and one that nothing joins holds no connection.
    const isLimited = operation.ambient && !this.attempts.current();
    if (isLimited && !(await this.admission.enter(waitsForRoom))) return busy();
    try {
      const writes = accepted?.run.first ?? [];
      if (writes.length > 0) await this.pool.commit({ writes }, { timeout: operation.timeout });
      const attempt = this.attempts.create(operation, { accepted, waitsForRoom });
      const askKey = async (): Promise<Answer | undefined> =>
        policy && this.claims.answerOf(policy);
      execution.hasStarted = true;
      return await this.shutdown.limit(
        attempt,
        new HandlerRun(attempt, this.pool, askKey).perform(work),
      );
    } finally {
      if (isLimited) this.admission.leave();
    }
  }
}
