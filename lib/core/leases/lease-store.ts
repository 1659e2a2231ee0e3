import type { Write } from '../dialects/session.js';
import type { Row, Sql } from '../dialects/sql.js';

/** How long a lease lasts from its latest renewal, and so how long a dead process keeps its keys. */
export const LEASE_DURATION = 10_000;
export const RENEW_EVERY = 2000;
/** How often an attempt tries to mark its key as spent while the database is away. */
export const MARK_EVERY = 500;

/**
 * - `take`: inserts the leases that are free.
 * - `renew`: the same, and extends those that the owner has.
 * - `spend`: the same, and durably sets their `spentUntil`.
 * - `expire`: ends them, and leaves their rows.
 * - `release`: deletes them.
 * - `evict`: deletes those of any owner that have expired and are not spent.
 * - `read`: changes nothing.
 */
export type LeaseAction = 'take' | 'renew' | 'spend' | 'expire' | 'release' | 'evict' | 'read';

export interface LeaseCommand {
  readonly action: LeaseAction;
  readonly ids: readonly string[];
  readonly owner: string;
  /** The records to read, after the leases have been written. */
  readonly recordIds?: readonly string[];
  /** With `spend`: milliseconds from now. */
  readonly spentFor?: number;
  /** It may wait a moment to share another's round trip. */
  readonly canWait?: boolean;
}

export interface LeaseState {
  readonly owner: string;
  readonly isLive: boolean;
  readonly isSpent: boolean;
}

/** What a command found afterwards, by id. It may hold the rows of other commands too. */
export interface LeaseReply {
  readonly leases: ReadonlyMap<string, LeaseState>;
  readonly records: ReadonlyMap<string, Row>;
}

/** Where leases are kept. No call waits for the app's pool. */
export interface LeaseStore {
  send(command: LeaseCommand): Promise<LeaseReply>;
  /** Commits writes that must be durable before a handler goes on. */
  commit(writes: readonly Write[]): Promise<void>;
  /** Sends a small statement that is not about leases, outside every transaction. */
  queryBesidePool(statement: Sql): Promise<Row[]>;
  /** Waits for what has been sent. */
  drain(): Promise<void>;
}

export function recordsById(rows: readonly Row[]): Map<string, Row> {
  return new Map(rows.map((row) => [String(row.id), row]));
}
