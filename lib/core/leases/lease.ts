import { StatementError, type Write } from '../dialects/session.js';
import type { SpendableLease } from '../keys/claim-result.js';
import type { RecordRepository } from '../keys/record.repository.js';
import {
  LEASE_DURATION,
  type LeaseCommand,
  type LeaseReply,
  type LeaseStore,
} from './lease-store.js';

/** The leases of one delivery or decision, which are taken, renewed and given back together. */
export class Lease implements SpendableLease {
  /** Its attempt has started, so this process can answer a duplicate without asking. */
  isRunning = false;
  /** A rival has taken it over, after it had expired. */
  isLost = false;
  hasEnded = false;
  private isRenewing = false;
  private hadLapsed = false;
  /** By the wall clock, which also counts the time for which a machine was suspended. */
  private validUntil = 0;

  constructor(
    readonly ids: readonly string[],
    readonly owner: string,
    private readonly store: LeaseStore,
    private readonly records: RecordRepository,
    /** Stops the renewals. */
    private readonly forget: (lease: Lease) => void,
  ) {}

  /** Whether it may have expired, as after the process was frozen. */
  get hasLapsed(): boolean {
    return Date.now() >= this.validUntil;
  }

  /** Whether it has been renewed in time ever since it was taken, so that no rival has had it. */
  get isUnbroken(): boolean {
    return !this.isLost && !this.hasLapsed && !this.hadLapsed;
  }

  async take(recordIds: readonly string[], canWait: boolean): Promise<LeaseReply> {
    const sentAt = Date.now();
    const reply = await this.send({ action: 'take', recordIds, canWait });
    if (this.isOwnIn(reply)) this.validUntil = sentAt + LEASE_DURATION;
    return reply;
  }

  isOwnIn({ leases }: LeaseReply, ids = this.ids): boolean {
    return ids.every((id) => leases.get(id)?.owner === this.owner);
  }

  /** A failure changes nothing: the next renewal may get through, and the commit has its own checks. */
  async renew(): Promise<void> {
    const sentAt = Date.now();
    const reply = await this.send({ action: 'renew' }).catch(() => undefined);
    if (!reply || this.hasEnded) return;
    this.hadLapsed ||= this.hasLapsed;
    if (this.isOwnIn(reply)) this.validUntil = Math.max(this.validUntil, sentAt + LEASE_DURATION);
    else this.isLost = true;
  }

  renewInBackground(): void {
    if (this.isRenewing || this.isLost) return;
    this.isRenewing = true;
    void this.renew().then(() => (this.isRenewing = false));
  }

  async spend(spentFor: number, ids = this.ids.slice(0, 1)): Promise<void> {
    const [key = ''] = this.ids;
    const reply = await this.send({ action: 'spend', ids, spentFor, recordIds: [key] });
    // A rival may have taken it, answered and given it back.
    const row = reply.records.get(key);
    if (this.isOwnIn(reply, ids) && (!row || this.records.read([row])?.expired)) return;
    this.isLost = true;
    throw new StatementError(new Error('Another attempt has taken the key over.'), 'rival');
  }

  commit(writes: readonly Write[]): Promise<void> {
    return this.store.commit(writes);
  }

  /** Resolves once a retry can take it. If the database cannot be reached, it expires by itself. */
  release(): Promise<void> {
    return this.end({ action: 'release' });
  }

  /** For a key whose retry finds its answer, whoever has the lease. */
  releaseSoon(): void {
    void this.end({ action: 'release', canWait: true });
  }

  /** Leaves its row, which says that the key is spent and that nothing is running. */
  expire(): Promise<void> {
    return this.end({ action: 'expire' });
  }

  /** Lets it run out, as if the process had died. A commit may still be under way on the server. */
  abandon(): void {
    this.forget(this);
    // Only its row can expire, and SQLite gives it none.
    setTimeout(() => void this.expire(), LEASE_DURATION).unref();
  }

  private async end(command: Pick<LeaseCommand, 'action' | 'canWait'>): Promise<void> {
    this.hasEnded = true;
    this.forget(this);
    await this.send(command).catch(() => undefined);
  }

  private send(command: Partial<LeaseCommand> & Pick<LeaseCommand, 'action'>): Promise<LeaseReply> {
    return this.store.send({ ids: this.ids, owner: this.owner, ...command });
  }
}
