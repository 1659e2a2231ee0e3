import { Injectable } from '@nestjs/common';
import type { IdempotencyDecision } from '../../ledger/entities/decision.entity.js';
import { referenceColumns } from '../../ledger/identities.js';
import { LedgerError } from '../../ledger/ledger.error.js';
import { INTENT_LIFETIME } from '../../ledger/operation-ledger.js';
import { resolveReview, Reviews } from '../../ledger/review/reviews.js';
import { isSettled } from '../../ledger/status/derived-columns.js';
import { EffectReviews, restart, type Answer } from '../../outbox/effect-reviews.js';
import { tagOf } from '../../protocol/identity.js';
import { Cases, type Case } from './cases.js';
import {
  commandOf,
  INCOMPLETE,
  refused,
  subjectOf,
  type Command,
  type Fields,
  type Outcome,
} from './command.js';
import { conflictOf, noticeOf, RUNNING, whatStands } from './messages.js';
import { obstacleTo, offerOf, offersFor, type Offer, type Try } from './rules.js';
import { Settlements } from './settlements.js';
import { isStale, repeatedBy } from './stale-forms.js';

/** What the console's buttons do. */
@Injectable()
export class Actions {
  constructor(
    private readonly cases: Cases,
    private readonly settlements: Settlements,
    private readonly reviews: Reviews,
    private readonly effects: EffectReviews,
  ) {}

  /** `others` are the other tries at its business id. */
  offers(details: Try & { now: number }, others: readonly Try[] = []): Offer[] {
    return offersFor({ ...details, others, handlers: this.effects });
  }

  async perform(entryId: string, field: Fields, by: string): Promise<Outcome> {
    const command = commandOf(entryId, field, by);
    return typeof command === 'string' ? { status: 400, message: command } : this.run(command);
  }

  async run(command: Command): Promise<Outcome> {
    // The provider may be slow, so it is asked before anything is locked.
    const asks = command.effect !== undefined && command.action !== 'retry';
    const answer = asks ? await this.effects.ask(command.effect) : undefined;
    try {
      return await this.cases.decide(command, (it) => this.judge(it, command, answer));
    } catch (error) {
      if (error instanceof LedgerError && error.code === 'in_progress') return refused(RUNNING);
      throw error;
    }
  }

  private async judge(it: Case, command: Command, answer?: Answer): Promise<Outcome> {
    const { editable, effect, history } = it;
    const { seen } = command;
    if (command.effect !== undefined && !effect) return { status: 400, message: INCOMPLETE };
    if (seen && isStale(it, command)) {
      const since = history.filter(({ position }) => position >= seen.version);
      const own = repeatedBy(it, command, since);
      if (own) return done(command, own, since);
      return conflict(it, [...since, ...(await this.decidedOnOthers(it, seen.shownAt))]);
    }
    const obstacle = obstacleTo(command, it) || (!seen && offerOf(command, it).warnings[0]);
    if (obstacle) {
      const stands = seen && effect && isSettled(effect) ? ` ${whatStands(effect, history)}` : '';
      return refused(obstacle + stands);
    }
    const refusal = await this.apply(it, command, answer);
    if (refusal) return refusal;
    const own = editable.decisions.findLast(({ kind }) => kind === command.kind);
    return done(command, own as IdempotencyDecision, editable.decisions);
  }

  private async decidedOnOthers(
    { others, transaction }: Case,
    since: number,
  ): Promise<IdempotencyDecision[]> {
    const decisions: IdempotencyDecision[] = [];
    for (const { entry } of others)
      decisions.push(...(await this.reviews.history(entry.id, transaction)));
    return decisions.filter(({ decidedAt }) => decidedAt >= since);
  }

  private async apply(it: Case, command: Command, answer?: Answer): Promise<Outcome | void> {
    const { editable, effect, transaction } = it;
    const { action, by, intent } = command;
    if (effect) {
      if (action === 'retry') return restart(editable, effect, by);
      if (action !== 'check') return this.settlements.settle(it, effect, command, answer);
      return answer ? this.settlements.check(it, effect, command, answer) : conflict(it, []);
    }
    switch (action) {
      case 'happened':
        return this.settlements.happened(it, command);
      case 'dismiss':
        return resolveReview(editable, 'dismissed', command);
      case 'allow':
        return resolveReview(editable, 'never_ran', command);
      case 'reopen':
        return reopen(it, command);
      case 'acknowledge':
        editable.change({ alert: null });
        return editable.addDecision('acknowledged', command);
      case 'revoke':
        return it.revoke(command, intent);
      default:
        // A page that was restored by Back has the same intent in its form.
        if (it.intents.some(({ id }) => id === subjectOf(command))) return refused(INCOMPLETE);
        if (!command.keep) await it.revoke({ by, reason: 'A new authorization has replaced it.' });
        await this.reviews.issue(editable, transaction, command, {
          expiresIn: INTENT_LIFETIME,
          intent,
        });
    }
  }
}

/** Takes back the decision that closed a review. Calls that it confirmed are corrected one by one. */
function reopen({ editable, entry, history }: Case, command: Command): void {
  // Only a review commits an entry that has no response.
  if (entry.hold === 'happened' && entry.local === 'committed' && entry.responseStatus === null)
    editable.change({ local: 'unknown', ...referenceColumns(null) });
  // It had given its business id up.
  if (entry.hold === 'never_ran') editable.change({ local: 'unknown', permit: tagOf(entry.id) });
  editable.change({ hold: history.some(({ kind }) => kind === 'held') ? 'open' : null });
  editable.addDecision('reopened', command);
}

function conflict({ effect, history }: Case, since: IdempotencyDecision[]): Outcome {
  return refused(conflictOf(since, effect && isSettled(effect) ? whatStands(effect, history) : ''));
}

function done(
  { action, intent = '' }: Command,
  own: IdempotencyDecision,
  decisions: IdempotencyDecision[],
): Outcome {
  const issued = { intent, expiresAt: new Date(own.decidedAt + INTENT_LIFETIME) };
  return {
    status: 200,
    message: noticeOf(own, decisions),
    ...(action === 'authorize' && { issued }),
  };
}
