import { Logger } from '@nestjs/common';
import { isRival, StatementError, type Changes } from '../dialects/session.js';
import { within } from '../dialects/within.js';
import { IdempotencyError } from '../idempotency.error.js';
import {
  busy,
  inProgress,
  interrupted,
  refusal,
  type Answer,
  type CommitPlan,
} from '../keys/claim-result.js';
import { MARK_EVERY } from '../leases/lease-store.js';
import type { Lease } from '../leases/lease.js';
import { NoConnectionError, type ConnectionPool } from '../transaction/connection-pool.js';
import type { Attempt } from './attempt.js';
import { abandon, planCommit, type Ending, type Plan } from './ending.js';
import type { Outcome, Work } from './outcome.js';
import { warnOfUnkeptWrites } from './unkept-writes.js';

/** How long a handler that has outlived its attempt keeps its key from a retry. */
const MAX_OVERRUN = 10 * 60_000;
/** A handler that sends its answer itself returns a moment later. */
const RETURN_WITHIN = 20;

const logger = new Logger('Idempotency');

/** Takes one attempt from its handler's start to its answer, and then gives its lease back. */
export class HandlerRun {
  private ending: Ending = { kind: 'abandoned' };
  private plan?: Plan;
  /** A ledger works its writes out only once. */
  private hasChanges = true;

  constructor(
    private readonly attempt: Attempt,
    private readonly pool: ConnectionPool,
    /** What the key says now. `undefined` if it has no answer. */
    private readonly askKey: () => Promise<Answer | undefined>,
  ) {}

  async perform(work: Work): Promise<Outcome> {
    const { attempt } = this;
    let failure: { error: unknown } | undefined;
    try {
      await attempt.execute(() => this.runAndCommit(work));
    } catch (error) {
      failure = { error };
    }
    if (attempt.state === 'committed') {
      attempt.accepted?.lease.releaseSoon();
      return { kind: 'committed', failed: this.plan?.failed ?? false };
    }
    if (attempt.state === 'unknown') return this.unknown(failure?.error);
    if (failure) {
      // As after a crash, an entry that is stored already stays unknown.
      this.ending = { kind: 'abandoned' };
      this.hasChanges = false;
    }

    if (attempt.runningHandler && !this.plan?.response) {
      await within(RETURN_WITHIN, attempt.runningHandler);
    }
    if (!attempt.runningHandler || (this.plan?.response && !failure)) return this.conclude(failure);

    // The answer goes now. The key answers 409 until the handler can do nothing more.
    const outcome = failure ? await this.failed(failure.error) : this.outcomeOf(this.plan, false);
    void this.concludeAfter(attempt.runningHandler);
    return outcome;
  }

  private async runAndCommit(work: Work): Promise<void> {
    const { attempt } = this;
    let ending = await work(attempt);
    if (attempt.request.mustWait) {
      await attempt.request
        .waitForOthers()
        .catch(({ message }: Error) => (ending = abandon(message)));
    }
    attempt.checkTimeout();
    if (attempt.isAborted) return;
    if (ending.kind === 'overtaken') attempt.cutShort();
    this.ending = ending;
    warnOfUnkeptWrites(ending, attempt.operation);
    const plan = (this.plan = this.planFor(ending));
    if (!plan.keepsWrites) return;

    const marking = attempt.key?.close();
    // A ledger's mark is its entry. Any other gives way to the record, and may be stuck at a pooler.
    if (marking && attempt.operation.ledger) await marking;
    if (attempt.accepted?.lease.hasLapsed) await attempt.accepted.lease.renew();
    await attempt.commit(() => this.changesOf(plan));
  }

  private planFor(ending: Ending): Plan {
    const { accepted, handlerEntered, hasWritten, key, operation, root } = this.attempt;
    return planCommit(ending, operation, {
      handlerEntered,
      isCertain: accepted?.run.isCertain ?? true,
      isSpent: key?.isSpent ?? false,
      hasWritten: hasWritten || root.participants.length > 0,
    });
  }

