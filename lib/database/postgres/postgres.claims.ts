import type { ClaimBatch, ClaimReply, ClaimSession } from '../dialect.js';
import type { SideConnection } from '../typeorm/runners.js';
import { CLAIM_LOCK_TIMEOUT } from '../session.js';
import { raw, sql, type Row, type Sql } from '../sql.js';
import { noteBackend, sendPipeline, sever, type PgClient } from './pg-pipeline.js';
import type { PostgresLocks } from './postgres.locks.js';

const BEGIN = raw('BEGIN ISOLATION LEVEL READ COMMITTED');
/** A plan that was made for a nearly empty table would go on scanning it as it grows. */
const CONFIGURE = sql`SELECT pg_backend_pid() AS backend,
  set_config('idle_in_transaction_session_timeout', ${null}, false),
  set_config('lock_timeout', '${raw(String(CLAIM_LOCK_TIMEOUT))}', false),
  set_config('enable_seqscan', 'off', false)`;
/** Lets go of the batch's snapshot and table locks, so that no vacuum or migration waits. */
const END_BATCH = raw('COMMIT AND CHAIN');
const UNLOCK_ALL = [
  'SELECT pg_advisory_unlock_all()',
  'RESET idle_in_transaction_session_timeout',
  'RESET lock_timeout',
  'RESET enable_seqscan',
  'COMMIT',
].map(raw);

/**
 * Stays in a transaction for as long as it holds a lock. That keeps it on one server connection
 * behind a pooler, and lets the server time it out if the process freezes.
 */
export class PostgresClaims implements ClaimSession {
  private isOpen = false;
  private idleTimeout?: number;

  constructor(
    private readonly side: SideConnection<PgClient>,
    private readonly locks: PostgresLocks,
  ) {}

  async exchange({ unlocks, claims, read, idleTimeout }: ClaimBatch): Promise<ClaimReply> {
    const statements: Sql[] = this.isOpen ? [] : [BEGIN];
    const add = (statement: Sql | false | undefined): number =>
      statement ? statements.push(statement) - 1 : -1;
    const configured = add(
      idleTimeout !== this.idleTimeout && CONFIGURE.with([String(idleTimeout)]),
    );
    add(unlocks.length > 0 && this.locks.unlock(unlocks));
    const tried = add(claims.length > 0 && this.locks.try(claims));
    // Apart from the locks: one statement would read from a snapshot older than they are.
    const found = add(read);
    add(END_BATCH);

    this.isOpen = true;
    this.idleTimeout = idleTimeout;
    const results = await sendPipeline(this.side.connection, statements);
    if (configured >= 0)
      noteBackend(this.side.connection, Number(results[configured]?.[0]?.backend));
    return {
      granted: results[tried]?.map((row) => Number(row.granted)) ?? [],
      rows: results[found] ?? [],
    };
  }

  async recover(): Promise<void> {
    this.idleTimeout = undefined;
    await this.send(raw('ROLLBACK AND CHAIN'));
  }

  async unlockAll(): Promise<void> {
    this.isOpen = false;
    this.idleTimeout = undefined;
    await sendPipeline(this.side.connection, UNLOCK_ALL);
  }

  async send(statement: Sql): Promise<Row[]> {
    const statements = this.isOpen ? [statement, END_BATCH] : [statement];
    return (await sendPipeline(this.side.connection, statements))[0] ?? [];
  }

  close(): Promise<void> {
    sever(this.side.connection);
    return this.side.close();
  }
}
