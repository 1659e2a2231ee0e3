// PostgreSQL runs a deferred trigger inside COMMIT. This one waits there for a lock.
import type { DatabaseAddress } from '../support/database.js';
import { queryOnce } from '../support/servers/sql.js';

/** How the keys begin whose commits are slow. */
export const SLOW_KEYS = 'slow-';

const LOCK = 1;

export async function allowSlowCommits({ url }: DatabaseAddress): Promise<void> {
  await queryOnce(
    url,
    `CREATE FUNCTION wait_in_commit() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN PERFORM pg_advisory_xact_lock_shared(${LOCK}); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON payment INITIALLY DEFERRED FOR EACH ROW
      WHEN (NEW.instruction LIKE '${SLOW_KEYS}%') EXECUTE FUNCTION wait_in_commit()`,
  );
}

/** Keeps those keys inside their COMMIT until `open()`. */
export async function slowCommits({ url }: DatabaseAddress) {
  const { default: pg } = await import('pg');
  const client = new pg.Client(url);
  await client.connect();
  await client.query(`SELECT pg_advisory_lock(${LOCK})`);
  const waiters = `SELECT 1 FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND objid = ${LOCK} AND NOT granted`;
  let ending: Promise<void> | undefined;
  return {
    waiting: async (): Promise<number> => (await client.query(waiters)).rows.length,
    open: (): Promise<void> => (ending ??= client.end()),
  };
}
