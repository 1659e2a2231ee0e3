import type { DecisionContext } from '../decisions/decision-context.js';
import type { EffectHandlers } from '../decisions/effect-handlers.js';
import { settlingDecision } from '../decisions/messages.js';
import { revisionOf } from '../decisions/revision.js';
import { availableActions } from '../decisions/rules.js';
import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import {
  awaitsSettledCall,
  isInline,
  isRefused,
  isSettled,
  stateOf,
  wasRefused,
} from '../status/derived-columns.js';
import { displayStatusOf, listColumnsOf, STATUS_ORDER } from '../status/display-status.js';
import { isDenied, isOpenIntent, wasInterrupted, type EntryHistory } from './entry-history.js';
import type {
  Decision,
  EffectHistory,
  IntentHistory,
  OperationHistory,
  RequestHistory,
} from './operation-history.js';
import { paymentsOf } from './payments.js';
import { relatedFactsOf } from './related-facts.js';

/** Work that is due within this long counts as under way. */
const SOON = 60_000;

interface Sources {
  readonly handlers: EffectHandlers;
  readonly titleOf: (entry: IdempotencyEntry) => string | undefined;
  /** For the id of each blocked effect, that of the entry which blocks it. */
  readonly blockers: ReadonlyMap<string, string>;
}

/** An operation as `OperationLedger` gives it. `found` is one of `all`. */
export function presentHistory(
  found: EntryHistory,
  all: readonly EntryHistory[],
  { handlers, titleOf, blockers }: Sources,
): OperationHistory {
  const { id, operation, account, businessId } = found.entry;
  const requests = all.map((own) => ({
    ...presentRequest({ own, all, handlers }, blockers),
    title: wasRefused(own.entry, own.effects) ? undefined : titleOf(own.entry),
  }));
  const isChecked = all.some(({ entry, effects }) => !wasRefused(entry, effects));
  const listed = all.flatMap((own) => listedSince(own, all) ?? []);
  return {
    id,
    operation,
    account,
    businessId: (isChecked && businessId) || undefined,
    title: requests.findLast(({ title }) => title)?.title,
    status: STATUS_ORDER.find((it) => requests.some(({ status }) => status === it)) ?? 'closed',
    listedSince: dateOf(listed.length > 0 ? Math.min(...listed) : null),
    isUnderWay: all.some(isUnderWay),
    timesPaid: all.flatMap(paymentsOf).filter((it) => it.isPaid && it.explanation !== 'refunded')
      .length,
    mayBeCharged: mayBeCharged(all),
    requests,
    readAt: new Date(found.now),
  };
}

export function presentDecision(decision: IdempotencyDecision): Decision {
  const { kind, author, reason, subject, decidedAt } = decision;
  const isOnEffect = kind.startsWith('effect_') || kind === 'contradicted';
  return {
    kind,
    ...(author !== null && { by: author }),
    ...(reason !== null && { reason }),
    ...(isOnEffect && subject !== null && { effect: subject }),
    at: new Date(decidedAt),
  };
}

function presentRequest(context: DecisionContext, blockers: Sources['blockers']): RequestHistory {
  const { own, all } = context;
  const { entry, effects, decisions, intents, isRunning } = own;
  const payments = paymentsOf(own);
  // If a hold created the entry, `acceptedAt` is the time of the hold.
  const sawItRun =
    entry.local === 'unfinished' ? entry.hold !== 'never_ran' : entry.responseStatus !== null;
  return {
    id: entry.id,
    status: displayStatusOf(entry, effects, relatedFactsOf(own, all), isRunning),
    outcome: wasInterrupted(own) ? 'interrupted' : entry.local,
    isCompleted: stateOf(entry, effects) === 'completed',
    hold: entry.hold ?? undefined,
    acceptedAt: dateOf(
      sawItRun || wasInterrupted(own) || entry.commitment === '' ? entry.acceptedAt : null,
    ),
    recordedAt: new Date(entry.acceptedAt),
    responseStatus: entry.responseStatus ?? undefined,
    reference: entry.reference ?? undefined,
    isFreeToFollow:
      stateOf(entry, effects) === 'failed' ||
      (Boolean(entry.freeOnRefusal) && isRefused(effects) && entry.hold !== 'happened'),
    isPaid: payments.some(({ isPaid }) => isPaid),
    isPaidAgain: payments.slice(1).some(({ isPaid }) => isPaid),
    explanation: payments.findLast(({ explanation }) => explanation)?.explanation,
    effects: effects.map((effect) => ({
      ...presentEffect(effect, context),
      blockedBy: blockers.get(effect.id),
    })),
    intents: intents.map((intent) => presentIntent(intent, context)),
    decisions: decisions.map(presentDecision),
    actions: availableActions(context),
    revision: revisionOf(context),
  };
}

