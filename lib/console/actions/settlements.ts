import { Injectable } from '@nestjs/common';
import { In, Not } from 'typeorm';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { resolveReview } from '../../ledger/review/reviews.js';
import { isSettled } from '../../ledger/status/derived-columns.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { agrees, isLeased, type Finding } from '../../outbox/effect-machine.js';
import { EffectReviews, type Answer } from '../../outbox/effect-reviews.js';
import { EffectRepository } from '../../outbox/effect.repository.js';
import { tagOf } from '../../protocol/identity.js';
import { Database } from '../../storage/database.js';
import type { Case } from './cases.js';
import { refused, type Command, type Outcome } from './command.js';
import { afterword, ANSWERS, outcomeOf, UNDER_WAY, whatStands } from './messages.js';
import { mayHaveActed, needsAnswer, openCalls } from './rules.js';

type Settlement = Finding & { state: 'confirmed' | 'failed' };

/**
 * Records whether something happened. The provider's word comes before a person's, and only a
 * person's can be corrected. A method gives an outcome only if it does not do as it was told.
 */
@Injectable()
export class Settlements {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly repository: EffectRepository,
    private readonly effects: EffectReviews,
  ) {}

  async check(
    it: Case,
    effect: IdempotencyEffect,
    command: Command,
    answer: Answer,
  ): Promise<void> {
    const { verdict, ...finding } = answer(effect, it.now);
    it.editable.addDecision(
      'effect_checked',
      { by: command.by, reason: ANSWERS[verdict] },
      effect.id,
    );
    if (verdict === 'absent' && !isSettled(effect))
      it.editable.changeEffect(effect, { state: 'pending', token: null });
    if (verdict !== 'confirmed' && verdict !== 'failed') return;
    const settlement = { ...finding, state: verdict };
    if (agrees(effect, settlement)) it.editable.makeFinal(effect);
    else await this.record(it, effect, command, settlement, false);
  }

  /** "It happened", "it did not happen", and their correction. */
  async settle(
    it: Case,
    effect: IdempotencyEffect,
    command: Command,
    answer?: Answer,
  ): Promise<Outcome | void> {
    const { editable, now } = it;
    const { by, reason, reference, kind } = command;
    const state = kind === 'effect_confirmed' ? 'confirmed' : 'failed';
    const wanted = { state, reference, reason } as const;
    const obstacle = await this.obstacleTo(it, effect, wanted);
    if (obstacle) return refused(obstacle);

    const verdict = answer?.(effect, now).verdict;
    if (answer && (verdict === 'confirmed' || verdict === 'failed')) {
      await this.check(it, effect, command, answer);
      if (
        !agrees(effect, { state, reference: effect.reference === null ? undefined : reference })
      ) {
        const stands = `That stands in place of what you entered: ${outcomeOf(effect)}.`;
        return refused(`${ANSWERS[verdict]} ${stands}${afterword(editable.decisions)}`);
      }
    } else {
      // The answer to that try would come too late to count.
      if (!isSettled(effect) && isLeased(effect, now)) return refused(UNDER_WAY);
      if (verdict === 'early') return refused(`${ANSWERS.early} Try again in a few minutes.`);
      if (verdict === 'absent' && state === 'confirmed') return refused(ANSWERS.absent);
      if (state === 'failed' && needsAnswer(effect, it)) {
        const said = ANSWERS[verdict ?? 'unreachable'];
        if (verdict !== 'absent' && !command.override) return withoutAnswer(said);
        editable.addDecision(
          verdict === 'absent' ? 'effect_checked' : 'effect_overridden',
          { by, reason: said },
          effect.id,
        );
      }
      await this.record(it, effect, command, wanted, true);
    }
    editable.addDecision(kind, command, effect.id);
  }

  /** "Already happened", which also confirms the calls in line. */
  async happened(it: Case, command: Command): Promise<Outcome | void> {
    const { editable, entry } = it;
    const { reference } = command;
    const calls = openCalls(it.effects);
    const isTaken =
      reference !== undefined &&
      ((entry.local === 'unknown' && (await this.isOtherResource(it, reference))) ||
        (calls[0] && (await this.isOtherPayment(it, calls[0], reference))));
    if (isTaken) return refused(takenBy(reference));
    resolveReview(editable, 'happened', command, reference);
    for (const call of calls) editable.keepCorrectable(call);
  }

  private async obstacleTo(
    it: Case,
    effect: IdempotencyEffect,
    wanted: Settlement,
  ): Promise<string | false> {
    const { reference } = wanted;
    if (agrees(effect, wanted))
      return `That would change nothing. ${whatStands(effect, it.history)}`;
    return (
      reference !== undefined &&
      (await this.isOtherPayment(it, effect, reference)) &&
      takenBy(reference)
    );
  }

  private async record(
    it: Case,
    effect: IdempotencyEffect,
    command: Command,
    settlement: Settlement,
    isCorrectable: boolean,
  ): Promise<void> {
    const { editable } = it;
    const before = effect.state;
    if (isSettled(effect)) {
      const reason = `It had been recorded that ${outcomeOf(effect)}.`;
      editable.addDecision('effect_corrected', { by: command.by, reason }, effect.id);
    }
    this.repository.settle(
      editable,
      effect,
      settlement,
      this.effects.handlerOf(effect),
      isCorrectable,
    );
    if (before !== 'failed' || settlement.state !== 'confirmed') return;

    // Whatever was allowed because it had failed is now a second payment.
    await it.revoke({ by: command.by, reason: 'The first try has turned out to have happened.' });
    const hasActed =
      it.entry.businessId === null
        ? it.intents.some(({ spentBy }) => spentBy !== null)
        : it.others.some(mayHaveActed);
    if (hasActed) editable.raise('paid_twice', effect.id);
  }

  /** Effects of one entry may share a reference, as a charge and its capture do. */
  private async isOtherPayment(
    { transaction }: Case,
    { id, entryId, name, authority }: IdempotencyEffect,
    reference: string,
  ): Promise<boolean> {
    const { effects } = this.tables.all;
    const query = effects
      .select(['entryId', 'name'])
      .where({ referenceTag: In(tagsOf(reference)), authority, id: Not(id) });
    const found = effects.read(await this.database.select(query, transaction));
    return found.some((other) => other.entryId !== entryId || other.name === name);
  }

  private async isOtherResource({ entry, transaction }: Case, reference: string): Promise<boolean> {
    const { entries } = this.tables.all;
    const query = entries
      .select(['account', 'operation', 'businessId'])
      .where({ referenceTag: In(tagsOf(reference)), accountTag: tagOf(entry.account) });
    return entries
      .read(await this.database.select(query, transaction))
      .some(
        ({ operation, businessId }) =>
          operation === entry.operation && businessId !== entry.businessId,
      );
  }
}

function withoutAnswer(said: string): Outcome {
  const message =
    `Nothing was saved. ${said} If it did happen, the customer may pay twice. Try again later, ` +
    `or look at the provider’s own records and choose to go ahead without its answer.`;
  return { ...refused(message), needsOverride: true };
}

function takenBy(reference: string): string {
  return `The reference ${reference} belongs to another payment or order. Search for it to see which.`;
}

/** A reference that was read out over the phone may be typed in either case. */
function tagsOf(reference: string): string[] {
  return [reference, reference.toLowerCase(), reference.toUpperCase()].map((it) => tagOf(it));
}
