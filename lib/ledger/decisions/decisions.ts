import { Injectable } from '@nestjs/common';
import { idOf } from '../../protocol/identity.js';
import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { isOpenIntent } from '../history/entry-history.js';
import { HistoryRepository, withNewDecisions } from '../history/history.repository.js';
import { EXPLANATIONS, paymentToExplain, unexplainedPayments } from '../history/payments.js';
import { businessScopeOf, intentIdOf, scopeOfEntry } from '../identities.js';
import { LedgerError } from '../ledger.error.js';
import { ReviewLocks } from '../review/review-locks.js';
import { isSettled } from '../status/derived-columns.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { kindOf, type Command, type DecisionResult, type IssuedIntent } from './command.js';
import type { LockedContext } from './decision-context.js';
import { EffectDecisions } from './effect-decisions.js';
import { EffectHandlers, type Lookup } from './effect-handlers.js';
import { Intents } from './intents.js';
import { noticeOf, PAID_TWICE, RUNNING, UNVERIFIED, whatStands } from './messages.js';
import { ReviewDecisions } from './review-decisions.js';
import { checkRevision } from './revision.js';
import { whyNotAllowed } from './rules.js';

/** Names the effect once its entry is locked, as a downstream key needs. */
export type EffectFinder = (context: LockedContext) => Promise<IdempotencyEffect | undefined>;

/** Every decision goes through here, whether the console, `OperationLedger` or `EffectOutbox` asks. */
@Injectable()
export class Decisions {
  constructor(
    private readonly entries: EntryRepository,
    private readonly histories: HistoryRepository,
    private readonly locks: ReviewLocks,
    private readonly handlers: EffectHandlers,
    private readonly effects: EffectDecisions,
    private readonly reviews: ReviewDecisions,
    private readonly intents: Intents,
  ) {}

  async decide(command: Command, findEffect?: EffectFinder): Promise<DecisionResult> {
    const [entry] = await this.entries.findBy({ id: command.id });
    if (!entry) throw notFound();
    const lookups = await this.lookUp(await this.effectsToAskAbout(command));

    let changed: IdempotencyEffect[] = [];
    const result = await this.locks.hold(await this.locksFor(command, entry), () =>
      this.histories.edit([entry], async ([all = []], transaction) => {
        const own = all.find((each) => each.entry.id === entry.id);
        if (!own) throw notFound();
        const context = { own, all, transaction, lookups, handlers: this.handlers };
        const effect = findEffect && !own.isRunning ? await findEffect(context) : undefined;
        const outcome = await this.tryToApply(
          { ...command, effect: effect?.id ?? command.effect },
          context,
        );
        // A refusal rolls back, unless it rests on an answer of the provider's, which is kept.
        if (outcome instanceof LedgerError && own.editable.decisions.length === 0) throw outcome;
        changed = own.effects.filter(({ id }) => own.editable.effectChanges.has(id));
        return outcome;
      }),
    );
    for (const effect of changed) this.handlers.wake(effect);
    if (result instanceof LedgerError) throw result;
    return result;
  }

  /** Asks the providers, all at once. */
  async lookUp(effectIds: string[], timeLimit?: number): Promise<Map<string, Lookup>> {
    const lookups = new Map<string, Lookup>();
    const ask = async (id: string): Promise<void> => {
      const lookup = await this.handlers.lookUp(id, timeLimit);
      if (lookup) lookups.set(id, lookup);
    };
    await Promise.all(effectIds.map(ask));
    return lookups;
  }

  /** For a caller that has locked the operation. It gives a refusal instead of throwing it. */
  async tryToApply(
    command: Command,
    context: LockedContext,
  ): Promise<DecisionResult | LedgerError> {
    try {
      return await this.applyIfAllowed(command, context);
    } catch (error) {
      if (error instanceof LedgerError) return error;
      throw error;
    }
  }

  private async applyIfAllowed(command: Command, context: LockedContext): Promise<DecisionResult> {
    const { own } = context;
    if (own.isRunning) throw new LedgerError('in_progress', RUNNING);
    const again = resultOfRepeat(command, context);
    if (again) return again;

    const effect = own.effects.find(({ id }) => id === command.effect);
    const repeated = checkRevision(command, context);
    if (repeated instanceof LedgerError) throw repeated;
    if (repeated) return { message: messageFor(repeated, effect, context) };

    const refusal = whyNotAllowed(command, context);
    if (refusal) {
      if (effect && isSettled(effect)) refusal.message += ` ${whatStands(effect, own.decisions)}`;
      throw refusal;
    }
    const issued = await this.apply(command, context, effect);
    const made = own.editable.decisions.findLast(({ kind }) => kind === kindOf(command));
    return { message: messageFor(made as IdempotencyDecision, effect, context), issued };
  }

