import { Injectable } from '@nestjs/common';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { LedgerError } from '../ledger.error.js';
import { isSettled } from '../status/derived-columns.js';
import { kindOf, type Command } from './command.js';
import type { LockedContext } from './decision-context.js';
import type { ProviderAnswer, Settlement } from './effect-handlers.js';
import { ANSWERS, BEING_SENT, outcomeOf, whatStands } from './messages.js';
import { References } from './references.js';
import { Reversals } from './reversals.js';
import { needsAnswer } from './warnings.js';

/**
 * Records whether an effect happened. The provider's word comes before a person's, and only a
 * person's can be corrected.
 */
@Injectable()
export class EffectDecisions {
  constructor(
    private readonly reversals: Reversals,
    private readonly references: References,
  ) {}

  /** Records the provider's answer, and gives it. */
  async check(
    context: LockedContext,
    effect: IdempotencyEffect,
    { by, action }: Command,
  ): Promise<ProviderAnswer> {
    const { editable } = context.own;
    const answer = answerFor(context, effect);
    editable.addDecision('effect_checked', { by, reason: ANSWERS[answer.state] }, effect.id);

    if (answer.state === 'absent' && !isSettled(effect)) {
      editable.changeEffect(effect, { state: 'pending', token: null });
      return answer;
    }
    const state = answer.state === 'absent' ? 'failed' : answer.state;
    if (state !== 'confirmed' && state !== 'failed') return answer;

    const settlement = { ...answer, state };
    const isNews = isSettled(effect) && effect.state !== state;
    if (agrees(effect, settlement)) editable.makeFinal(effect);
    else await this.record(context, effect, by, settlement, false);
    // Whoever makes a correction expects the outcome to change.
    if (isNews && action !== 'correct') editable.raise('contradicted', effect.id);
    return answer;
  }

  /** `confirm`, `fail` and `correct`. */
  async settle(context: LockedContext, effect: IdempotencyEffect, command: Command): Promise<void> {
    const { editable, decisions, now } = context.own;
    const { reason, reference } = command;
    const state = kindOf(command) === 'effect_confirmed' ? 'confirmed' : 'failed';
    const wanted = { state, reference, reason } as const;
    if (agrees(effect, wanted))
      throw conflict(`That would change nothing. ${whatStands(effect, decisions)}`);
    if (reference !== undefined)
      await this.references.assertFreeForEffect(context, effect, reference);

    const answer = answerFor(context, effect).state;
    if (answer === 'confirmed' || answer === 'failed') {
      await this.check(context, effect, command);
      const typed = effect.reference === null ? undefined : reference;
      if (!agrees(effect, { state, reference: typed })) {
        const stands = `That stands in place of what you entered: ${outcomeOf(effect)}.`;
        throw conflict(`${ANSWERS[answer]} ${stands}`);
      }
    } else {
      // The answer to that try would come too late to count.
      if (!isSettled(effect) && context.handlers.isBeingTried(effect, now))
        throw new LedgerError('in_progress', BEING_SENT);
      await this.takePersonsWord(context, effect, command, wanted);
    }
    editable.addDecision(kindOf(command), command, effect.id);
  }

  private async takePersonsWord(
    context: LockedContext,
    effect: IdempotencyEffect,
    { by, override }: Command,
    wanted: Settlement,
  ): Promise<void> {
    const { editable } = context.own;
    const answer = answerFor(context, effect).state;
    const said = ANSWERS[answer];
    if (answer === 'early')
      throw new LedgerError('in_progress', `${said} Try again in a few minutes.`);
    if (answer === 'absent' && wanted.state === 'confirmed') throw conflict(said);

    if (wanted.state === 'failed' && needsAnswer(effect, context)) {
      if (answer !== 'absent' && !override) throw withoutAnswer(said);
      const kind = answer === 'absent' ? 'effect_checked' : 'effect_overridden';
      editable.addDecision(kind, { by, reason: said }, effect.id);
    }
    const isCertain = answer === 'absent' || effect.state === 'pending';
    await this.record(context, effect, by, wanted, true);
    if (!isCertain) editable.markUnverified(effect);
  }

  private async record(
    context: LockedContext,
    effect: IdempotencyEffect,
    by: string | undefined,
    settlement: Settlement,
    isCorrectable: boolean,
  ): Promise<void> {
    const { editable } = context.own;
    const hadFailed = effect.state === 'failed';
    if (isSettled(effect)) {
      const reason = `It had been recorded that ${outcomeOf(effect)}.`;
      editable.addDecision('effect_corrected', { by, reason }, effect.id);
    }
    context.handlers.settle(editable, effect, settlement, isCorrectable);
    if (hadFailed && settlement.state === 'confirmed')
      await this.reversals.follow(editable, effect, context.transaction, by);
  }
}

function answerFor({ lookups, own }: LockedContext, effect: IdempotencyEffect): ProviderAnswer {
  return lookups.get(effect.id)?.(effect, own.now) ?? { state: 'unreachable' };
}

/** Whether the settlement adds nothing to what is known. */
function agrees(effect: IdempotencyEffect, { state, reference }: Settlement): boolean {
  return effect.state === state && (reference === undefined || reference === effect.reference);
}

function conflict(message: string): LedgerError {
  return new LedgerError('conflict', message);
}

function withoutAnswer(said: string): LedgerError {
  return new LedgerError(
    'unanswered',
    `Nothing was saved. ${said} If it did go through, the customer may pay twice. Try again ` +
      `later, or look at the provider’s own records and choose to go ahead without its answer.`,
  );
}
