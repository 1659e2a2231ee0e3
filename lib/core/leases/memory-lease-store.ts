import type { Database } from '../database/database.js';
import { detached } from '../dialects/detached.js';
import type { SingleConnection } from '../dialects/dialect.js';
import { sendWrites, type Write } from '../dialects/session.js';
import { raw, type Row, type Sql } from '../dialects/sql.js';
import type { RecordRepository } from '../keys/record.repository.js';
import { recordsById, type LeaseCommand, type LeaseReply, type LeaseStore } from './lease-store.js';
import type { LeaseRepository } from './lease.repository.js';

/**
 * Leases on SQLite, whose one process knows its own. Only a spent one gets a row, which outlives a
 * crash. Whoever spends or commits has the connection's turn. A read needs none: an attempt writes
 * its record only as it commits, and its duplicates get their 409 until it has.
 */
export class MemoryLeaseStore implements LeaseStore {
  private readonly owners = new Map<string, string>();
  private readonly ownersWithRows = new Set<string>();
  private readonly deleting = new Set<Promise<unknown>>();

  constructor(
    private readonly connection: SingleConnection,
    private readonly database: Database,
    private readonly leases: LeaseRepository,
    private readonly records: RecordRepository,
  ) {}

  async send(command: LeaseCommand): Promise<LeaseReply> {
    const { action, ids, owner, recordIds } = command;
    if (action === 'spend') this.spend(command);
    if (action === 'release' && this.ownersWithRows.has(owner)) await this.deleteRows(command);
    if (action === 'release' || action === 'expire') {
      this.ownersWithRows.delete(owner);
      for (const id of ids) if (this.owners.get(id) === owner) this.owners.delete(id);
      return { leases: new Map(), records: new Map() };
    }

    const leases = this.leases.read(this.connection.execute(this.leases.select([command])));
    for (const id of ids) {
      const isSpent = leases.get(id)?.isSpent ?? false;
      if (action === 'take' && !isSpent && !this.owners.has(id)) this.owners.set(id, owner);
      const holder = this.owners.get(id);
      leases.set(id, { owner: holder ?? '', isLive: holder !== undefined, isSpent });
    }
    const rows = recordIds ? this.connection.execute(this.records.selectForClaims(recordIds)) : [];
    return { leases, records: recordsById(rows) };
  }

  /** A savepoint is a transaction where none is open, and otherwise commits with the caller's. */
  async commit(writes: readonly Write[]): Promise<void> {
    const { execute } = this.connection;
    execute(raw('SAVEPOINT idempotency_mark'));
    try {
      await sendWrites(writes, execute);
    } catch (error) {
      execute(raw('ROLLBACK TO idempotency_mark'));
      throw error;
    } finally {
      execute(raw('RELEASE idempotency_mark'));
    }
  }

  queryBesidePool(statement: Sql): Promise<Row[]> {
    return Promise.resolve(this.connection.execute(statement));
  }

  async drain(): Promise<void> {
    await Promise.allSettled(this.deleting);
  }

  private spend(command: LeaseCommand): void {
    const { leases } = this;
    const commands = [command];
    const writes = [
      leases.evict(commands),
      leases.insert(commands),
      leases.spend(commands, command.spentFor ?? 0),
      leases.expire(commands),
    ];
    this.ownersWithRows.add(command.owner);
    for (const write of writes) this.connection.execute(write);
  }

  private async deleteRows(command: LeaseCommand): Promise<void> {
    const deleted = detached(() => this.database.query(this.leases.release([command])));
    this.deleting.add(deleted);
    // The lease must go from memory all the same. A row that stays errs on the safe side.
    await deleted.catch(() => undefined);
    this.deleting.delete(deleted);
  }
}
