import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import type { SelectQueryBuilder } from 'typeorm';
import { Database } from '../storage/database.js';
import { updateEach } from '../database/update-each.js';
import type { IdempotencyEvents } from '../idempotency.events.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import { EntryRepository } from '../ledger/storage/entry.repository.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { isSettled } from '../ledger/status/derived-columns.js';
import { nextStep, onLease, onFinding, type Finding, type Try } from './effect-machine.js';
import type { Handler } from './handler.registry.js';

type EffectQuery = SelectQueryBuilder<IdempotencyEffect>;

export interface Lease extends Try {
  readonly token: string;
  /** When the lease began, by `performance.now()`. It is no later than `at`. */
  readonly startedAt: number;
}

export interface FinishedTry {
  readonly lease: Lease;
  readonly finding: Finding;
}

export interface SavedTry {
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
    const rows = await this.database.select(this.selectWithPayload().where({ id }));
    const [effect] = this.tables.all.effects.read(rows);
    return effect && { effect, now: Number(rows[0]?.now) };
  }

  /** An idle worker polls with this, which costs one statement and no transaction. */
  async hasDue(handler: Handler): Promise<boolean> {
    const query = this.whereDue(this.tables.all.effects.select(['id']), handler).limit(1);
    return (await this.database.select(query)).length > 0;
  }

  /** Reserves due effects for this worker, until their tries have had time to end. */
  lease(handler: Handler, limit: number): Promise<Lease[]> {
    const { effects } = this.tables.all;
    const due = this.whereDue(this.selectWithPayload(), handler)
      .limit(limit)
      .setOnLocked('skip_locked');
    const token = randomBytes(16).toString('hex');
    return this.database.transaction(async (transaction) => {
      // Measured here, so that the wait for a connection does not count towards the try's timeout.
      const startedAt = performance.now();
      const rows = await this.database.selectForUpdate(due, transaction);
      const at = Number(rows[0]?.now);
      const leases = effects
        .read(rows)
        .map((before): Lease => ({
          before,
          at,
          startedAt,
          token,
          step: nextStep(before, handler, at),
        }));
      const changes = leases.map(
        (lease) => [lease.before.id, onLease(lease, handler, token)] as const,
      );
      for (const statement of updateEach(effects, changes)) {
        await this.database.query(statement, transaction);
      }
      return leases;
    });
  }

  /** Drops a result if another worker, a webhook or a person has taken its effect over since. */
  save(handler: Handler, results: readonly FinishedTry[]): Promise<SavedTry[]> {
    const entryIds = new Set(results.map(({ lease }) => lease.before.entryId));
    return this.entries.edit([...entryIds], (entries) =>
      results.flatMap(({ lease, finding }): SavedTry[] => {
        const editable = entries.find(({ entry }) => entry.id === lease.before.entryId);
        const effect = editable?.effects.find(({ id }) => id === lease.before.id);
        if (!editable || effect?.token !== lease.token) return [];

        if (finding.state === 'confirmed' || finding.state === 'failed') {
          editable.settleEffect(effect, finding.state, finding.reference);
        } else {
          editable.changeEffect(effect, onFinding(lease, effect, finding, handler, editable.now));
        }
        const { name, authority, state, tries, dueAt } = effect;
        const needsPerson = dueAt === null && !isSettled(effect);
        const event = {
          operation: editable.entry.operation,
          name,
          authority,
          state,
          tries,
          needsPerson,
        };
        return [{ event, dueIn: dueAt === null ? undefined : dueAt - editable.now }];
      }),
    );
  }

  private whereDue(query: EffectQuery, { name }: Handler): EffectQuery {
    // MySQL's `=` ignores case, and would hand one handler another's effects. REPLACE does not.
    return query
      .where(`effect.name = :name AND REPLACE(effect.name, :name, '') = ''`, { name })
      .andWhere(`effect.dueAt <= ${this.database.nowSql}`)
      .orderBy('effect.dueAt');
  }

  private selectWithPayload(): EffectQuery {
    const { effects } = this.tables.all;
    return effects
      .select([...effects.selectable, 'payload'])
      .addSelect(this.database.nowSql, 'now');
  }
}
