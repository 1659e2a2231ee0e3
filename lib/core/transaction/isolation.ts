import type { Dialect } from '../dialects/dialect.js';
import { refused } from '../dialects/refusal.js';
import type { IsolationLevel } from '../idempotency.options.js';
import { ISOLATION_LEVELS, type Operation } from '../operation/operation.js';

export interface Isolation {
  readonly level: IsolationLevel;
  /** Reads belong to the transaction too, so the first statement of any kind opens it. */
  readonly coversReads: boolean;
}

export function isolationOf(operation: Operation, dialect: Dialect): Isolation {
  const { isolationLevel } = dialect.dataSource.options as { isolationLevel?: IsolationLevel };
  const level = operation.isolation ?? isolationLevel ?? dialect.isolation;
  const isAskedFor = operation.isolation !== undefined;
  return { level, coversReads: isAskedFor || isStronger(level, dialect.factoryIsolation) };
}

export function assertLevelAllowed(
  asked: IsolationLevel,
  { level }: Isolation,
  { name }: Operation,
): void {
  if (!isStronger(asked, level)) return;
  throw refused(
    `An inner transaction asks for ${asked}, but the attempt of "${name}" runs at ${level} and a ` +
      `savepoint cannot be stronger. Set isolation: '${asked}' in the options of @Idempotent.`,
  );
}

function isStronger(level: IsolationLevel, than: IsolationLevel): boolean {
  return ISOLATION_LEVELS.indexOf(level) > ISOLATION_LEVELS.indexOf(than);
}
