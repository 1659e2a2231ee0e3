import type { QueryRunner } from 'typeorm';
import { Semaphore } from '../../core/dialects/semaphore.js';

const ENDINGS = ['commitTransaction', 'rollbackTransaction'] as const;

/**
 * Runs writes of several statements on one of the app's query runners, each whole and in the order
 * of the calls. The runner's commit or rollback waits for those before it: when a `Promise.all`
 * rejects early, the rest would otherwise be written after the rollback, and stay.
 */
export class RunnerTurns {
  private readonly turn = new Semaphore();
  /** The write that has the turn has begun a transaction on this runner, and must be able to end it. */
  private isInOwnTransaction = false;

  constructor(private readonly runner: QueryRunner) {
    for (const ending of ENDINGS) {
      const end = runner[ending].bind(runner);
      runner[ending] = async () => {
        // It gives the turn back first, since a subscriber of the transaction may write too.
        if (!this.isInOwnTransaction) await this.turn.run(() => Promise.resolve());
        return end();
      };
    }
  }

  /** In the runner's transaction if it has one, and otherwise in one of its own. */
  run(write: (transaction: QueryRunner) => Promise<void>): Promise<void> {
    const { runner } = this;
    return this.turn.run(async () => {
      if (runner.isTransactionActive) return write(runner);
      this.isInOwnTransaction = true;
      await runner.manager
        .transaction(({ queryRunner }) => write(queryRunner as QueryRunner))
        .finally(() => (this.isInOwnTransaction = false));
    });
  }
}
