import {
  Injectable,
  type BeforeApplicationShutdown,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import { IdempotencyError } from '../idempotency.error.js';
import { NotConnectedError, type Claimed } from '../keys/claim-connection.js';
import { ClaimConnections } from '../keys/claim-connections.js';
import { busy, inProgress, type Answer, type Run } from '../keys/claim-result.js';
import { KeyClaim, type Claim } from '../keys/claim.js';
import { Keyring } from '../keys/keyring.js';
import { RecordRepository } from '../keys/record.repository.js';
import { LedgerClaims } from '../ledger/claim/ledger-claims.js';
import type { Delivery } from '../operation/delivery.js';
import type { Operation } from '../operation/operation.js';
import { Database } from '../storage/database.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { Admission, type Place } from './admission.js';
import { Attempt, type Outcome, type Work } from './attempt.js';
import { Claimer } from './claimer.js';
import { Telemetry } from './telemetry.js';

/** A request that came without a key only gets its transaction. */
const WITHOUT_KEY: Run = { kind: 'run', first: [], isCertain: true, writes: () => [] };

/** What a rival's record or entry answers, and an attempt's own entry does not. */
const RIVALS_REFUSALS = ['idempotency_key_reused', 'idempotency_operation_exists'];

/** The pauses of a waiting duplicate double from the first to the longest. */
const FIRST_PAUSE = 20;
const LONGEST_PAUSE = 250;

interface Keyed {
  readonly delivery: Delivery;
  readonly claim: Claim;
  readonly claimed: Claimed;
}

/** Runs a delivery's work at most once for its key. It knows nothing of what carried the delivery. */
@Injectable()
export class Executor implements BeforeApplicationShutdown, OnApplicationShutdown {
  private readonly open = new Set<Promise<Outcome>>();
  private closing = false;

  constructor(
    private readonly database: Database,
    private readonly ambient: AmbientTransaction,
    private readonly admission: Admission,
    private readonly connections: ClaimConnections,
    private readonly claimer: Claimer,
    private readonly records: RecordRepository,
    private readonly keyring: Keyring,
    private readonly ledger: LedgerClaims,
    private readonly telemetry: Telemetry,
  ) {
    ambient.beforeDestroy(() => this.close());
  }

  /** Rejects only where the work has not started, or itself rejects. Nothing is kept then. */
  async execute(
    operation: Operation,
    delivery: Delivery | undefined,
    work: Work,
  ): Promise<Outcome> {
    const running = this.telemetry.observe(operation.name, () =>
      operation.wait > 0
        ? this.admitAfterRival(operation, delivery, work)
        : this.admit(operation, delivery, work),
    );
    this.open.add(running);
    try {
      return await running;
    } finally {
      this.open.delete(running);
    }
  }

  /** Reports a delivery that could not be read, and so is never executed. It throws `error` on. */
  turnAway(operation: Operation, error: unknown): never {
    const isRefusal = error instanceof IdempotencyError;
    this.telemetry.report(operation.name, isRefusal ? { kind: 'refused', error } : undefined);
    throw error;
  }

  /** New attempts are still admitted: an app may keep serving while its load balancer catches up. */
  async beforeApplicationShutdown(): Promise<void> {
    await Promise.allSettled(this.open);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.close();
    this.closing = true;
    this.ambient.uninstall();
  }

  private async close(): Promise<void> {
    this.closing = true;
    await Promise.allSettled(this.open);
    await this.ambient.callbacksDone();
    await this.connections.close();
    this.closing = false;
  }

  /** Claims again until the key's running attempt has ended, on whichever instance that runs. */
  private async admitAfterRival(
    operation: Operation,
    delivery: Delivery | undefined,
    work: Work,
  ): Promise<Outcome> {
    const deadline = performance.now() + operation.wait;
    let hasRun = false;
    const run: Work = (transaction) => {
      hasRun = true;
      return work(transaction);
    };
    let outcome = await this.admit(operation, delivery, run);
    const mustWait = (): boolean =>
      !hasRun && isInProgress(outcome) && performance.now() < deadline;
    if (!mustWait()) return outcome;
    await this.admission.allowDuplicate(async () => {
      for (let pause = FIRST_PAUSE; mustWait(); pause = Math.min(pause * 2, LONGEST_PAUSE)) {
        await sleep(Math.min(pause, Math.max(0, deadline - performance.now())));
        outcome = await this.admit(operation, delivery, run);
      }
    });
    return outcome;
  }

  /** A delivery that finds no room waits without its locks, and then claims its key again. */
  private async admit(
    operation: Operation,
    delivery: Delivery | undefined,
    work: Work,
  ): Promise<Outcome> {
    if (this.closing || !this.database.dataSource.isInitialized) return busy();
    const place = this.admission.createPlace(this.ambient.current() !== undefined);
    const start = (): Promise<Outcome | undefined> | undefined => {
      if (delivery) return this.deliver(delivery, work, place);
      return place.take() ? this.attempt(operation, WITHOUT_KEY, work) : undefined;
    };
    try {
      return (await start()) ?? ((await place.wait()) ? await start() : undefined) ?? busy();
    } finally {
      place.leave();
    }
  }

  /** `undefined` if the handler should run, and there is no room for it. */
  private async deliver(
    delivery: Delivery,
    work: Work,
    place: Place,
  ): Promise<Outcome | undefined> {
    const claim = this.ledger.extend(new KeyClaim(delivery, this.records, this.keyring), delivery);
    const { id, locks } = claim;
    // A rival for its business id does not cost a key its replay, except on SQLite: there the
    // ledger cannot be read while that rival has the connection.
    const { running, dialect } = this.database;
    if ((dialect.shared ? locks : [id]).some((lock) => running.has(lock))) return inProgress();

    let claimed: Claimed;
    try {
      claimed = await this.connections.claim({ id, locks, timeout: delivery.operation.timeout });
    } catch (error) {
      if (error instanceof NotConnectedError) return busy();
      throw error;
    }
    let outcome: Outcome | undefined;
    try {
      return (outcome = await this.follow({ delivery, claim, claimed }, work, place));
    } finally {
      // A retry of these finds the record, locked or not. Any other needs the key to be free.
      if (outcome && isFinal(outcome)) claimed.releaseSoon();
      else if (outcome && isUnknown(outcome))
        await this.connections.releaseOnceCommitted(claimed, id);
      else await claimed.release();
    }
  }

  /** Does as the claim says: replay, refuse or run. */
  private async follow(keyed: Keyed, work: Work, place: Place): Promise<Outcome | undefined> {
    const { delivery, claim, claimed } = keyed;
    const { running } = this.database;
    if (!claimed.condition && running.has(claim.id)) return inProgress();
    // Work that does not join the caller's attempt cannot have its connection either.
    this.ambient.current()?.connection.assertAnotherExists();

    const { timeout } = delivery.operation;
    const result = await this.claimer.evaluate(claim, claimed, { wait: place.timeLeft(), timeout });
    if (result.kind === 'refused' && result.writes) {
      const stored = await this.claimer.record(result.writes, timeout);
      if (stored === 'lost') return (await this.claimer.rivalsAnswer(claim)) ?? inProgress();
      return stored === 'busy' ? busy() : result;
    }
    if (result.kind !== 'run') return result;
    // Only now, so that what version 0.1.0 recorded for such an input is still replayed.
    if (delivery.inputError) throw delivery.inputError;
    if (!place.take()) return undefined;

    this.ledger.adopt(delivery, result);
    for (const lock of claim.locks) running.add(lock);
    try {
      return await this.attempt(delivery.operation, result, work, keyed);
    } finally {
      for (const lock of claim.locks) running.delete(lock);
    }
  }

  private async attempt(
    operation: Operation,
    run: Run,
    work: Work,
    keyed?: Keyed,
  ): Promise<Outcome> {
    const transaction = this.ambient.create(operation, keyed?.delivery, this.connections.sendAside);
    const attempt = new Attempt(transaction, run, keyed?.claimed);
    const result = await attempt.execute(work);
    if (result.kind === 'lost') {
      return (keyed && (await this.claimer.rivalsAnswer(keyed.claim))) ?? inProgress();
    }

    // Without a lock that both share, a rival fails this attempt through any row that both touch,
    // which looks like the handler's own error. The rival's answer is the key's all the same.
    const wasUnguarded = attempt.hasLostLocks || this.database.dialect.multiPrimary;
    if (!keyed || !wasUnguarded || !leavesKeyFree(result)) return result;
    const answer = await this.claimer.rivalsAnswer(keyed.claim);
    return answer && isRivals(answer) ? answer : result;
  }
}

function isFinal(outcome: Outcome): boolean {
  return outcome.kind === 'replayed' || (outcome.kind === 'committed' && !outcome.failed);
}

function isInProgress(outcome: Outcome): boolean {
  return outcome.kind === 'refused' && outcome.error.code === 'idempotency_key_in_progress';
}

function isUnknown(outcome: Outcome): boolean {
  return outcome.kind === 'refused' && outcome.error.code === 'idempotency_outcome_unknown';
}

function leavesKeyFree(outcome: Outcome): boolean {
  if (outcome.kind === 'rolled_back') return !outcome.recorded;
  return outcome.kind === 'refused' && outcome.error.code === 'idempotency_rolled_back';
}

function isRivals(answer: Answer): boolean {
  if (answer.kind === 'refused') return RIVALS_REFUSALS.includes(answer.error.code);
  return answer.kind === 'replayed';
}
