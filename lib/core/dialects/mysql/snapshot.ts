import { refused } from '../refusal.js';
import { StatementError, type AppStatement } from '../session.js';
import { codeOf } from '../statement-text.js';
import { isOwnRead } from '../typeorm/own-reads.js';
import { InsertedLocks } from './inserted-locks.js';
import { withLockingClauses } from './locking-clauses.js';
import type { NewRows } from './new-rows.js';
import { accessOf, type RowAccess } from './row-access.js';
import type { StoredCode } from './stored-code.js';

/** MySQL keeps its catalog in InnoDB. These make a snapshot, but show no row as it has them. */
const READS_CATALOG = /(?:^|;)\s*(?:SHOW|DESC|DESCRIBE|EXPLAIN)\b/i;
const CURE =
  `Set isolation: 'READ COMMITTED' in the options of @Idempotent, or do all of the handler's ` +
  `work in one transaction().`;

/**
 * The snapshot of a transaction at REPEATABLE READ, which its first plain read makes.
 *
 * Whoever takes a lock expects to see what its last holder committed. Without the module, each of
 * the app's transactions has a snapshot of its own for that. In an attempt they share one, so once a
 * lock is newer than it, only a locking read is fresh enough for a later transaction.
 */
export class Snapshot {
  /** The app's transaction in which it was made. */
  private madeIn?: number;
  private isOlderThanLock = false;
  private readonly insertedLocks = new InsertedLocks();

  constructor(
    private readonly storedCode: StoredCode,
    readonly newRows: NewRows,
  ) {}

  noteLock(): void {
    this.isOlderThanLock ||= this.madeIn !== undefined;
  }

  execute(
    statement: AppStatement,
    appTransaction: number,
    leadsToUpdate: boolean,
    send: (text: string) => Promise<unknown>,
  ): Promise<unknown> {
    const code = codeOf(statement.text, 'mysql');
    const stored = this.storedCode.accessThrough(statement.text, code);
    const text = this.textFor(statement, { code, stored }, appTransaction, leadsToUpdate);
    const hasSnapshot = this.madeIn !== undefined;
    const runsStoredCode = stored.length > 0;
    return this.newRows.watch(statement, { hasSnapshot, runsStoredCode }, () => send(text));
  }

  assertCommittable(): void {
    if (!this.insertedLocks.hasGuardedStaleRead) return;
    const cause = `It inserted and deleted a row, as for a lock, but saw older rows in between.`;
    throw new StatementError(new Error(`${cause} ${CURE}`));
  }

  /** The text to send. It throws for a read that would be stale even with locking clauses. */
  private textFor(
    statement: AppStatement,
    { code, stored }: { code: string; stored: RowAccess[] },
    appTransaction: number,
    leadsToUpdate: boolean,
  ): string {
    const { text, values } = statement;
    const own = accessOf(code);
    const readsInStoredCode = stored.some((each) => each.readsSnapshot);
    const reads = own.readsSnapshot || readsInStoredCode;
    if (reads || READS_CATALOG.test(code)) this.madeIn ??= appTransaction;
    if (own.takesLock || stored.some((each) => each.takesLock)) this.noteLock();
    if (this.madeIn !== undefined) this.insertedLocks.noteWrite(statement);
    if (!reads || this.madeIn === appTransaction) return text;
    if (!this.isOlderThanLock) {
      if (!isOwnRead(values)) this.insertedLocks.noteStaleRead(text);
      return text;
    }

    // Two attempts that shared the lock on a row would deadlock at their updates.
    const clause = leadsToUpdate ? 'FOR UPDATE' : 'LOCK IN SHARE MODE';
    const locking = readsInStoredCode ? undefined : withLockingClauses(text, code, clause);
    // A lock on a new row's children would cover the gap where every other attempt inserts its own.
    if (locking) return this.newRows.cover(statement) ? text : locking;
    if (isOwnRead(values)) return text;
    const where = readsInStoredCode
      ? 'It may read in a view, routine, trigger or prepared statement'
      : 'It has several parts, as with UNION or WITH';
    throw refused(
      `This statement follows a lock, but would see rows as they were before it, so it was not ` +
        `sent. ${where}, which a locking clause does not reach. ${CURE}`,
    );
  }
}
