import { Injectable } from '@nestjs/common';
import { In, Not, type FindOptionsWhere, type QueryRunner, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { Leases } from '../../core/leases/leases.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { mayBeRunning } from '../status/may-be-running.js';
import { EditableEntry, type EffectGroup } from './editable-entry.js';
import { EffectSequences } from './effect-sequences.js';
import { EntryStatements } from './entry-statements.js';
import { LedgerTables } from './ledger-tables.js';

export interface EditOptions {
  /** Reads only these effects, so that the traffic does not grow with an entry's other effects. */
  readonly effectIds?: string[];
  /** Gives the runner on which to read the others, in place of the transaction's. */
  readonly othersRunner?: () => QueryRunner | undefined;
  /** No request waits for it. See `BackgroundQueries`. */
  readonly inBackground?: boolean;
}

/** Reads and edits entries for everything but an attempt's own claim and commit. */
@Injectable()
export class EntryRepository {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly statements: EntryStatements,
    private readonly sequences: EffectSequences,
    private readonly leases: Leases,
  ) {}

  async findBy(
    where: FindOptionsWhere<IdempotencyEntry> | FindOptionsWhere<IdempotencyEntry>[],
    transaction?: QueryRunner,
  ): Promise<IdempotencyEntry[]> {
    const { entries } = this.tables.all;
    return entries.read(await this.database.select(entries.select().where(where), transaction));
  }

  async effectsOf(entryIds: string[], transaction?: QueryRunner): Promise<IdempotencyEffect[]> {
    if (entryIds.length === 0) return [];
    const rows = await this.database.select(this.selectEffects(entryIds), transaction);
    return this.tables.all.effects.read(rows);
  }

  /** Whether an attempt is running that would write over a change to the entry. */
  async isRunning(entry: IdempotencyEntry): Promise<boolean> {
    return mayBeRunning(entry) && (await this.leases.statusOf(entry.id)) === 'held';
  }

  /**
   * Locks those of the entries that exist, lets `edit` change them, and writes the changes. Every
   * change outside an attempt goes through here, so entries are always locked before their effects.
   */
  edit<T>(
    ids: string[],
    edit: (entries: EditableEntry[], transaction: QueryRunner) => T | Promise<T>,
    options: EditOptions = {},
  ): Promise<T> {
    const database = options.inBackground ? this.database.background : this.database;
    return database.transaction(async (transaction) => {
      const locked = await this.lock(ids, transaction, options);
      const result = await edit(locked, transaction);
      const changed = locked.filter(({ isChanged }) => isChanged);
      for (const editable of changed) editable.updateDerivedColumns();
      for (const statement of this.statements.update(changed)) {
        await this.database.query(statement, transaction);
      }
      await this.sequences.releaseNext(changed, transaction);
      return result;
    });
  }

  private async lock(
    ids: string[],
    transaction: QueryRunner,
    options: EditOptions,
  ): Promise<EditableEntry[]> {
    if (ids.length === 0) return [];
    const { entries, effects } = this.tables.all;
    // A snapshot that is taken after the lock shows all that its last holder committed.
    const { hasSnapshot } = this.database;
    const byIds = entries
      .select()
      .where({ id: In(ids) })
      .orderBy('entry.id');
    const found = entries.read(await this.database.selectForUpdate(byIds, transaction));
    const wanted = this.selectEffects(ids);
    if (options.effectIds) wanted.where({ id: In(options.effectIds) });
    const allEffects = effects.read(await this.database.selectForUpdate(wanted, transaction));
    const others = await this.groupOthers(ids, transaction, options, hasSnapshot);
    const now = await this.database.now(transaction);
    return found.map((entry) => {
      const isOwn = ({ entryId }: EffectGroup): boolean => entryId === entry.id;
      return new EditableEntry(entry, allEffects.filter(isOwn), now, others.filter(isOwn));
    });
  }

  private async groupOthers(
    entryIds: string[],
    transaction: QueryRunner,
    { effectIds, othersRunner }: EditOptions,
    hasSnapshot: boolean,
  ): Promise<EffectGroup[]> {
    if (!effectIds) return [];
    const { effects } = this.tables.all;
    const query = effects
      .select(['entryId', 'mode', 'state'])
      .addSelect('MAX(effect.position)', 'position')
      .where({ entryId: In(entryIds), id: Not(In(effectIds)) })
      .groupBy('effect.entryId, effect.mode, effect.state');
    for (const number of ['dueAt', 'failingSince', 'settledCallTries', 'settledCallDueAt']) {
      query.addSelect(`MIN(effect.${number})`, number).addGroupBy(`effect.${number} IS NULL`);
    }
    const runner = othersRunner?.();
    const rows =
      hasSnapshot && !runner
        ? this.database.selectForUpdate(query, transaction)
        : this.database.select(query, runner ?? transaction);
    return effects.read(await rows);
  }

  private selectEffects(entryIds: string[]): SelectQueryBuilder<IdempotencyEffect> {
    const { effects } = this.tables.all;
    return effects
      .select()
      .where({ entryId: In(entryIds) })
      .orderBy('effect.position');
  }
}
