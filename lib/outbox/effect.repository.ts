import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { Database } from '../storage/database.js';
import { sql, type Row, type Sql } from '../database/sql.js';
import type { IdempotencyEvents } from '../idempotency.events.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import { EntryRepository } from '../ledger/storage/entry.repository.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { isSettled } from '../ledger/status/derived-columns.js';
import { nextStep, onClaim, onFinding, type Finding, type Try } from './effect-machine.js';
import type { Handler } from './handler.registry.js';

export interface Claimed extends Try {
  readonly token: string;
  /** By `performance.now()`, and no later than `at`. */
  readonly startedAt: number;
}

export interface Result {
  readonly claimed: Claimed;
  readonly finding: Finding;
}

export interface Saved {
  readonly event: IdempotencyEvents['idempotency:effect'];
  /** Milliseconds until its next try. */
  readonly dueIn?: number;
}

@Injectable()
export class EffectRepository {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
  ) {}

  async find(id: string): Promise<{ effect: IdempotencyEffect; now: number } | undefined> {
    const [row] = await this.database.query(
      this.select(sql`${this.tables.all.effects.column.id} = ${id}`),
    );
    return row && { effect: this.read(row), now: Number(row.now) };
  }

  /** One statement and no transaction, which is all that an idle dispatcher costs. */
  async hasDue(handler: Handler): Promise<boolean> {
    const { name, column } = this.tables.all.effects;
    const rows = await this.database.query(
      sql`SELECT ${column.id} FROM ${name} WHERE ${this.isDue(handler)} LIMIT 1`,
    );
    return rows.length > 0;
  }

  claim(handler: Handler, limit: number): Promise<Claimed[]> {
    const { effects } = this.tables.all;
    const { skipLocked } = this.database.dialect;
    const token = randomBytes(16).toString('hex');
    return this.database.transaction(async (transaction) => {
      // Not before the transaction: the wait for a connection must not use the try's time up.
      const startedAt = performance.now();
      const rows = await transaction.query(
        this.select(sql`${this.isDue(handler)} LIMIT ${limit} ${skipLocked}`),
      );
      const claims = rows.map((row): Claimed => {
        const [before, at] = [this.read(row), Number(row.now)];
        return { before, at, startedAt, token, step: nextStep(before, handler, at) };
      });
      const changes = claims.map(
        (claim) => [claim.before.id, onClaim(claim, handler, token)] as const,
      );
      for (const statement of effects.updateEach(changes)) await transaction.query(statement);
      return claims;
    });
  }

  /** Leaves out each result whose claim has passed to another worker, a webhook or a person. */
  save(handler: Handler, results: readonly Result[]): Promise<Saved[]> {
    const entryIds = new Set(results.map(({ claimed }) => claimed.before.entryId));
    return this.entries.edit([...entryIds], (files) =>
      results.flatMap(({ claimed, finding }): Saved[] => {
        const file = files.find(({ entry }) => entry.id === claimed.before.entryId);
        const effect = file?.effects.find(({ id }) => id === claimed.before.id);
        if (!file || effect?.token !== claimed.token) return [];

        if (finding.state === 'confirmed' || finding.state === 'failed') {
          file.settleEffect(effect, finding.state, finding.reference);
        } else {
          file.changeEffect(effect, onFinding(claimed, effect, finding, handler, file.now));
        }
        const { name, authority, state, tries, dueAt } = effect;
        const needsPerson = dueAt === null && !isSettled(effect);
        const event = {
          operation: file.entry.operation,
          name,
          authority,
          state,
          tries,
          needsPerson,
        };
        return [{ event, dueIn: dueAt === null ? undefined : dueAt - file.now }];
      }),
    );
  }

  private isDue({ name }: Handler): Sql {
    const { dialect } = this.database;
    const { column } = this.tables.all.effects;
    // MySQL's `=` ignores case, and would hand one handler another's effects. REPLACE does not.
    return sql`${column.name} = ${name} AND REPLACE(${column.name}, ${name}, '') = '' AND ${column.dueAt} <= ${dialect.now} ORDER BY ${column.dueAt}`;
  }

  private select(condition: Sql): Sql {
    const { selection, column, name } = this.tables.all.effects;
    return sql`SELECT ${selection}, ${column.payload} AS payload, ${this.database.dialect.now} AS now
      FROM ${name} WHERE ${condition}`;
  }

  private read(row: Row): IdempotencyEffect {
    const payload = (typeof row.payload === 'string' ? JSON.parse(row.payload) : row.payload) as
      object | null;
    return Object.assign(this.tables.all.effects.read(row), { payload });
  }
}
