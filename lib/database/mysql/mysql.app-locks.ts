import type { QueryRunner } from 'typeorm';
import { idOf } from '../../protocol/identity.js';
import type { AppStatement, Shortfall } from '../session.js';
import { sql, type Row, type Sql } from '../sql.js';
import { isPlainRead, isSelect, locksRows } from '../statement-text.js';

const NAMED_LOCK = /\b(?:GET_LOCK|RELEASE_LOCK|RELEASE_ALL_LOCKS)\s*\(/i;
const RELEASE_ALL = /\bRELEASE_ALL_LOCKS\s*\(\s*\)/gi;
/** With its argument, which may hold quoted text and two levels of parentheses. */
const RELEASE = /\bRELEASE_LOCK\s*\(((?:'[^']*'|[^()']|\((?:'[^']*'|[^()']|\([^()]*\))*\))*)\)/gi;
const WAITS_FOR_UPDATE = /\bFOR\s+UPDATE\b(?!.*\b(?:NOWAIT|SKIP\s+LOCKED)\b)/is;

/** Keeps the locks that the app takes as effective as they are in its own short transactions. */
export class MysqlAppLocks {
  /** Named locks outlive a transaction, and must be released before the connection is. */
  hasNamedLocks = false;
  private hasLockedSinceStale = false;

  constructor(
    private readonly runner: QueryRunner,
    private readonly send: (statement: Sql) => Promise<Row[]>,
  ) {}

  async execute(statement: AppStatement, shortfall: Shortfall | undefined): Promise<unknown> {
    const { text } = statement;
    const isNamed = NAMED_LOCK.test(text);
    this.hasNamedLocks ||= isNamed;
    if (shortfall !== 'stale') this.hasLockedSinceStale = false;
    else this.hasLockedSinceStale ||= isNamed || locksRows(text) || /^\s*UPDATE\b/i.test(text);

    if (isNamed) return this.keepNamedLocks(statement);
    if (shortfall === 'weaker' && WAITS_FOR_UPDATE.test(text)) return this.lockAbsence(statement);
    // Whoever takes a lock expects to see what its last holder committed. Only a locking read does.
    if (this.hasLockedSinceStale && isSelect(text) && isPlainRead(text, 'mysql')) {
      return statement.sendOn(this.runner, `${text.replace(/;\s*$/, '')}\nLOCK IN SHARE MODE`);
    }
    return statement.sendOn(this.runner);
  }

  /** A session can hold a name several times, so one that is taken again outlasts its release. */
  private async keepNamedLocks(statement: AppStatement): Promise<unknown> {
    const text = statement.text.replace(RELEASE_ALL, '(0)');
    const retake = text.replace(RELEASE, 'GET_LOCK($1, 0)');
    if (retake !== text) await this.runner.query(retake, statement.values);
    return statement.sendOn(this.runner, text);
  }

  /**
   * READ COMMITTED has no gap locks, so two callers could each find a row missing and then insert
   * it. They take turns on a name instead, and the second reads again.
   */
  private async lockAbsence(statement: AppStatement): Promise<unknown> {
    const result = await statement.sendOn(this.runner);
    const rows = Array.isArray(result) ? result : (result as { records?: unknown[] }).records;
    // An aggregate over no rows is one row, of zeros and nulls.
    const isBlank = (cell: unknown): boolean => cell === null || String(cell) === '0';
    if (!rows?.every((row) => Object.values(row as Row).every(isBlank))) return result;

    this.hasNamedLocks = true;
    const name = `idempotency:absent:${idOf(statement.text, String(statement.values))}`;
    const [row] = await this.send(sql`SELECT GET_LOCK(${name}, @@innodb_lock_wait_timeout) AS got`);
    if (Number(row?.got) !== 1) throw new Error('Timed out waiting for the lock on a missing row.');
    return statement.sendOn(this.runner);
  }
}
