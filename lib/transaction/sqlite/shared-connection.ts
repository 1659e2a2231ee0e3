import type { DataSource, QueryRunner } from 'typeorm';
import { currentScope } from '../context.js';
import { plainSavepoint, type Host, type Savepoint, type Scope, type Statement } from '../scope.js';

/**
 * SQLite's one connection, as work outside any attempt uses it. Its outermost savepoint is a real
 * transaction, so the same scopes keep such work and the attempts out of each other's way.
 */
export class SharedConnection implements Host {
  readonly isAttempt = false;
  readonly isAmbient = true;
  readonly isUndone = false;

  constructor(
    readonly runner: QueryRunner,
    readonly notify: Host['notify'],
  ) {}

  connect(): Promise<unknown> {
    return this.runner.connect();
  }

  assertUsable(): void {
    // It lives as long as the data source.
  }

  doom(): void {
    // Outside an attempt there is no answer to withhold.
  }

  execute(statement: Statement): Promise<unknown> {
    return statement.sendOn(this.runner);
  }

  savepoint(depth: number): Promise<Savepoint> {
    return plainSavepoint(depth, (command) => this.runner.query(command));
  }
}

/** Lets sql.js write its file. That reopens the database, so it must fall between transactions. */
export async function autoSave(dataSource: DataSource, createdIn: Scope): Promise<void> {
  if (!(dataSource.options as { autoSave?: boolean }).autoSave) return;
  let scope = currentScope(dataSource) ?? createdIn.outsideAttempt();
  // A write beside an attempt that it does not join.
  if (scope?.host.isAttempt && !scope.host.isAmbient && !createdIn.host.isAttempt)
    scope = createdIn;
  while (scope && !scope.open) scope = scope.parent;
  if (!scope || scope.parent) return;
  const taken = await scope.takeTurn();
  try {
    if (taken === scope) await (scope.host as SharedConnection).runner.release();
  } finally {
    taken?.turn.release();
  }
}