function presentEffect(
  effect: IdempotencyEffect,
  { own, handlers }: DecisionContext,
): EffectHistory {
  const { id, name, authority, state, unverifiedSince, correctableUntil } = effect;
  const waitsFor = isSettled(effect) ? undefined : waitOf(effect);
  const isFailing = (effect.settledCallTries ?? 0) > (effect.token === null ? 0 : 1);
  const call = effect.settledCallDueAt === null ? 'stopped' : isFailing ? 'failing' : 'due';
  const unverified = {
    isAskedAgain: effect.lookupDueAt !== null && handlers.lookupFor(effect) !== 'none',
    isDenied: isDenied(effect, own),
  };
  return {
    key: id,
    name,
    label: effect.label ?? undefined,
    authority,
    isPayment: Boolean(effect.payment),
    call: isInline(effect) ? { downstreamKey: effect.downstreamKey ?? undefined } : undefined,
    state,
    reference: effect.reference ?? undefined,
    reason: state === 'failed' ? handlers.reasonOf(effect) : undefined,
    decidedBy: settlingDecision(effect, own.decisions)?.author ?? undefined,
    unverified: unverifiedSince !== null || unverified.isDenied ? unverified : undefined,
    waitsFor,
    nextTryAt: dateOf(waitsFor ? null : effect.dueAt),
    firstSentAt: dateOf(effect.firstSentAt),
    lastSentAt: dateOf(effect.lastSentAt),
    settledAt: dateOf(effect.settledAt),
    correctableUntil: dateOf((correctableUntil ?? 0) > own.now ? correctableUntil : null),
    settledCall: awaitsSettledCall(effect) ? call : undefined,
  };
}

function waitOf({ heldSince, blockedSince, dueAt }: IdempotencyEffect): EffectHistory['waitsFor'] {
  if (heldSince !== null) return 'release';
  if (blockedSince !== null) return 'earlier_effect';
  return dueAt === null ? 'person' : undefined;
}

function presentIntent(intent: IdempotencyIntent, { own, all }: DecisionContext): IntentHistory {
  // The entry whose outcome has changed revokes the intents of the others too.
  const decisions = all.flatMap((it) => it.decisions);
  const { id, spentBy } = intent;
  const decisionOf = (wanted: string): IdempotencyDecision | undefined =>
    decisions.find(({ kind, subject }) => kind === wanted && subject === id);
  const revocation = decisionOf('revoked');
  const ended = spentBy ? 'spent' : revocation ? 'revoked' : 'expired';
  return {
    id,
    state: isOpenIntent(intent, own.now) ? 'open' : ended,
    issuedBy: decisionOf('authorized')?.author ?? undefined,
    issuedAt: new Date(intent.issuedAt),
    revokedBy: revocation?.author ?? undefined,
    expiresAt: new Date(intent.expiresAt),
    spentBy: spentBy ?? undefined,
  };
}

/** From the facts, since the stored columns wait for the other entries to be looked at. */
function listedSince(own: EntryHistory, all: readonly EntryHistory[]): number | undefined {
  const { entry, effects, now } = own;
  const { attentionSince } = own.isRunning
    ? entry
    : listColumnsOf(entry, effects, now, relatedFactsOf(own, all));
  return attentionSince !== null && attentionSince <= now ? attentionSince : undefined;
}

function isUnderWay({ effects, isRunning, now }: EntryHistory): boolean {
  const isActive = (effect: IdempotencyEffect): boolean => {
    const dueAt = isSettled(effect) ? effect.settledCallDueAt : !waitOf(effect) && effect.dueAt;
    return typeof dueAt === 'number' && (effect.token !== null || dueAt < now + SOON);
  };
  return isRunning || effects.some(isActive);
}

/** Any effect or handler may move money, so a charge is denied only if none may have done so. */
function mayBeCharged(all: readonly EntryHistory[]): OperationHistory['mayBeCharged'] {
  const effects = all.flatMap((it) => it.effects);
  const payments = effects.filter(({ payment }) => payment);
  if (payments.length === 0) return undefined;

  const isUnseen = ({ entry, effects: own }: EntryHistory): boolean =>
    entry.local === 'unknown' || (own.length === 0 && entry.hold === 'happened');
  const isInDoubt = (effect: IdempotencyEffect): boolean =>
    effect.state === 'unknown' || (effect.state === 'failed' && effect.unverifiedSince !== null);
  if (payments.some(isInDoubt) || all.some(isUnseen)) return 'maybe';
  if (effects.some(({ state }) => state === 'confirmed' || state === 'unknown')) return undefined;
  if (all.some((it) => stateOf(it.entry, it.effects) === 'completed')) return undefined;
  return payments.some(({ state }) => state === 'pending') ? 'not_yet' : 'no';
}

function dateOf(time: number | null): Date | undefined {
  return time === null ? undefined : new Date(time);
}