  private changesOf(plan: CommitPlan): Changes {
    const { accepted } = this.attempt;
    if (!accepted || !this.hasChanges) return { writes: [] };
    if (accepted.lease.isLost) {
      throw new StatementError(new Error('Another attempt has taken the key over.'), 'rival');
    }
    this.hasChanges = false;
    return accepted.run.changes(plan);
  }

  private async concludeAfter(handler: Promise<void> | undefined): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, MAX_OVERRUN).unref();
      void Promise.resolve(handler).then(() => resolve(clearTimeout(timer)));
    });
    await this.conclude().catch((error: unknown) => this.logFailure(error));
  }

  /** After a rollback: stores the answer, or what the ledger has learnt, and gives the lease back. */
  private async conclude(failure?: { error: unknown }): Promise<Outcome> {
    const { accepted, connectionWait: wait, key, operation } = this.attempt;
    await key?.close();
    const isSpent = key?.isSpent ?? false;
    const isCurrent = !failure && this.plan?.isSpent === isSpent && !this.plan.keepsWrites;
    const plan = isCurrent && this.plan ? this.plan : this.planFor(this.ending);
    let isStored = false;
    try {
      const changes = this.changesOf(plan);
      await this.pool.commit(changes, { wait, timeout: operation.timeout });
      isStored = changes.record !== undefined || changes.writes.length > 0;
    } catch (error) {
      // An answer that frees the key is true whatever became of the connection. An entry that could
      // not be brought up to date stays unknown, and whoever reviews it will ask why.
      if (plan.response) failure ??= { error };
      else if (!isRival(error)) this.logFailure(error);
    }

    if (isSpent && !isStored) await this.markSpent((lease) => lease.expire());
    else await accepted?.lease.release();
    return failure ? this.failed(failure.error) : this.outcomeOf(plan, isStored);
  }

  /**
   * Only the mark keeps a retry from acting again. So while the database is away, the lease is kept
   * and the mark is tried again. The answer waits for the first try alone.
   */
  private async markSpent(endLease: (lease: Lease) => unknown): Promise<void> {
    const { accepted, key } = this.attempt;
    if (!accepted || accepted.lease.hasEnded) return;
    try {
      if (key?.isSpent) await key.store();
    } catch (error) {
      if (!isRival(error)) {
        return void setTimeout(() => void this.markSpent(endLease), MARK_EVERY).unref();
      }
    }
    await endLease(accepted.lease);
  }

  private outcomeOf(plan: Plan | undefined, isStored: boolean): Outcome {
    if (!plan?.error) return { kind: 'rolled_back', recorded: isStored && !!plan?.response };
    return this.attempt.key?.isSpent ? interrupted() : { kind: 'refused', error: plan.error };
  }

  private async failed(error: unknown): Promise<Answer> {
    const { accepted, handlerEntered, key, operation } = this.attempt;
    if (isRival(error) || accepted?.lease.isLost) {
      const answer = await this.askKey();
      if (answer) return answer;
      if (accepted?.lease.isLost) return inProgress();
    }
    const isOverload = error instanceof NoConnectionError;
    if (!isOverload && !(error instanceof IdempotencyError)) this.logFailure(error);
    if (key?.isSpent) return interrupted();
    if (error instanceof IdempotencyError) return { kind: 'refused', error };
    if (!isOverload) return notCommitted();
    // "Busy" tells the caller that nothing happened, which a call to another system may belie.
    if (!operation.ledger?.external || !handlerEntered) return busy();
    return refusal(
      'idempotency_timeout',
      'The attempt waited too long for a database connection, and was rolled back.',
    );
  }

  private unknown(error: unknown): Answer {
    this.logFailure(error);
    void this.attempt.key?.close();
    void this.markSpent((lease) => lease.abandon());
    return refusal(
      'idempotency_outcome_unknown',
      'The database did not confirm the commit, so the request may or may not have taken effect. ' +
        'If it had a key, send it again with that key to find out.',
    );
  }

  private logFailure(error: unknown): void {
    const { message } = error as Error;
    logger.error(`An attempt of "${this.attempt.operation.name}" failed to commit: ${message}`);
  }
}

function notCommitted(): Answer {
  return refusal(
    'idempotency_rolled_back',
    'The transaction could not be committed, and none of its writes were kept. ' +
      'It is safe to send the request again with the same key.',
  );
}