  private async apply(
    command: Command,
    context: LockedContext,
    effect: IdempotencyEffect | undefined,
  ): Promise<IssuedIntent | undefined> {
    const { editable, decisions } = context.own;
    const { action } = command;
    if (action === 'authorize') return this.intents.issue(context, command);

    if (effect && action === 'retry') {
      this.handlers.retry(editable, effect);
      editable.addDecision('effect_retried', command, effect.id);
    } else if (effect && action === 'check') await this.effects.check(context, effect, command);
    else if (effect) await this.effects.settle(context, effect, command);
    else if (action === 'happened') await this.reviews.happened(context, command);
    else if (action === 'dismiss') this.reviews.dismiss(context, command);
    else if (action === 'never_ran') this.reviews.neverRan(context, command);
    else if (action === 'reopen') this.reviews.reopen(context, command);
    else if (action === 'revoke') await this.intents.revoke(context, command, command.intentId);
    else if (action === 'acknowledge') {
      const cause = decisions.findLast(({ kind }) => kind === 'contradicted');
      editable.change({ alert: null });
      editable.addDecision('acknowledged', command, cause?.subject ?? undefined);
    } else if (action === 'mark_meant' || action === 'mark_refunded') {
      const payment = paymentToExplain(context.own, context.all, EXPLANATIONS[action]);
      editable.addDecision(kindOf(command), command, payment?.subject ?? undefined);
    }
    return undefined;
  }

  private async effectsToAskAbout({ id, action, effect }: Command): Promise<string[]> {
    if (action !== 'happened') return effect === undefined || action === 'retry' ? [] : [effect];
    const effects = await this.entries.effectsOf([id]);
    return effects.flatMap((each) => (each.state === 'unknown' ? each.id : []));
  }

  private async locksFor(command: Command, entry: IdempotencyEntry): Promise<string[]> {
    const { action, reference, keepOpenIntents } = command;
    const { id, account, businessId } = entry;
    const locks = reference === undefined ? [] : [idOf('reference', reference.toLowerCase())];
    // These take back what a new key may do, so no attempt may be acting on what it read before.
    const takesBack =
      action === 'revoke' || action === 'correct' || (action === 'authorize' && !keepOpenIntents);
    if (!takesBack) return locks;
    // An attempt locks its business id, or its intent if it has none.
    const intents = businessId === null ? await this.intents.findBy({ entryId: id }) : [];
    return [
      ...locks,
      businessScopeOf(account, scopeOfEntry(entry), businessId),
      ...intents.flatMap((intent) => (intent.spentBy === null ? intent.id : [])),
    ];
  }
}

/** What a command gets that has been carried out before, and may be repeated at any time. */
function resultOfRepeat(command: Command, { own }: LockedContext): DecisionResult | undefined {
  const { intent, by } = command;
  const issued = intent && own.intents.find(({ id }) => id === intentIdOf(intent));
  if (issued) {
    const decision = own.decisions.find(({ subject }) => subject === issued.id);
    if (decision?.author === by && isOpenIntent(issued, own.now)) {
      const expiresAt = new Date(issued.expiresAt);
      return { message: noticeOf(decision as IdempotencyDecision), issued: { intent, expiresAt } };
    }
    const fate = issued.spentBy ? 'has been used' : 'is no longer open to you';
    throw new LedgerError('conflict', `This one-time code was given before, and ${fate}.`);
  }
  // A person who saw an older revision is told who was first.
  if (command.revision !== undefined) return undefined;

  const kind = kindOf(command);
  const effect = own.effects.find(({ id }) => id === command.effect);
  const revoked = own.intents.find(({ id }) => id === command.intentId);
  const isDone =
    (command.action !== 'authorize' && own.entry.hold === kind) ||
    (command.action !== 'correct' && kind === `effect_${effect?.state}`) ||
    (revoked?.spentBy === null && !isOpenIntent(revoked, own.now));
  return isDone ? { message: 'That has been recorded already.' } : undefined;
}

function messageFor(
  decision: IdempotencyDecision,
  effect: IdempotencyEffect | undefined,
  { all }: LockedContext,
): string {
  const settles = decision.kind === 'effect_confirmed' || decision.kind === 'effect_failed';
  const isPaidTwice = unexplainedPayments(withNewDecisions(all)).length > 1;
  return [
    noticeOf(decision),
    settles && effect?.unverifiedSince && UNVERIFIED,
    effect?.state === 'confirmed' && isPaidTwice && PAID_TWICE,
  ]
    .filter(Boolean)
    .join(' ');
}

function notFound(): LedgerError {
  return new LedgerError('not_found', 'There is no record of this. It may be too old to be kept.');
}
