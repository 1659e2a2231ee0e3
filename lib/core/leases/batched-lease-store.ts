import { afterReadySockets } from '../dialects/after-ready-sockets.js';
import { detached } from '../dialects/detached.js';
import { clearTimeout, setTimeout } from '../dialects/real-timers.js';
import type { Batch, Write } from '../dialects/session.js';
import type { Row, Sql } from '../dialects/sql.js';
import type { RecordRepository } from '../keys/record.repository.js';
import type { LeaseConnection } from './lease-connection.js';
import {
  recordsById,
  type LeaseAction,
  type LeaseCommand,
  type LeaseReply,
  type LeaseStore,
} from './lease-store.js';
import type { LeaseRepository } from './lease.repository.js';

const MAX_BATCH = 128;
/** How long a command may wait for company. */
const MAX_DELAY = 4;

interface Waiting {
  readonly command: LeaseCommand;
  resolve(reply: LeaseReply): void;
  reject(error: unknown): void;
}

/** Leases on a database server. The commands that arrive together share one round trip. */
export class BatchedLeaseStore implements LeaseStore {
  private readonly waiting: Waiting[] = [];
  private sending?: Promise<void>;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly connection: LeaseConnection,
    private readonly leases: LeaseRepository,
    private readonly records: RecordRepository,
  ) {}

  send(command: LeaseCommand): Promise<LeaseReply> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ command, resolve, reject });
      if (!command.canWait) this.start();
      else this.timer ??= detached(() => setTimeout(() => this.start(), MAX_DELAY));
    });
  }

  commit(writes: readonly Write[]): Promise<void> {
    return detached(() => this.connection.use((session) => session.commit({ writes })));
  }

  async queryBesidePool(statement: Sql): Promise<Row[]> {
    const batch = { writes: [], reads: [statement], isDurable: false };
    const [rows] = await detached(() => this.connection.use((session) => session.sendBatch(batch)));
    return rows ?? [];
  }

  async drain(): Promise<void> {
    this.start();
    await this.sending;
  }

  private start(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.sending ??= detached(() => this.sendAll());
  }

  private async sendAll(): Promise<void> {
    do {
      // Lets those who were answered go on, and others arrive for this batch.
      await afterReadySockets();
      const members = this.waiting.splice(0, MAX_BATCH);
      if (members.length > 0) await this.sendBatch(members);
    } while (this.waiting.length > (this.timer ? this.countPatient() : 0));
    this.sending = undefined;
  }

  private countPatient(): number {
    return this.waiting.filter(({ command }) => command.canWait).length;
  }

  private async sendBatch(members: Waiting[]): Promise<void> {
    try {
      const batch = this.batchOf(members.map(({ command }) => command));
      const [leases, records = []] = await this.connection.useWithRetries((session) =>
        session.sendBatch(batch),
      );
      const reply = { leases: this.leases.read(leases), records: recordsById(records) };
      for (const member of members) member.resolve(reply);
    } catch (error) {
      for (const member of members) member.reject(error);
    }
  }

  private batchOf(commands: LeaseCommand[]): Batch {
    const { leases } = this;
    const statement = (build: (those: LeaseCommand[]) => Sql, ...actions: LeaseAction[]): Sql[] => {
      const those = commands.filter(({ action }) => actions.includes(action));
      return those.length > 0 ? [build(those)] : [];
    };
    const spending = commands.filter(({ action }) => action === 'spend');
    const spendFor = (duration: number): Sql =>
      leases.spend(
        spending.filter(({ spentFor }) => spentFor === duration),
        duration,
      );
    const recordIds = commands.flatMap((command) => command.recordIds ?? []);
    return {
      // Inserts go first. One waits for another batch's delete, which by then waits for no insert.
      writes: [
        ...statement((those) => leases.insert(those), 'take', 'renew', 'spend'),
        ...statement((those) => leases.renew(those), 'renew'),
        ...[...new Set(spending.map(({ spentFor = 0 }) => spentFor))].map(spendFor),
        ...statement((those) => leases.expire(those), 'expire'),
        ...statement((those) => leases.release(those), 'release'),
        ...statement((those) => leases.evict(those), 'evict'),
      ],
      // The record goes last: an owner commits it before it gives its lease up.
      reads: [
        ...statement((those) => leases.select(those), 'take', 'renew', 'spend', 'read'),
        ...(recordIds.length > 0 ? [this.records.selectForClaims(recordIds)] : []),
      ],
      isDurable: spending.length > 0,
    };
  }
}
