import { Logger } from '@nestjs/common';
import { locksLost, StatementError } from '../database/session.js';
import type { Sql } from '../database/sql.js';
import type { Claimed } from '../keys/claim-connection.js';
import { busy, refusal, type Answer, type Run } from '../keys/claim-result.js';
import type { AttemptTransaction } from '../transaction/attempt-transaction.js';
import { planCommit, type Ending } from './ending.js';
import { warnOfUnkeptWrites } from './unkept-writes.js';

const logger = new Logger('Idempotency');

/** Runs the handler, through `transaction.run`, and resolves once its whole answer is in hand. */
export type Work = (transaction: AttemptTransaction) => Promise<Ending>;

/** With `committed` and `rolled_back`, the answer that the transport holds is the one to send. */
export type Outcome =
  Answer | { kind: 'committed'; failed: boolean } | { kind: 'rolled_back'; recorded?: boolean };

/** `lost`: a rival wrote the same key or business id first, and this attempt's writes are undone. */
export type AttemptResult = Outcome | { kind: 'lost' };

/** Run, record, commit: one delivery whose claim said to run, within the operation's timeout. */
export class Attempt {
  /** The claim's locks went before the commit, so a rival may have the key's answer by now. */
  hasLostLocks = false;
  private isOver = false;
  private fate?: 'afterCommit' | 'unknown';
  private readonly started = performance.now();

  constructor(
    private readonly transaction: AttemptTransaction,
    private readonly run: Run,
    /** Absent where the request came without a key. */
    private readonly claimed?: Claimed,
  ) {}

  async execute(work: Work): Promise<AttemptResult> {
    const { transaction, claimed } = this;
    const { connection, operation } = transaction;
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const abort = (answer: Answer): void => {
          this.end();
          resolve(answer);
        };
        timer = setTimeout(() => abort(this.timedOut()), operation.timeout);
        connection.onStarved = () => abort(this.starved());
        // A commit that is out checks the locks by itself.
        if (claimed)
          claimed.onLost = () => void (connection.isCommitting || abort(this.unlocked()));
        this.steps(work).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      if (claimed) claimed.onLost = undefined;
      this.end();
      await connection.close();
      if (this.fate !== 'unknown') transaction.root.runHooks(this.fate ?? 'afterRollback');
    }
  }

  private async steps(work: Work): Promise<AttemptResult> {
    const { transaction, run } = this;
    try {
      if (run.first.length > 0) {
        await this.commit(run.first);
        if (this.isOverdue) return this.timedOut();
      }
    } catch (error) {
      if (!(error instanceof StatementError)) throw error;
      if (error.kind === 'rival' || error.kind === 'unlocked') return this.failed(error);
      throw error;
    }
    if (this.claimed?.isLost) return this.unlocked();
    if (this.isOver) return { kind: 'rolled_back' };

    const ending = await work(transaction);
    if (this.isOver) return { kind: 'rolled_back' };
    if (this.isOverdue) return this.timedOut();
    return this.finish(ending);
  }

  /** In a process that was blocked, other code can run before the timer has had its turn. */
  private get isOverdue(): boolean {
    return performance.now() - this.started >= this.transaction.operation.timeout;
  }

  private async finish(ending: Ending): Promise<AttemptResult> {
    const { run, transaction } = this;
    const { handlerEntered, operation } = transaction;
    const plan = planCommit(ending, operation, { handlerEntered, isCertain: run.isCertain });
    warnOfUnkeptWrites(ending, operation);
    try {
      if (plan.keepsWrites) {
        await transaction.finish((writes) => this.commit([...run.writes(plan), ...writes]));
        this.fate ??= 'afterCommit';
        return { kind: 'committed', failed: plan.failed };
      }
      await transaction.undo();
      if (!this.isOver) await this.commit(run.writes(plan));
    } catch (error) {
      if (plan.response) return this.failed(error);
      // An answer that frees the key is true whatever became of the connection. An entry that could
      // not be brought up to date stays unknown, and whoever reviews it will ask why.
      this.logFailure(error);
    }
    if (plan.error) return { kind: 'refused', error: plan.error };
    return { kind: 'rolled_back', recorded: plan.response !== undefined };
  }

  private commit(writes: readonly Sql[]): Promise<void> {
    if (this.claimed?.isLost) return Promise.reject(locksLost());
    return this.transaction.connection.commit(writes, this.claimed?.condition);
  }

  private failed(error: unknown): AttemptResult {
    const kind = error instanceof StatementError ? error.kind : 'rejected';
    if (kind === 'rival' && this.claimed) return { kind: 'lost' };
    if (this.isOver) return { kind: 'rolled_back' };

    this.logFailure(error);
    if (kind === 'unlocked') return this.unlocked();
    return kind === 'unknown' ? this.unknown() : notCommitted();
  }

  private logFailure(error: unknown): void {
    const { message } = error as Error;
    logger.error(`An attempt of "${this.transaction.operation.name}" failed to commit: ${message}`);
  }

  private timedOut(): Answer {
    const { connection, operation } = this.transaction;
    if (connection.isCommitting) return this.unknown();
    return refusal(
      'idempotency_timeout',
      `The attempt took longer than ${operation.timeout} ms, and was rolled back.`,
    );
  }

  /** "Busy" tells the caller that nothing happened, which a call to another system may belie. */
  private starved(): Answer {
    const { operation, handlerEntered } = this.transaction;
    if (!operation.ledger?.external || !handlerEntered) return busy();
    return refusal(
      'idempotency_timeout',
      'The attempt waited too long for a database connection, and was rolled back.',
    );
  }

  private unlocked(): Answer {
    this.hasLostLocks = true;
    return notCommitted();
  }

  private unknown(): Answer {
    this.fate = 'unknown';
    return refusal(
      'idempotency_outcome_unknown',
      'The database did not confirm the commit, so the request may or may not have taken effect. ' +
        'If it had a key, send it again with that key to find out.',
    );
  }

  private end(): void {
    this.isOver = true;
    if (this.fate === 'afterCommit') return;
    this.transaction.doom(
      'The attempt has ended. Await it in the handler, or move it to outside().',
    );
  }
}

function notCommitted(): Answer {
  return refusal(
    'idempotency_rolled_back',
    'The transaction could not be committed, and none of its writes were kept. ' +
      'It is safe to send the request again with the same key.',
  );
}
