import { Injectable } from '@nestjs/common';
import type { QueryRunner } from 'typeorm';
import { Database } from '../database/database.js';
import type { Dialect } from '../dialects/dialect.js';
import { join, raw, sql, type Row, type Sql } from '../dialects/sql.js';
import type { Table } from '../dialects/table.js';
import { SWEEP_TIMEOUT, type Sweepable } from '../keys/sweeper.js';
import { IdempotencyLease } from './idempotency-lease.entity.js';
import { LEASE_DURATION, type LeaseCommand, type LeaseState } from './lease-store.js';

type Command = Pick<LeaseCommand, 'ids' | 'owner'>;
type Commands = readonly Command[];

/** The SQL of the lease table. Each statement serves any number of commands. */
@Injectable()
export class LeaseRepository implements Sweepable {
  private readonly table: Table<IdempotencyLease>;
  private readonly dialect: Dialect;
  private readonly expiry: Sql;
  private readonly isDead: Sql;
  private readonly insertInto: Sql;
  private readonly selectAll: Sql;

  constructor(private readonly database: Database) {
    const { name, column } = (this.table = database.table(IdempotencyLease, 'lease'));
    const { now } = (this.dialect = database.dialect);
    this.expiry = sql`${now} + ${raw(String(LEASE_DURATION))}`;
    this.isDead = sql`${column.expiresAt} <= ${now} AND COALESCE(${column.spentUntil}, 0) <= ${now}`;
    this.insertInto = sql`INSERT INTO ${name} (${column.id}, ${column.owner}, ${column.expiresAt},
      ${column.isRestored})`;
    this.selectAll = sql`SELECT ${column.id} AS id, ${column.owner} AS holder,
      ${column.expiresAt} - ${now} AS live, ${column.spentUntil} - ${now} AS spent FROM ${name}`;
  }

  /** In the order of their ids, so that two batches which want the same leases cannot deadlock. */
  insert(commands: readonly LeaseCommand[]): Sql {
    const rows = commands
      .flatMap(({ ids, owner, action }) => ids.map((id) => ({ id, owner, action })))
      .sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id))
      .map(
        ({ id, owner, action }) =>
          sql`(${id}, ${owner}, ${this.expiry}, ${action === 'take' ? null : 1})`,
      );
    const insert = sql`${this.insertInto} VALUES ${join(rows)}`;
    return this.dialect.unlessPresent(insert, this.table.column.id);
  }

  renew(commands: Commands): Sql {
    return this.update(commands, sql`${this.table.column.expiresAt} = ${this.expiry}`);
  }

  spend(commands: Commands, duration: number): Sql {
    const { spentUntil } = this.table.column;
    return this.update(commands, sql`${spentUntil} = ${this.dialect.now} + ${duration}`);
  }

  /** Spends the key's lease, provided that no rival can have had it. */
  spendIfNeverLost({ ids, owner }: Command, duration: number): Sql {
    const spend = this.spend([{ ids: ids.slice(0, 1), owner }], duration);
    return sql`${spend} AND ${this.table.column.isRestored} IS NULL`;
  }

  expire(commands: Commands): Sql {
    return this.update(commands, sql`${this.table.column.expiresAt} = 0`);
  }

  release(commands: Commands): Sql {
    return this.dialect.deleteByKey(this.table.name, this.ownedBy(commands));
  }

  evict(commands: Commands): Sql {
    return this.dialect.deleteByKey(this.table.name, sql`${this.of(commands)} AND ${this.isDead}`);
  }

  select(commands: Commands): Sql {
    return sql`${this.selectAll} WHERE ${this.of(commands)}`;
  }

  read(rows: readonly Row[] = []): Map<string, LeaseState> {
    return new Map(
      rows.map(({ id, holder, live, spent }) => [
        String(id),
        { owner: String(holder), isLive: Number(live) > 0, isSpent: Number(spent) > 0 },
      ]),
    );
  }

  /** Deletes what processes left behind when they died. */
  sweep(limit: number): Promise<number> {
    const { database, table, isDead } = this;
    const deleteBatch = async (runner?: QueryRunner): Promise<number> => {
      const dead = sql`SELECT ${table.column.id} AS id FROM ${table.name} WHERE ${isDead} LIMIT ${limit}`;
      const ids = (await database.query(dead, runner)).map(({ id }) => String(id));
      if (ids.length === 0) return 0;
      const stillDead = sql`${this.dialect.isAnyOf(table.column.id, ids)} AND ${isDead}`;
      await database.query(
        this.dialect.deleteBatch(table.name, stillDead, table.column.id),
        runner,
      );
      return ids.length;
    };
    return database.background.withoutTransaction(deleteBatch, SWEEP_TIMEOUT);
  }

  private update(commands: Commands, assignment: Sql): Sql {
    return sql`UPDATE ${this.table.name} ${this.dialect.byPrimaryKey} SET ${assignment}
      WHERE ${this.ownedBy(commands)}`;
  }

  private of(commands: Commands): Sql {
    const ids = commands.flatMap((command) => command.ids);
    return this.dialect.isAnyOf(this.table.column.id, ids);
  }

  /** An owner has no leases but those of its own command, so the two lists need not be paired. */
  private ownedBy(commands: Commands): Sql {
    const owners = commands.map(({ owner }) => owner);
    return sql`${this.of(commands)} AND ${this.dialect.isAnyOf(this.table.column.owner, owners)}`;
  }
}
