import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { In, MoreThan, Not, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { updateEach } from '../../core/dialects/update-each.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { EffectSequences } from '../../ledger/storage/effect-sequences.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { onBlocked, type Changes, type Plan, type Try } from '../machine/effect-machine.js';

type EffectQuery = SelectQueryBuilder<IdempotencyEffect>;

/** Each kind of work on an effect comes due by a column of its own. */
export type DueColumn = 'dueAt' | 'settledCallDueAt' | 'lookupDueAt';

/** A step that one worker has reserved. */
export interface Lease extends Try {
  /** `at` by `performance.now()`, and no later than it. */
  readonly startedAt: number;
  readonly token: string;
}

export interface LeaseRequest {
  readonly name: string;
  readonly column: DueColumn;
  readonly limit: number;
  readonly exceptIds?: readonly string[];
  /** `null` stands for the effects that have no destination. */
  readonly exceptDestinations?: readonly (string | null)[];
  /** `undefined` leaves the effect as it is. */
  plan(effect: IdempotencyEffect, at: number, token: string): Plan | undefined;
}

export interface LeaseBatch {
  readonly leases: Lease[];
  /** How many due effects were read. Fewer than the limit means that there are no more. */
  readonly found: number;
}

/** Finds due effects for a worker, and reserves them in one transaction. */
@Injectable()
export class EffectLeases {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly sequences: EffectSequences,
  ) {}

  /** It needs no transaction, so an idle worker asks this first. */
  hasDue(name: string, column: DueColumn): Promise<boolean> {
    return this.exists(this.whereDue(this.tables.all.effects.select(['id']), name, column));
  }

  hasDestinations(name: string): Promise<boolean> {
    const query = this.tables.all.effects.select(['id']).where({ name, destination: MoreThan('') });
    return this.exists(query.orderBy('effect.destination'));
  }

  lease(request: LeaseRequest): Promise<LeaseBatch> {
    const { database } = this;
    const { effects } = this.tables.all;
    const query = this.selectDue(request);
    const token = randomBytes(16).toString('hex');
    return database.background.transaction(async (transaction) => {
      // Measured here, so that the wait for a connection does not count towards the try's timeout.
      const startedAt = performance.now();
      const rows = await database.selectForUpdate(query, transaction);
      const at = Number(rows[0]?.now);
      const due = effects.read(rows);
      const inSequence = request.column === 'dueAt' ? due.filter(isInSequence) : [];
      const firstIds = await this.sequences.firstIds(
        inSequence.map(({ id }) => id),
        transaction,
      );
      const blocked = new Set(inSequence.filter(({ id }) => !firstIds.has(id)));

      const leases: Lease[] = [];
      const changes: [string, Changes][] = [];
      for (const before of due) {
        const plan: Plan | undefined = blocked.has(before)
          ? { changes: onBlocked(before, at) }
          : request.plan(before, at, token);
        if (plan) changes.push([before.id, plan.changes]);
        if (plan?.step) leases.push({ before, step: plan.step, at, startedAt, token });
      }
      for (const update of updateEach(effects, changes)) await database.query(update, transaction);
      return { leases, found: due.length };
    });
  }

  private selectDue(request: LeaseRequest): EffectQuery {
    const { name, column, limit, exceptIds = [], exceptDestinations = [] } = request;
    const { effects } = this.tables.all;
    const all = effects.select([...effects.selectable, 'payload']);
    const query = this.whereDue(all, name, column).addSelect(this.database.nowSql, 'now');
    if (exceptIds.length > 0) query.andWhere({ id: Not(In(exceptIds)) });
    if (exceptDestinations.length > 0) {
      query.andWhere(`COALESCE(effect.destination, '') NOT IN (:...destinations)`, {
        destinations: exceptDestinations.map((destination) => destination ?? ''),
      });
    }
    return query.limit(limit).setOnLocked('skip_locked');
  }

  private whereDue(query: EffectQuery, name: string, column: DueColumn): EffectQuery {
    // MySQL's `=` ignores case, and would hand one handler another's effects. REPLACE does not.
    // With `= ''` for the `<>`, PostgreSQL expects few rows, and sorts the whole backlog each time.
    return query
      .where(`effect.name = :name AND REPLACE(effect.name, :name, '') <> effect.name`, { name })
      .andWhere(`effect.${column} <= ${this.database.nowSql}`)
      .orderBy(`effect.${column}`);
  }

  private async exists(query: EffectQuery): Promise<boolean> {
    return (await this.database.background.select(query.limit(1))).length > 0;
  }
}

function isInSequence({ sequencePosition }: IdempotencyEffect): boolean {
  return sequencePosition !== null;
}
