import { Injectable, Logger } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { In, IsNull, MoreThan, Not, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../storage/database.js';
import { updateEach } from '../database/update-each.js';
import type { IdempotencyEvents } from '../idempotency.events.js';
import { Keyring } from '../keys/keyring.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { EditableEntry } from '../ledger/storage/editable-entry.js';
import { EntryRepository } from '../ledger/storage/entry.repository.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { awaitsSettledCall, isOpen, isSettled } from '../ledger/status/derived-columns.js';
import {
  agrees,
  canRestart,
  nextStep,
  onCallLease,
  onFinding,
  onLease,
  onRestart,
  outlivesLease,
  type EffectIds,
  type Finding,
  type Step,
} from './effect-machine.js';
import type { Handler } from './handler.registry.js';
import { sealReason } from './reason.js';

const BATCH = 200;

type EffectQuery = SelectQueryBuilder<IdempotencyEffect>;
type DueColumn = 'dueAt' | 'settledCallDueAt';

export interface Lease<Kind = Step> {
  readonly before: IdempotencyEffect;
  readonly step: Kind;
  /** When it began, on the database's clock. */
  readonly at: number;
  /** The same by `performance.now()`. It is no later than `at`. */
  readonly startedAt: number;
  readonly token: string;
}

export interface FinishedTry {
  readonly lease: Lease;
  readonly finding: Finding;
  /** It failed in an outage, and does not count. */
  readonly isExcused: boolean;
}

export interface SavedTry {
  readonly event: IdempotencyEvents['idempotency:effect'];
  /** Milliseconds until its next try. */
  readonly dueIn?: number;
  readonly owesCall: boolean;
}

@Injectable()
export class EffectRepository {
  private readonly logger = new Logger('Idempotency');

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly keyring: Keyring,
  ) {}

  async find(id: string): Promise<{ effect: IdempotencyEffect; now: number } | undefined> {
    const rows = await this.database.select(this.selectWithPayload().where({ id }));
    const [effect] = this.tables.all.effects.read(rows);
    return effect && { effect, now: Number(rows[0]?.now) };
  }

  async hasDue(name: string, column: DueColumn): Promise<boolean> {
    const query = this.whereDue(this.tables.all.effects.select(['id']), name, column).limit(1);
    return (await this.database.background.select(query)).length > 0;
  }

  /** Reserves due effects for this worker, until their tries have had time to end. */
  lease(handler: Handler, limit: number, except: string[]): Promise<Lease[]> {
    const due = this.whereDue(this.selectWithPayload(), handler.name, 'dueAt').limit(limit);
    if (except.length > 0) due.andWhere({ id: Not(In(except)) });
    return this.reserve(
      due,
      (effect, at) => nextStep(effect, handler, at),
      (lease) => onLease(lease, handler, lease.token),
    );
  }

  /** The same for `settled` calls. One that is out of tries has ended its process each time. */
  leaseCalls(handler: Handler, limit: number): Promise<Lease<'call' | 'wait-for-person'>[]> {
    return this.reserve(
      this.whereDue(this.selectWithPayload(), handler.name, 'settledCallDueAt').limit(limit),
      ({ settledCallTries }) =>
        (settledCallTries ?? 0) < handler.maxTries ? 'call' : 'wait-for-person',
      ({ before, at, token }) => onCallLease(before, at, handler, token),
    );
  }

  /** A worker that has stalled past a lease can have several results for one effect. */
  async save(handler: Handler, results: readonly FinishedTry[]): Promise<SavedTry[]> {
    const leased = results.map(({ lease }) => lease.before);
    return this.editEach(leased, true, (editable, effect) => {
      let isSaved = false;
      for (const result of results) {
        if (result.lease.before.id !== effect.id) continue;
        if (this.apply(handler, result, editable, effect)) isSaved = true;
      }
      return isSaved ? savedTryOf(editable, effect) : undefined;
    });
  }

  /** Without the `handler`, this process cannot know that no `settled` call is wanted. */
  settle(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    { state, reference, reason }: Finding & { state: 'confirmed' | 'failed' },
    handler: Handler | undefined,
    isCorrectable = false,
  ): void {
    editable.settleEffect(effect, state, reference, {
      isCorrectable,
      reason: state === 'failed' ? sealReason(this.keyring, effect.id, reason) : null,
      owesCall: effect.mode === 'outbox' && (!handler || handler.provider.settled !== undefined),
    });
  }

  /** The authority has confirmed an effect that a person had settled, and its word prevails. */
  overrule(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    reference: string | undefined,
    handler: Handler | undefined,
  ): void {
    const outcome = { state: 'confirmed', reference } as const;
    if (agrees(effect, outcome)) return editable.makeFinal(effect);
    const isNews = effect.state === 'failed' || effect.reference !== null;
    this.settle(editable, effect, outcome, handler);
    editable.addDecision('effect_confirmed', {}, effect.id);
    const isRaised = editable.decisions.some(({ kind }) => kind === 'contradicted');
    if (isNews && !isRaised) editable.raise('contradicted', effect.id);
  }

  /** Gives effects their tries back, unless they have been settled or cannot be sent safely. */
  async refund(handler: Handler, effects: EffectIds[]): Promise<void> {
    for (let start = 0; start < effects.length; start += BATCH) {
      await this.editEach(effects.slice(start, start + BATCH), true, (editable, effect) => {
        if (isSettled(effect) || !canRestart(effect, handler, editable.now)) return;
        editable.changeEffect(effect, onRestart(effect, editable.now));
      });
    }
  }

  /** The unsettled effects of a name, and those that are owed a `settled` call, in batches. */
  async *unfinished(name: string): AsyncGenerator<EffectIds[]> {
    const { effects } = this.tables.all;
    for (let after = ''; ;) {
      const common = { id: MoreThan(after), name, mode: 'outbox' };
      const query = effects
        .select(['id', 'entryId'])
        .where([
          { ...common, state: In(['pending', 'unknown']) },
          { ...common, settledCallTries: Not(IsNull()) },
        ])
        .orderBy('effect.id');
      const batch = effects.read(await this.database.select(query.limit(BATCH)));
      if (batch.length === 0) return;
      yield batch;
      after = batch.at(-1)?.id ?? after;
    }
  }

  /** Locks those of the effects that exist, and gives what `edit` returns, other than `undefined`. */
  editEach<T>(
    effects: readonly EffectIds[],
    inBackground: boolean,
    edit: (editable: EditableEntry, effect: IdempotencyEffect) => T | undefined,
  ): Promise<T[]> {
    return this.entries.edit(
      [...new Set(effects.map(({ entryId }) => entryId))],
      (entries) =>
        entries.flatMap((editable) =>
          editable.effects.flatMap((effect) => edit(editable, effect) ?? []),
        ),
      { effectIds: effects.map(({ id }) => id), inBackground },
    );
  }

  /** False for a result that another worker, a webhook or a person has overtaken. */
  private apply(
    handler: Handler,
    { lease, finding, isExcused }: FinishedTry,
    editable: EditableEntry,
    effect: IdempotencyEffect,
  ): boolean {
    if (finding.state === 'confirmed' && effect.correctableUntil !== null) {
      this.overrule(editable, effect, finding.reference, handler);
      return true;
    }
    if (effect.state === 'failed' && finding.state === 'confirmed') {
      this.logger.error(
        `The provider has confirmed effect "${effect.name}" with key ${effect.id}, which was ` +
          `settled as failed meanwhile. It did happen, so a person must put that right.`,
      );
    }
    if (effect.token !== lease.token && !outlivesLease(lease, finding, effect)) return false;

    if (finding.state === 'confirmed' || finding.state === 'failed') {
      this.settle(editable, effect, { ...finding, state: finding.state }, handler);
    } else {
      const changes = onFinding(lease, effect, finding, handler, editable.now, isExcused);
      editable.changeEffect(effect, changes);
    }
    return true;
  }

  private reserve<Kind>(
    due: EffectQuery,
    stepOf: (effect: IdempotencyEffect, at: number) => Kind,
    changesOf: (lease: Lease<Kind>) => Partial<IdempotencyEffect>,
  ): Promise<Lease<Kind>[]> {
    const { effects } = this.tables.all;
    const token = randomBytes(16).toString('hex');
    return this.database.background.transaction(async (transaction) => {
      // Measured here, so that the wait for a connection does not count towards the try's timeout.
      const startedAt = performance.now();
      const rows = await this.database.selectForUpdate(due.setOnLocked('skip_locked'), transaction);
      const at = Number(rows[0]?.now);
      const leases = effects
        .read(rows)
        .map((before) => ({ before, at, startedAt, token, step: stepOf(before, at) }));
      const changes = leases.map((lease) => [lease.before.id, changesOf(lease)] as const);
      for (const statement of updateEach(effects, changes)) {
        await this.database.query(statement, transaction);
      }
      return leases;
    });
  }

  private whereDue(query: EffectQuery, name: string, column: DueColumn): EffectQuery {
    // MySQL's `=` ignores case, and would hand one handler another's effects. REPLACE does not.
    return query
      .where(`effect.name = :name AND REPLACE(effect.name, :name, '') = ''`, { name })
      .andWhere(`effect.${column} <= ${this.database.nowSql}`)
      .orderBy(`effect.${column}`);
  }

  private selectWithPayload(): EffectQuery {
    const { effects } = this.tables.all;
    return effects
      .select([...effects.selectable, 'payload'])
      .addSelect(this.database.nowSql, 'now');
  }
}

export function savedTryOf({ entry, now }: EditableEntry, effect: IdempotencyEffect): SavedTry {
  const { name, authority, state, tries } = effect;
  const dueAt = effect.dueAt ?? effect.settledCallDueAt;
  const owesCall = awaitsSettledCall(effect);
  const needsPerson = dueAt === null && isOpen(effect);
  return {
    event: { operation: entry.operation, name, authority, state, tries, needsPerson },
    dueIn: dueAt === null ? undefined : dueAt - now,
    owesCall,
  };
}
