import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import type { Duration } from '../../core/idempotency.options.js';
import { delay, oneOf } from '../../core/operation/option-values.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { DisplayStatus, IdempotencyEntry } from '../entities/entry.entity.js';
import { AttentionList } from '../history/attention-list.js';
import { HistoryRepository } from '../history/history.repository.js';
import { LedgerError } from '../ledger.error.js';
import { assertSigned } from '../review/signature.js';
import { isInline, isOpen, isSettled, stateOf } from '../status/derived-columns.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { needsReason, type Command } from './command.js';
import type { LockedContext } from './decision-context.js';
import { Decisions } from './decisions.js';
import { EffectHandlers } from './effect-handlers.js';
import { whyNotAllowed } from './rules.js';
import { riskOfSending } from './warnings.js';

export type BulkAction = 'check' | 'retry' | 'happened' | 'dismiss';

export interface DecideAllOptions {
  /** It is for the requests that are listed with this status. */
  status: DisplayStatus;
  /** `happened` closes only what the ledger or the provider shows to be done. */
  action: BulkAction;
  by: string;
  /** `happened` and `dismiss` need one. */
  reason?: string;
  /** Leaves out what was listed later, which the person has not seen. */
  listedBy?: Date;
  /** After this long it starts nothing more. Default `'10s'`. */
  timeLimit?: Duration;
}

export interface BulkResult {
  /** How often each thing happened, in words for the person. */
  results: { outcome: 'done' | 'skipped' | 'held_back'; message: string; count: number }[];
  /** How many were not reached in time. The next call starts with those. */
  left: number;
}

type Result = Omit<BulkResult['results'][number], 'count'>;
type BulkCommand = Pick<Command, 'by' | 'reason'> & {
  action: BulkAction;
  /** Narrows it to some of an entry's effects. */
  only?: (effect: IdempotencyEffect) => boolean;
};

export const BULK_ACTIONS: Partial<Record<DisplayStatus, readonly BulkAction[]>> = {
  held: ['happened', 'dismiss'],
  unknown: ['check', 'retry'],
  waiting: ['retry'],
  not_saved: ['retry'],
  finishing: ['retry'],
};

/** So many entries share a transaction, and so many lookups are open at once. */
const BATCH = 25;
const MAX_ENTRIES = 5000;
/** A provider that hangs holds a batch up for no longer, whatever its handler's `timeout`. */
const LOOKUP_TIME = 8000;

/** Makes one decision for many entries, under the rules for each, and takes no risk for any. */
@Injectable()
export class BulkDecisions {
  constructor(
    private readonly list: AttentionList,
    private readonly entries: EntryRepository,
    private readonly histories: HistoryRepository,
    private readonly decisions: Decisions,
    private readonly handlers: EffectHandlers,
  ) {}

  async decideAll(options: DecideAllOptions): Promise<BulkResult> {
    const { status, by, reason } = options;
    oneOf(status, Object.keys(BULK_ACTIONS) as DisplayStatus[], '"status" of decideAll()');
    const action = oneOf(options.action, BULK_ACTIONS[status] ?? [], `"action" for "${status}"`);
    assertSigned(options, needsReason(action));
    const deadline =
      performance.now() + delay(options.timeLimit ?? '10s', '"timeLimit" of decideAll()');

    const { ids, total } = await this.list.dueForBulk(status, MAX_ENTRIES, options.listedBy);
    const command = { action, by, reason: needsReason(action) ? reason : undefined };
    const results: Result[] = [];
    let reached = 0;
    do {
      const batch = ids.slice(reached, reached + BATCH);
      results.push(...(await this.decideBatch(batch, command)));
      reached += batch.length;
    } while (reached < ids.length && performance.now() < deadline);
    return { results: tally(results), left: Math.max(0, total - reached) };
  }

  /** Retries the entries' effects of one name that have stalled. Gives their number. */
  async retryStalled(entryIds: string[], name: string, by?: string): Promise<number> {
    const only = (effect: IdempotencyEffect): boolean =>
      effect.name === name && this.handlers.hasStalled(effect);
    let retried = 0;
    for (let start = 0; start < entryIds.length; start += BATCH) {
      const batch = entryIds.slice(start, start + BATCH);
      const results = await this.decideBatch(batch, { action: 'retry', by, only });
      retried += results.filter(({ outcome }) => outcome === 'done').length;
    }
    return retried;
  }

