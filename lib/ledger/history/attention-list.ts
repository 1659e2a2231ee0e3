import { Injectable } from '@nestjs/common';
import { IsNull, MoreThan, type QueryRunner, type SelectQueryBuilder } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { SWEEP_TIMEOUT } from '../../core/keys/sweeper.js';
import { tagOf } from '../../protocol/identity.js';
import type { DisplayStatus, IdempotencyEntry } from '../entities/entry.entity.js';
import { STATUS_ORDER } from '../status/display-status.js';
import { LedgerTables } from '../storage/ledger-tables.js';
import { HistoryRepository } from './history.repository.js';

const PAGE_SIZE = 25;
/** So many operations are locked at a time. */
const SORT_BATCH = 100;

export interface EntryPage {
  readonly entries: IdempotencyEntry[];
  /** The cursor of the following page, if there is one. */
  readonly next?: string;
}

export interface StatusCount {
  readonly status: DisplayStatus;
  readonly count: number;
}

type Query = SelectQueryBuilder<IdempotencyEntry>;

/** The entries that need a person. Each read follows an index, and a count reads nothing else. */
@Injectable()
export class AttentionList {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly histories: HistoryRepository,
  ) {}

  /** Works out the status of up to `limit` entries that have none, and says how many it found. */
  async sort(limit: number, { isSweep = false } = {}): Promise<number> {
    const { database, tables } = this;
    const query = tables.all.entries
      .select()
      .where('entry.listedAs IS NULL AND entry.attentionSince IS NOT NULL')
      // Or PostgreSQL would look for them among all that are listed, by `attentionSince` alone.
      .orderBy('entry.listedAs')
      .addOrderBy('entry.attentionSince')
      .limit(limit);
    const found = await (isSweep
      ? database.background.withoutTransaction((runner) => this.read(query, runner), SWEEP_TIMEOUT)
      : this.read(query));
    for (let start = 0; start < found.length; start += SORT_BATCH)
      await this.histories.edit(found.slice(start, start + SORT_BATCH), () => undefined);
    return found.length;
  }

  /** `null` stands for those whose status is still to be worked out. */
  async count(status: DisplayStatus | null, now: number): Promise<number> {
    const query = this.listed(status, now).select([]).addSelect('COUNT(*)', 'count');
    const [row] = await this.database.select(query);
    return Number(row?.count);
  }

  async counts(now: number): Promise<StatusCount[]> {
    const counts: StatusCount[] = [];
    for (const status of STATUS_ORDER)
      counts.push({ status, count: await this.count(status, now) });
    return counts.filter(({ count }) => count > 0);
  }

  /** Oldest first. */
  page(status: DisplayStatus | undefined, now: number, cursor?: string): Promise<EntryPage> {
    return this.pageOf(this.listed(status, now), 'attentionSince', cursor);
  }

  /** Newest first, whether they need a person or not. */
  pageOfAccount(account: string, cursor?: string): Promise<EntryPage> {
    const query = this.tables.all.entries.select().where({ accountTag: tagOf(account) });
    return this.pageOf(query, 'acceptedAt', cursor);
  }

  /** First those that a bulk action has never taken, or took longest ago, so that each makes progress. */
  async dueForBulk(
    status: DisplayStatus,
    limit: number,
    listedBy?: Date,
  ): Promise<{ ids: string[]; total: number }> {
    await this.sort(SORT_BATCH);
    const now = Math.min(await this.database.now(), listedBy?.getTime() ?? Infinity);
    const query = this.listed(status, now, ['id'])
      .orderBy('COALESCE(entry.bulkActionAt, 0)')
      .addOrderBy('entry.attentionSince');
    const ids = (await this.read(query.limit(limit))).map(({ id }) => id);
    return { ids, total: ids.length < limit ? ids.length : await this.count(status, now) };
  }

  /** When the provider last settled an effect of this name, or 0. A person's word is no answer. */
  async lastAnswer(name: string): Promise<number> {
    const query = this.tables.all.effects
      .select(['settledAt'])
      .where({ name, settledAt: MoreThan(0), correctableUntil: IsNull() })
      .orderBy('effect.settledAt', 'DESC');
    const [row] = await this.database.select(query.limit(1));
    return Number(row?.settledAt ?? 0);
  }

  private listed(
    status: DisplayStatus | null | undefined,
    now: number,
    properties?: ['id'],
  ): Query {
    const query = this.tables.all.entries
      .select(properties)
      .where('entry.attentionSince <= :now', { now });
    return status === undefined ? query : query.andWhere({ listedAs: status ?? IsNull() });
  }

  private async pageOf(
    query: Query,
    by: 'acceptedAt' | 'attentionSince',
    cursor = '',
  ): Promise<EntryPage> {
    const [past, direction] =
      by === 'acceptedAt' ? (['<', 'DESC'] as const) : (['>', 'ASC'] as const);
    const [, at, id] = /^(\d{1,15})-([0-9a-f]{32})$/.exec(cursor) ?? [];
    if (at && id) {
      query
        .andWhere(`entry.${by} ${past}= :at`, { at: Number(at) })
        .andWhere(`(entry.${by} ${past} :at OR entry.id ${past} :id)`, { id });
    }
    query.orderBy(`entry.${by}`, direction).addOrderBy('entry.id', direction);
    const found = await this.read(query.limit(PAGE_SIZE + 1));
    const entries = found.slice(0, PAGE_SIZE);
    const last = found.length > PAGE_SIZE ? entries.at(-1) : undefined;
    return { entries, next: last && `${last[by]}-${last.id}` };
  }

  private async read(query: Query, runner?: QueryRunner): Promise<IdempotencyEntry[]> {
    return this.tables.all.entries.read(await this.database.select(query, runner));
  }
}
