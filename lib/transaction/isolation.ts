import { Logger } from '@nestjs/common';
import type { Dialect } from '../database/dialect.js';
import type { IsolationLevel } from '../idempotency.options.js';
import { ISOLATION_LEVELS, type Operation } from '../operation/operation.js';
import { refused } from './refused-statements.js';

/** The isolation levels of an operation's attempts. */
export class Isolation {
  /** The strongest that an inner transaction may ask for, and what it gets if it asks for none. */
  readonly level: IsolationLevel;
  /** Reads belong to the transaction too, so the first statement of any kind opens it. */
  readonly coversReads: boolean;
  /** That of a transaction which a bare statement opens. Such code expects each read to be fresh. */
  forBareStatement: IsolationLevel;

  constructor(
    private readonly operation: Operation,
    private readonly dialect: Dialect,
  ) {
    const { isolationLevel } = dialect.dataSource.options as { isolationLevel?: IsolationLevel };
    this.level = operation.isolation ?? isolationLevel ?? dialect.isolation;
    this.coversReads =
      operation.isolation !== undefined || isStronger(this.level, dialect.factoryIsolation);
    const usesSnapshot = !this.coversReads && this.level === dialect.factoryIsolation;
    this.forBareStatement = (usesSnapshot ? dialect.freshIsolation : undefined) ?? this.level;
  }

  /** Whether the level depends on what opens the transaction. */
  get varies(): boolean {
    return !this.coversReads && this.level === 'REPEATABLE READ';
  }

  /** Checks what an inner transaction asks for. `fixed` is the level that it must make do with. */
  check(asked: IsolationLevel | undefined, fixed: IsolationLevel | undefined): void {
    if (!asked || this.dialect.shared) return;
    const { name } = this.operation;
    const cure = `Set isolation: '${asked}' in the options of @Idempotent.`;
    if (isStronger(asked, this.level)) {
      throw refused(
        `An inner transaction asks for ${asked}, but the attempt of "${name}" runs at ` +
          `${this.level} and a savepoint cannot be stronger. ${cure}`,
      );
    }
    if (!fixed || !isStronger(asked, fixed) || this.forBareStatement === this.level) return;
    this.forBareStatement = this.level;
    new Logger('Idempotency').warn(
      `An inner transaction of "${name}" asked for ${asked} after a write had begun the attempt ` +
        `at ${fixed}. From now on this process begins it at ${this.level}. ${cure}`,
    );
  }
}

function isStronger(level: IsolationLevel, than: IsolationLevel): boolean {
  return ISOLATION_LEVELS.indexOf(level) > ISOLATION_LEVELS.indexOf(than);
}
