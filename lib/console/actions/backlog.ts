import { Injectable } from '@nestjs/common';
import { IsNull, MoreThan, type SelectQueryBuilder } from 'typeorm';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { OVERDUE_AFTER } from '../../ledger/status/derived-columns.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { HandlerRegistry } from '../../outbox/handler.registry.js';
import { Database } from '../../storage/database.js';
import { Actions } from './actions.js';
import { groupCommand, INCOMPLETE, type Fields, type Outcome } from './command.js';

/** `follow-up`: it is settled, but its `settled` call has not succeeded. */
export type Cause = 'waiting' | 'unknown' | 'follow-up';

/** The effects of one name that are stuck for one cause. */
export interface Group {
  readonly name: string;
  readonly authority: string;
  readonly cause: Cause;
  readonly count: number;
  readonly since: number;
  readonly actions: ('retry' | 'check')[];
  /** Set if their sends have failed, and the provider has answered none since. */
  readonly failingSince?: number;
}

const CAUSE = `CASE effect.state WHEN 'pending' THEN 'waiting' WHEN 'unknown' THEN 'unknown' ELSE 'follow-up' END`;

/** A try of it, or of its `settled` call, has failed or is long overdue. */
const IS_STUCK = `(effect.state IN ('pending', 'unknown')
    AND (effect.failingSince IS NOT NULL OR COALESCE(effect.dueAt, 0) <= :overdue))
  OR effect.settledCallTries > 0 OR effect.settledCallDueAt <= :overdue`;

/** A group's action starts nothing after this long, so that no proxy gives up on the report. */
const TIME_LIMIT = 20_000;
const MAX_EFFECTS = 5000;
const CONCURRENCY = 4;

/** What an outage has left behind. It is read from the database, so every instance shows the same. */
@Injectable()
export class Backlog {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly handlers: HandlerRegistry,
    private readonly actions: Actions,
  ) {}

  async groups(): Promise<Group[]> {
    const query = this.selectWaiting(['name'], await this.database.now())
      .addSelect(CAUSE, 'cause')
      .addSelect('MIN(effect.authority)', 'authority')
      .addSelect('COUNT(*)', 'count')
      .addSelect(`MAX(CASE WHEN ${IS_STUCK} THEN 1 ELSE 0 END)`, 'isStuck')
      .addSelect('MIN(effect.createdAt)', 'since')
      .addSelect('MIN(effect.failingSince)', 'firstFailure')
      .addSelect('MAX(effect.failingSince)', 'lastFailure')
      .groupBy(`effect.name, ${CAUSE}`)
      .orderBy('MIN(effect.createdAt)');

    // In an outage a worker tries only a few, and the rest wait behind them without having failed.
    const rows = await this.database.select(query);
    const stuck = new Set(rows.filter((row) => Number(row.isStuck)).map(({ name }) => name));
    const groups: Group[] = [];
    for (const row of rows.filter(({ name }) => stuck.has(name))) {
      const [name, cause] = [String(row.name), row.cause as Cause];
      const failingSince =
        cause !== 'follow-up' && row.lastFailure !== null
          ? await this.failingSince(name, Number(row.firstFailure), Number(row.lastFailure))
          : undefined;
      groups.push({
        name,
        authority: String(row.authority),
        cause,
        count: Number(row.count),
        since: Number(row.since),
        actions: this.actionsFor(name, cause),
        failingSince,
      });
    }
    return groups;
  }

  /** Presses one button for each effect of a group, under the rules of that button. */
  async perform(field: Fields, by: string): Promise<Outcome> {
    const [action, name, cause] = ['action', 'name', 'cause'].map(field);
    if ((action !== 'retry' && action !== 'check') || !name || !cause)
      return { status: 400, message: INCOMPLETE };

    const query = this.selectWaiting(['id', 'entryId'], await this.database.now())
      .andWhere(`effect.name = :name AND ${CAUSE} = :cause`, { name, cause })
      .orderBy('effect.createdAt')
      .limit(MAX_EFFECTS);
    const left = this.tables.all.effects.read(await this.database.select(query));
    const isCut = left.length === MAX_EFFECTS;
    const deadline = performance.now() + TIME_LIMIT;
    const outcomes: Outcome[] = [];
    const work = async (): Promise<void> => {
      for (let next; performance.now() < deadline && (next = left.shift());)
        outcomes.push(await this.actions.run(groupCommand(action, next.entryId, next.id, by)));
    };
    await Promise.all(Array.from({ length: CONCURRENCY }, work));
    return { status: 200, message: reportOf(action, outcomes, isCut || left.length > 0) };
  }

  private actionsFor(name: string, cause: Cause): Group['actions'] {
    if (cause !== 'unknown') return ['retry'];
    const { provider, window = 0 } = this.handlers.named(name) ?? {};
    return [
      ...(provider?.lookup ? (['check'] as const) : []),
      ...(window > 0 ? (['retry'] as const) : []),
    ];
  }

  /** `first` and `last` are when the group's effects began to fail. A person's word is no answer. */
  private async failingSince(
    name: string,
    first: number,
    last: number,
  ): Promise<number | undefined> {
    const query = this.tables.all.effects
      .select(['settledAt'])
      .where({ name, settledAt: MoreThan(first), correctableUntil: IsNull() })
      .orderBy('effect.settledAt', 'DESC');
    const [answered] = await this.database.select(query.limit(1));
    const since = Number(answered?.settledAt ?? first);
    return since <= last ? since : undefined;
  }

  /** Leaves out those that wait for their delay, or are on their first try. */
  private selectWaiting(
    properties: (keyof IdempotencyEffect)[],
    now: number,
  ): SelectQueryBuilder<IdempotencyEffect> {
    const { entries, effects } = this.tables.all;
    // An entry with work in progress is listed from a time that is still to come.
    const open = entries.select(['id']).where('entry.attentionSince <= :soon');
    const times = { now, soon: now + OVERDUE_AFTER, overdue: now - OVERDUE_AFTER };
    return effects
      .select(properties)
      .where(`effect.entryId IN (${open.getQuery()}) AND effect.mode = 'outbox'`, times)
      .andWhere(`(${IS_STUCK} OR effect.dueAt <= :now)`);
  }
}

function reportOf(action: 'retry' | 'check', outcomes: Outcome[], hasMore: boolean): string {
  const counts = new Map<string, number>();
  const verb = action === 'retry' ? 'Retried' : 'Checked';
  for (const { status, message } of outcomes.toSorted((a, b) => a.status - b.status)) {
    const line = `${status === 200 ? verb : 'Skipped'} #: ${message}`;
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  const lines = [...counts].map(([line, count]) => line.replace('#', String(count)));
  if (hasMore) lines.push('There were too many for one go, so press the button again.');
  return lines.join(' ') || 'Nothing is left in this group.';
}