  private async decideBatch(ids: string[], command: BulkCommand): Promise<Result[]> {
    if (ids.length === 0) return [];
    const found = await this.entries.findBy({ id: In(ids) });
    const lookups = await this.decisions.lookUp(await this.toAskAbout(found, command), LOOKUP_TIME);

    const changed: IdempotencyEffect[] = [];
    const results = await this.histories.edit(found, async (operations, transaction) => {
      const results: Result[] = [];
      for (const all of operations) {
        for (const own of all.filter(({ entry }) => ids.includes(entry.id))) {
          const context = { own, all, transaction, lookups, handlers: this.handlers };
          results.push(...(await this.decideOne(context, command)));
          changed.push(...own.effects.filter(({ id }) => own.editable.effectChanges.has(id)));
          if (!own.isRunning) own.editable.change({ bulkActionAt: own.now });
        }
      }
      return results;
    });
    for (const effect of changed) this.handlers.wake(effect);
    return results;
  }

  private async toAskAbout(found: IdempotencyEntry[], { action }: BulkCommand): Promise<string[]> {
    if (action !== 'check' && action !== 'happened') return [];
    const effects = await this.entries.effectsOf(found.map(({ id }) => id));
    return effects.flatMap(({ id, state }) => (state === 'unknown' ? id : []));
  }

  private async decideOne(context: LockedContext, bulk: BulkCommand): Promise<Result[]> {
    const { entry, effects } = context.own;
    const { only = () => true, ...given } = bulk;
    const command = { ...given, id: entry.id };
    if (bulk.action === 'happened' && !mayBeShownDone(context))
      return [{ outcome: 'skipped', message: 'Only a person can find out whether it was done.' }];
    if (needsReason(bulk.action)) return [await this.apply(command, context)];

    const open = effects.filter((effect) =>
      bulk.action === 'check' ? effect.state === 'unknown' : isOpen(effect) && only(effect),
    );
    if (open.length === 0)
      return [{ outcome: 'skipped', message: 'It has nothing for the provider to do or answer.' }];
    const results: Result[] = [];
    for (const effect of open) {
      const target = { ...command, effect: effect.id };
      const skipped = bulk.action === 'retry' && this.skipRetry(target, effect, context);
      results.push(skipped || (await this.apply(target, context)));
    }
    return results;
  }

  /** Skipping is not enough where it could be paid twice, since a worker would send it in time. */
  private skipRetry(
    command: Command,
    effect: IdempotencyEffect,
    context: LockedContext,
  ): Result | undefined {
    const { editable, now, isRunning } = context.own;
    if (effect.heldSince !== null)
      return { outcome: 'skipped', message: 'It is held back until a person opens it.' };
    const refusal = whyNotAllowed(command, context);
    const risk = !isInline(effect) && !isRunning && riskOfSending(effect, context);
    if (risk) {
      this.handlers.holdBack(editable, effect);
      editable.addDecision('effect_held_back', { by: command.by, reason: risk }, effect.id);
      const isSending = this.handlers.isBeingTried(effect, now);
      const message = isSending ? `${risk} A send that is under way cannot be stopped.` : risk;
      return { outcome: 'held_back', message };
    }
    if (refusal) return { outcome: 'skipped', message: refusal.message };
    const isDelayed =
      !isSettled(effect) && !this.handlers.hasStalled(effect) && (effect.dueAt ?? now) > now;
    return isDelayed ? { outcome: 'skipped', message: 'It is not due yet.' } : undefined;
  }

  private async apply(command: Command, context: LockedContext): Promise<Result> {
    const result = await this.decisions.tryToApply(command, context);
    return { outcome: result instanceof LedgerError ? 'skipped' : 'done', message: result.message };
  }
}

/** Whether it is done, or would be if the providers confirmed what is unknown. */
function mayBeShownDone({ own: { entry, effects } }: LockedContext): boolean {
  const confirmed = effects.map((effect) =>
    effect.state === 'unknown' && !isInline(effect)
      ? { ...effect, state: 'confirmed' as const }
      : effect,
  );
  return stateOf(entry, confirmed) === 'completed';
}

function tally(results: readonly Result[]): BulkResult['results'] {
  const counted = new Map<string, BulkResult['results'][number]>();
  for (const result of results) {
    const key = `${result.outcome} ${result.message}`;
    counted.set(key, { ...result, count: (counted.get(key)?.count ?? 0) + 1 });
  }
  return [...counted.values()].sort((a, b) => a.outcome.localeCompare(b.outcome));
}
