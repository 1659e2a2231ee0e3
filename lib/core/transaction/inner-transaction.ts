import type { IsolationLevel } from '../idempotency.options.js';
import { refused } from '../dialects/refusal.js';
import { Scope, type CommitParticipant, type Savepoint } from './scope.js';

/** A transaction that the app starts inside a scope: a savepoint that holds that scope's turn. */
export class InnerTransaction {
  readonly scope: Scope;
  private savepoint?: Savepoint;
  isUndone = false;

  /** @param opener The runner that starts it by hand, if no callback bounds it. */
  constructor(
    private readonly around: Scope,
    opener: object | undefined,
  ) {
    this.scope = new Scope(around.owner, around);
    this.scope.opener = opener;
  }

  /** False if the attempt committed while this waited for its turn, leaving nothing to nest in. */
  async start(isolation: IsolationLevel | undefined): Promise<boolean> {
    const parent = await this.around.takeTurn();
    if (!parent) return false;
    this.scope.parent = parent;
    this.scope.owner = parent.owner;
    try {
      this.savepoint = await parent.owner.savepoint(this.scope.depth, isolation);
    } catch (error) {
      parent.turn.release();
      throw error;
    }
    this.scope.open = true;
    this.scope.touch();
    parent.inner = this.scope;
    return true;
  }

  /** For a statement that waited behind the rollback, and would now land in the scope around. */
  assertNotUndone(): void {
    if (!this.isUndone) return;
    throw refused(
      `This statement belongs to a transaction that has been rolled back, so it was not sent. ` +
        `Wait for all of a transaction's statements before it ends, as Promise.allSettled does.`,
    );
  }

  /** Stays open if it fails, for the rollback that follows. */
  async commit(callers: Scope | undefined, hook?: CommitParticipant): Promise<void> {
    const { scope } = this;
    const isOverlapped = this.isOverlappedBy(callers);
    const committed = scope.turn.run(async () => {
      if (!scope.open) return this.assertNotUndone();
      await this.savepoint?.release();
      scope.parent?.participants.push(...scope.participants.splice(0), ...(hook ? [hook] : []));
      for (const writer of scope.writers) scope.parent?.noteWrite(writer);
      this.close();
    });
    if (!isOverlapped) return committed;
    scope.owner.notify(() =>
      committed.catch(async (error: unknown) => {
        scope.owner.markRollbackOnly('An inner transaction could not be committed.');
        await this.rollBack(undefined);
        throw error;
      }),
    );
  }

  async rollBack(callers: Scope | undefined): Promise<void> {
    const isOverlapped = this.isOverlappedBy(callers);
    const rolledBack = this.scope.turn.run(() => this.undo());
    if (!isOverlapped) return rolledBack;
    this.scope.owner.notify(() => rolledBack);
  }

  /** Savepoints end last in, first out. A caller that holds a later one open cannot wait for that. */
  private isOverlappedBy(callers: Scope | undefined): boolean {
    const { inner } = this.scope;
    return inner?.opener !== undefined && (callers?.isWithin(inner) ?? false);
  }

  private async undo(): Promise<void> {
    const { scope } = this;
    // It has ended while this waited, as when a runner is released before its commit has returned.
    if (!scope.open) return;
    this.isUndone = true;
    if (scope.opener && [...scope.writers].some((writer) => writer !== scope.opener)) {
      scope.owner.markRollbackOnly(
        `A query runner's rollback also undid a write that did not go through that runner. ` +
          `Make the write through runner.manager, or outside the runner's transaction.`,
      );
    }
    try {
      await this.savepoint?.rollBack();
    } catch (error) {
      scope.owner.markRollbackOnly('An inner transaction could not be rolled back.');
      // The attempt undoes these writes with its own, and the error that led here matters more.
      if (!scope.owner.isAttempt) throw error;
    } finally {
      this.close();
      scope.notifyParticipants('afterRollback');
    }
  }

  private close(): void {
    const { parent } = this.scope;
    this.scope.open = false;
    if (!parent) return;
    parent.inner = undefined;
    parent.touch();
    parent.turn.release();
  }
}
