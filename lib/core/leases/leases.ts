import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { detached } from '../dialects/detached.js';
import type { Row, Sql } from '../dialects/sql.js';
import type { RecordRepository } from '../keys/record.repository.js';
import { Lease } from './lease.js';
import { MARK_EVERY, RENEW_EVERY, type LeaseReply, type LeaseStore } from './lease-store.js';

/** A lease that is gone when it is read, or has been evicted, is asked for this often in all. */
const MAX_TRIES = 3;

/** `interrupted`: an attempt has spent it, and has ended without an answer. */
export type LeaseStatus = 'free' | 'held' | 'interrupted';

export interface Claim {
  /** Present if every lease was granted. The caller gives it back. */
  readonly lease?: Lease;
  /** Where it was not granted. */
  readonly isInterrupted: boolean;
  /** The records that exist, as they stood after the leases were tried. */
  readonly rows: Row[];
}

/** Takes leases for this process, and renews them until they are given back. */
export class Leases {
  private readonly held = new Set<Lease>();
  private readonly byId = new Map<string, Lease>();
  private readonly ownerPrefix = randomBytes(10).toString('hex');
  private count = 0;
  private claiming = 0;
  private wasUnreachable = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly store: LeaseStore,
    private readonly records: RecordRepository,
  ) {}

  /** Never waits for a lease. Rejects if the database cannot be reached. */
  async claim(ids: readonly string[], recordIds: readonly string[] = []): Promise<Claim> {
    if (this.wasUnreachable) await this.letOwnersReturn(ids);
    const owner = this.ownerPrefix + (this.count++).toString(16);
    const lease = new Lease(ids, owner, this.store, this.records, this.forget);
    // A round trip costs more than the claims in it. While more attempts are running than waiting
    // for one, the process has other work, and their callers are about to bring company.
    const canWait = ++this.claiming < this.held.size;
    try {
      for (let tries = 1; ; tries++) {
        const reply = await lease.take(recordIds, canWait);
        const rows = rowsIn(reply, recordIds);
        if (lease.isOwnIn(reply)) return { lease: this.keep(lease), isInterrupted: false, rows };

        const others = ids.filter((id) => !lease.isOwnIn(reply, [id]));
        const status = statusIn(reply, others);
        if (status !== 'free' || tries === MAX_TRIES) {
          if (others.length < ids.length) await lease.release();
          return { isInterrupted: status === 'interrupted', rows };
        }
        if (others.some((id) => reply.leases.has(id))) {
          await this.store.send({ action: 'evict', ids: others, owner });
        }
      }
    } catch (error) {
      this.wasUnreachable = true;
      // The server may have granted it.
      lease.releaseSoon();
      throw error;
    } finally {
      this.claiming--;
    }
  }

  /** As `claim`, but it takes nothing. */
  async read(ids: readonly string[], recordIds: readonly string[]): Promise<Claim> {
    const reply = await this.store.send({ action: 'read', ids, owner: '', recordIds });
    return {
      isInterrupted: statusIn(reply, ids) === 'interrupted',
      rows: rowsIn(reply, recordIds),
    };
  }

  /** Whether an attempt of this process is running under the id. */
  isRunningHere(id: string): boolean {
    return this.byId.get(id)?.isRunning ?? false;
  }

  async statusOf(id: string): Promise<LeaseStatus> {
    if (this.isRunningHere(id)) return 'held';
    return statusIn(await this.store.send({ action: 'read', ids: [id], owner: '' }), [id]);
  }

  readonly queryBesidePool = (statement: Sql): Promise<Row[]> =>
    this.store.queryBesidePool(statement);

  /** Gives back what is still held: the keys of handlers that have outlived their attempts. */
  async close(): Promise<void> {
    await Promise.all([...this.held].map((lease) => lease.expire()));
    await this.store.drain();
  }

  /** Leases have run out during an outage. Attempts that spent their keys meanwhile go first. */
  private async letOwnersReturn(ids: readonly string[]): Promise<void> {
    await this.read(ids, []);
    await sleep(2 * MARK_EVERY);
    this.wasUnreachable = false;
  }

  private keep(lease: Lease): Lease {
    this.held.add(lease);
    for (const id of lease.ids) this.byId.set(id, lease);
    this.timer ??= detached(() => setInterval(() => this.renew(), RENEW_EVERY).unref());
    return lease;
  }

  private readonly forget = (lease: Lease): void => {
    this.held.delete(lease);
    for (const id of lease.ids) if (this.byId.get(id) === lease) this.byId.delete(id);
  };

  private renew(): void {
    for (const lease of this.held) lease.renewInBackground();
    if (this.held.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}

function statusIn({ leases }: LeaseReply, ids: readonly string[]): LeaseStatus {
  const states = ids.flatMap((id) => leases.get(id) ?? []);
  if (states.some(({ isLive, isSpent }) => isSpent && !isLive)) return 'interrupted';
  return states.some(({ isLive }) => isLive) ? 'held' : 'free';
}

function rowsIn({ records }: LeaseReply, ids: readonly string[]): Row[] {
  return ids.map((id) => records.get(id)).filter((row) => row !== undefined);
}
