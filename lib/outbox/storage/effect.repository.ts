import { Injectable } from '@nestjs/common';
import { In, IsNull, LessThan, MoreThan, Not, type QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { Keyring } from '../../core/keys/keyring.js';
import { Reversals } from '../../ledger/decisions/reversals.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { isOpen } from '../../ledger/status/derived-columns.js';
import type { EditableEntry } from '../../ledger/storage/editable-entry.js';
import { EntryRepository } from '../../ledger/storage/entry.repository.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { agrees, type EffectIds, type Finding } from '../machine/effect-machine.js';
import type { Handler } from '../worker/handler.registry.js';
import { sealReason } from './reason.js';

const BATCH = 200;

/** Reads and settles single effects, for the worker and for decisions alike. */
@Injectable()
export class EffectRepository {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly reversals: Reversals,
    private readonly keyring: Keyring,
  ) {}

  async find(id: string): Promise<{ effect: IdempotencyEffect; now: number } | undefined> {
    const { effects } = this.tables.all;
    const query = effects.select([...effects.selectable, 'payload']).where({ id });
    const rows = await this.database.select(query.addSelect(this.database.nowSql, 'now'));
    const [effect] = effects.read(rows);
    return effect && { effect, now: Number(rows[0]?.now) };
  }

  /** The earlier effect of its sequence that must be settled before this one is sent, if any. */
  async blockerOf(
    { sequence, sequencePosition }: IdempotencyEffect,
    transaction?: QueryRunner,
  ): Promise<IdempotencyEffect | undefined> {
    if (sequence === null || sequencePosition === null) return undefined;
    const { effects } = this.tables.all;
    const earlier = effects
      .select()
      .where({ sequence, sequencePosition: LessThan(sequencePosition) })
      .orderBy('effect.sequencePosition');
    return effects.read(await this.database.select(earlier.limit(1), transaction))[0];
  }

  /** Without the `handler`, this process cannot know that no `settled` call is wanted. */
  settle(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    { state, reference, reason }: Finding & { state: 'confirmed' | 'failed' },
    handler: Handler | undefined,
    isCorrectable = false,
  ): void {
    const wantsCall =
      effect.mode === 'outbox' && (!handler || handler.provider.settled !== undefined);
    const hasPayload = isOpen(effect) || effect.correctableUntil !== null;
    editable.settleEffect(effect, state, reference, {
      isCorrectable,
      reason: state === 'failed' ? sealReason(this.keyring, effect.id, reason) : null,
      owesCall: wantsCall && hasPayload,
    });
    if (wantsCall && !hasPayload) editable.addDecision('effect_not_applied', {}, effect.id);
  }

  /** The authority has confirmed an effect that `canBeOverruled`, and that word prevails. */
  async overrule(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    reference: string | undefined,
    handler: Handler | undefined,
    transaction: QueryRunner,
  ): Promise<void> {
    const outcome = { state: 'confirmed', reference } as const;
    if (agrees(effect, outcome)) return editable.makeFinal(effect);
    const hadFailed = effect.state === 'failed';
    const isNews = hadFailed || effect.reference !== null;
    editable.addDecision('effect_confirmed', {}, effect.id);
    this.settle(editable, effect, outcome, handler);
    const isRaised = editable.decisions.some(({ kind }) => kind === 'contradicted');
    if (isNews && !isRaised) editable.raise('contradicted', effect.id);
    if (hadFailed) await this.reversals.follow(editable, effect, transaction);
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

  /** For a worker. Locks those of the effects that exist, and gives what `edit` returns, other than `undefined`. */
  editEach<T>(
    effects: readonly EffectIds[],
    edit: (
      editable: EditableEntry,
      effect: IdempotencyEffect,
      transaction: QueryRunner,
    ) => T | undefined | Promise<T | undefined>,
  ): Promise<T[]> {
    return this.entries.edit(
      [...new Set(effects.map(({ entryId }) => entryId))],
      async (entries, transaction) => {
        const results: T[] = [];
        for (const editable of entries) {
          for (const effect of editable.effects) {
            const result = await edit(editable, effect, transaction);
            if (result !== undefined) results.push(result);
          }
        }
        return results;
      },
      { effectIds: effects.map(({ id }) => id), inBackground: true },
    );
  }
}
