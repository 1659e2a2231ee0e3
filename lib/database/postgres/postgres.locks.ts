import type { CommitCondition } from '../session.js';
import { join, raw, sql, type Sql } from '../sql.js';

/** In order, and no further than the first refusal: two rivals cannot each take half. */
const TRY = sql`SELECT CASE WHEN NOT pg_try_advisory_lock(a, b) THEN 0
  WHEN pg_try_advisory_lock(c, d) THEN 2 ELSE 1 END AS granted
  FROM unnest(${null}::int[], ${null}::int[], ${null}::int[], ${null}::int[]) AS claim (a, b, c, d)`;

const UNLOCK = sql`SELECT count(pg_advisory_unlock(a, b)) AS unlocked
  FROM unnest(${null}::int[], ${null}::int[]) AS held (a, b)`;

/**
 * A lock is an advisory lock on two integers, which every release derives in the same way. The same
 * 64 bits as one integer are another lock to PostgreSQL, and say that an attempt is committing.
 */
export class PostgresLocks {
  private readonly salt: number;
  /** By the number of locks. */
  private readonly conditions: Sql[] = [];

  constructor(namespace: string) {
    this.salt = word(namespace, 0);
  }

  /** A row for each claim. A missing second lock is NULL, which is never granted. */
  try(claims: readonly (readonly string[])[]): Sql {
    const [firsts, seconds] = [claims.map(([first]) => first), claims.map(([, second]) => second)];
    return TRY.with([...this.arrays(firsts), ...this.arrays(seconds)]);
  }

  unlock(locks: readonly string[]): Sql {
    return UNLOCK.with(this.arrays(locks));
  }

  /** Fails with a division by zero, so that the `COMMIT` behind it is skipped. */
  check({ owner, locks }: CommitCondition): Sql {
    const statement = (this.conditions[locks.length] ??= conditionFor(locks.length));
    const ids = [...locks, owner, locks[0] ?? owner];
    return statement.with(ids.flatMap((id) => [this.high(id), low(id)]));
  }

  isLocked(lock: string, condition = raw('TRUE')): Sql {
    return sql`(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND ${condition}
      AND classid = ${this.high(lock) >>> 0} AND objid = ${low(lock) >>> 0}
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`;
  }

  isCommitting(lock: string): Sql {
    return this.isLocked(lock, raw('objsubid = 1'));
  }

  private arrays(locks: readonly (string | undefined)[]): string[] {
    const array = (half: (lock: string) => number): string =>
      `{${locks.map((lock) => (lock === undefined ? 'NULL' : half(lock))).join()}}`;
    return [array((lock) => this.high(lock)), array(low)];
  }

  private high(lock: string): number {
    return word(lock, 0) ^ this.salt;
  }
}

function conditionFor(locks: number): Sql {
  const mark = sql`pg_advisory_xact_lock_shared((${null}::bigint << 32) | (${null}::bigint & 4294967295))`;
  // A lock that can be had is one that the claim connection does not hold.
  const isFree = sql`pg_try_advisory_xact_lock_shared(${null}::int, ${null}::int)`;
  return sql`SELECT ${join(Array<Sql>(locks).fill(mark))}, 1 / (NOT (${isFree} OR ${isFree}))::int`;
}

function low(lock: string): number {
  return word(lock, 8) | 0;
}

function word(id: string, at: number): number {
  return Number.parseInt(id.slice(at, at + 8), 16);
}
