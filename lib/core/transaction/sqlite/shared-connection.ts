import type { DataSource, QueryRunner } from 'typeorm';
import { currentScope } from '../context.js';
import { OutsideWrites } from '../outside-writes.js';
import {
  plainSavepoint,
  type TransactionOwner,
  type Savepoint,
  type Scope,
  type Statement,
} from '../scope.js';

/**
 * SQLite's one connection, as work outside any attempt uses it. Its outermost savepoint is a real
 * transaction, so the same scopes keep such work and the attempts out of each other's way.
 */
export class SharedConnection implements TransactionOwner {
  readonly isAttempt = false;
  readonly isAmbient = true;
  readonly isUndone = false;
  private readonly writes: OutsideWrites;

  constructor(
    readonly runner: QueryRunner,
    readonly notify: TransactionOwner['notify'],
  ) {
    this.writes = new OutsideWrites(runner);
  }

  connect(): Promise<unknown> {
    return this.runner.connect();
  }

  assertUsable(): void {
    // It lives as long as the data source.
  }

  markRollbackOnly(): void {
    // Outside an attempt there is no answer to withhold.
  }

  sendStatement(statement: Statement): Promise<unknown> {
    return this.writes.statement(statement.text, () => statement.sendOn(this.runner));
  }

  async savepoint(depth: number): Promise<Savepoint> {
    const savepoint = await plainSavepoint(depth, (command) => this.runner.query(command));
    if (depth > 1) return savepoint;
    this.writes.begin();
    return {
      release: () => this.writes.commit(() => savepoint.release()),
      rollBack: () => (this.writes.rollBack(), savepoint.rollBack()),
    };
  }
}

/** Lets sql.js write its file. That reopens the database, so it must fall between transactions. */
export async function autoSave(dataSource: DataSource, createdIn: Scope): Promise<void> {
  if (!(dataSource.options as { autoSave?: boolean }).autoSave) return;
  let scope = currentScope(dataSource) ?? createdIn.outsideAttempt();
  // A write beside an attempt that it does not join.
  if (scope?.owner.isAttempt && !scope.owner.isAmbient && !createdIn.owner.isAttempt)
    scope = createdIn;
  while (scope && !scope.open) scope = scope.parent;
  if (!scope || scope.parent) return;
  const taken = await scope.takeTurn();
  try {
    if (taken === scope) await (scope.owner as SharedConnection).runner.release();
  } finally {
    taken?.turn.release();
  }
}
