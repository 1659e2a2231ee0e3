import { Injectable } from '@nestjs/common';
import { Database } from '../../core/database/database.js';
import { Keyring } from '../../core/keys/keyring.js';
import { oneOf } from '../../core/operation/option-values.js';
import { BULK_ACTIONS, type BulkAction } from '../decisions/bulk-decisions.js';
import { EffectHandlers } from '../decisions/effect-handlers.js';
import { openDescription } from '../description.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { isSettled } from '../status/derived-columns.js';
import { STATUS_ORDER } from '../status/display-status.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { AttentionList } from './attention-list.js';
import { HistoryRepository } from './history.repository.js';
import type {
  ListOptions,
  OperationHistory,
  OperationPage,
  Overview,
} from './operation-history.js';
import { presentHistory } from './present-history.js';

/** How many entries get their status before a list is read. The sweeper sees to any more. */
const SORT_LIMIT = 200;

/** Reads operations for a person: one, a page of them, or an overview of what needs one. */
@Injectable()
export class HistoryReader {
  constructor(
    private readonly database: Database,
    private readonly entries: EntryRepository,
    private readonly histories: HistoryRepository,
    private readonly attention: AttentionList,
    private readonly handlers: EffectHandlers,
    private readonly keyring: Keyring,
  ) {}

  /** The operation of each entry, once, in the place of its first entry. */
  async of(found: readonly IdempotencyEntry[]): Promise<OperationHistory[]> {
    const titleOf = (entry: IdempotencyEntry): string | undefined =>
      openDescription(this.keyring, entry);
    const operations = await this.histories.read(found);
    const blockers = await this.blockersOf(operations.flat().flatMap(({ effects }) => effects));
    return operations.flatMap((all) => {
      const [first] = found.flatMap(({ id }) => all.filter(({ entry }) => entry.id === id));
      return first
        ? presentHistory(first, all, { handlers: this.handlers, titleOf, blockers })
        : [];
    });
  }

  async list({ status, account, after }: ListOptions): Promise<OperationPage> {
    if (account !== undefined) {
      const { entries, next } = await this.attention.pageOfAccount(account, after);
      return { operations: await this.of(entries), next };
    }
    if (status !== undefined) oneOf(status, STATUS_ORDER, '"status" of list()');
    await this.attention.sort(SORT_LIMIT);
    const { entries, next } = await this.attention.page(status, await this.database.now(), after);
    return { operations: (await this.of(entries)).filter((it) => it.listedSince), next };
  }

  async overview(): Promise<Overview> {
    await this.attention.sort(SORT_LIMIT);
    const now = await this.database.now();
    const groups: Overview['groups'] = [];
    const sample: IdempotencyEffect[] = [];
    for (const { status, count } of await this.attention.counts(now)) {
      const { entries } = await this.attention.page(status, now);
      const since = new Date(entries[0]?.attentionSince ?? now);
      const actions: BulkAction[] = [...(BULK_ACTIONS[status] ?? [])];
      groups.push({ status, count, since, actions });
      if (actions.length > 0)
        sample.push(...(await this.entries.effectsOf(entries.map(({ id }) => id))));
    }
    const unsorted = await this.attention.count(null, now);
    return {
      total: groups.reduce((sum, { count }) => sum + count, unsorted),
      groups,
      failing: await this.failingAmong(sample),
      readAt: new Date(now),
    };
  }

  /** A worker notes that an effect is blocked only once it gets to it, so this looks for itself. */
  private async blockersOf(effects: IdempotencyEffect[]): Promise<Map<string, string>> {
    const blockers = new Map<string, string>();
    for (const effect of effects) {
      const blocker = await this.handlers.blockerOf(effect);
      effect.blockedSince = blocker ? (effect.blockedSince ?? effect.createdAt) : null;
      if (blocker) blockers.set(effect.id, blocker.entryId);
    }
    return blockers;
  }

  private async failingAmong(effects: IdempotencyEffect[]): Promise<Overview['failing']> {
    const failed = effects
      .filter((effect) => !isSettled(effect) && effect.failingSince !== null)
      .sort((a, b) => Number(a.failingSince) - Number(b.failingSince));
    const failing: Overview['failing'] = [];
    for (const name of new Set(failed.map((effect) => effect.name))) {
      const own = failed.filter((effect) => effect.name === name);
      const answeredAt = await this.attention.lastAnswer(name);
      const first = own.find(({ failingSince }) => Number(failingSince) > answeredAt);
      if (!first) continue;
      const label = (this.handlers.declarationOf(first) ?? first).label ?? undefined;
      failing.push({ name, label, since: new Date(Number(first.failingSince)) });
    }
    return failing;
  }
}
