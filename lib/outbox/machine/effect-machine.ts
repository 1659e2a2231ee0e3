import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { resendableUntil } from '../../ledger/provider-window.js';
import { isSettled } from '../../ledger/status/derived-columns.js';
import type { EffectLookup } from '../api/effect-handler.decorator.js';
import type { Handler } from '../worker/handler.registry.js';
import { backoff, nextRecheck } from './pauses.js';

/** How long past a try's timeout its worker has to save the result, before another may take over. */
const SAVE_WITHIN = 1000;
const BLOCKED_PAUSE = { min: 1000, max: 10 * 60_000 };

/** What a worker does about an effect that is not settled. */
type SendStep = 'deliver' | 'lookup' | 'wait-for-person';

/**
 * `recheck` is a lookup for an effect that waits for a person, or whose outcome a person gave
 * unverified. `stop-calling` leaves a `settled` call to a person.
 */
export type Step = SendStep | 'recheck' | 'settled' | 'stop-calling';

/** What one step found out. `unknown` includes every error and timeout. */
export interface Finding {
  readonly state: EffectLookup['state'] | 'not-sent';
  readonly reference?: string;
  readonly reason?: string;
  /** The handler threw or timed out, so `unknown` is not the provider's own answer. */
  readonly isError?: boolean;
  /** With `not-sent`: the milliseconds after which the provider wants the next try. */
  readonly retryAfter?: number;
}

/** One step on an effect: the effect as it was before its lease, and when that lease began. */
export interface Try {
  readonly before: IdempotencyEffect;
  readonly step: Step;
  readonly at: number;
}

export type EffectIds = Pick<IdempotencyEffect, 'id' | 'entryId'>;

export type Changes = Partial<IdempotencyEffect>;

/** What a worker does with a due effect. Without a `step`, it only puts the effect off. */
export interface Plan {
  readonly step?: Step;
  readonly changes: Changes;
}

/** Whether sending it now cannot make a second effect. */
export function isSafeToSend(effect: IdempotencyEffect, window: number, now: number): boolean {
  if (effect.state === 'pending') return true;
  return effect.state === 'unknown' && now < resendableUntil(effect.firstSentAt ?? 0, window);
}

/**
 * Whether the effect has gone to an authority other than the handler's, as before a deploy. The new
 * one knows nothing of its key, so neither its window nor its `absent` is any protection.
 */
export function belongsElsewhere(effect: IdempotencyEffect, handler: Handler): boolean {
  const { name, authority, firstSentAt, failingSince, tries } = effect;
  // Enqueued where the handler was not known, and in doubt only because of a gap.
  const isUnassigned = authority === name && tries === 0 && failingSince === null;
  return firstSentAt !== null && authority !== handler.authority && !isUnassigned;
}

/** Without its payload, no method of the handler can be called. */
function isErased({ payload }: IdempotencyEffect): boolean {
  return payload === null;
}

export function nextStep(effect: IdempotencyEffect, handler: Handler, now: number): SendStep {
  if (effect.heldSince || isErased(effect) || belongsElsewhere(effect, handler))
    return 'wait-for-person';
  if (effect.tries < handler.maxTries && isSafeToSend(effect, handler.window, now))
    return 'deliver';
  // Even when it is out of tries, the provider is asked before a person is.
  return effect.state === 'unknown' && handler.provider.lookup ? 'lookup' : 'wait-for-person';
}

/** How long the step may take. A resend must end within the provider's window. */
export function timeAllowed({ before, step, at }: Try, handler: Handler): number {
  if (step !== 'deliver' || before.state === 'pending') return handler.timeout;
  return Math.min(handler.timeout, (before.firstSentAt ?? at) + handler.window - at);
}

/** The effect becomes `unknown` before it is sent, so its state is right if the worker dies. */
export function onLease({ before, step, at }: Try, handler: Handler, token: string): Changes {
  const { authority, label, maxTries } = handler;
  const payment = Number(handler.payment);
  const leased = {
    token,
    dueAt: at + handler.timeout + SAVE_WITHIN,
    ...(before.blockedSince && { blockedSince: null }),
    ...(before.payment !== payment && { payment }),
    ...(before.label !== label && { label }),
  };
  if (step === 'wait-for-person') return leased;
  const tried = { ...leased, authority, tries: Math.min(before.tries + 1, maxTries) };
  if (step === 'lookup') return tried;
  return { ...tried, state: 'unknown', firstSentAt: before.firstSentAt ?? at, lastSentAt: at };
}

/**
 * An earlier effect of its sequence is not settled. Settling that makes this one due, so `dueAt`
 * only covers a transaction that could not see it yet.
 */
export function onBlocked({ blockedSince }: IdempotencyEffect, now: number): Changes {
  const waited = now - (blockedSince ?? now);
  const pause = Math.min(Math.max(4 * waited, BLOCKED_PAUSE.min), BLOCKED_PAUSE.max);
  return { blockedSince: blockedSince ?? now, dueAt: now + pause };
}

/** The changes for a finding that settles nothing. `leased` is the effect as `onLease` left it. */
export function onFinding(
  tried: Try,
  leased: IdempotencyEffect,
  finding: Finding,
  handler: Handler,
  now: number,
  isInOutage = false,
): Changes {
  const { state, tries, firstSentAt, lastSentAt, failingSince } = tried.before;
  // In an outage the worker sets the pace, and the effect goes to the back of the queue.
  const uncountedPause = finding.retryAfter ?? (isInOutage ? 0 : undefined);
  let changes: Changes = {
    token: null,
    failingSince: failingSince ?? tried.at,
    ...(uncountedPause === undefined
      ? { dueAt: now + backoff(leased.tries, handler.backoff) }
      : { tries, dueAt: now + uncountedPause }),
  };
  if (finding.state === 'not-sent') changes = { ...changes, state, firstSentAt, lastSentAt };
  if (finding.state === 'absent') {
    const arrivesBy = latestArrival(leased, handler);
    changes =
      tried.at >= arrivesBy
        ? { ...changes, state: 'pending', dueAt: now }
        : { ...changes, dueAt: arrivesBy };
  }

  const after = { ...leased, ...changes };
  const wasLastLookup = tried.step === 'lookup' && leased.tries >= handler.maxTries;
  if (!wasLastLookup && nextStep(after, handler, now) !== 'wait-for-person') return changes;
  const lookupDueAt = after.state === 'unknown' ? nextRecheck(after, handler, now) : null;
  return { ...changes, dueAt: null, lookupDueAt };
}

/** It takes no token, so that it never keeps a person from deciding. */
export function planRecheck(handler: Handler, effect: IdempotencyEffect, at: number): Plan {
  const isWaiting = effect.state === 'unknown' && effect.dueAt === null;
  if (effect.mode !== 'outbox' || isErased(effect) || !(isWaiting || isUnverified(effect, at))) {
    return { changes: { lookupDueAt: null } };
  }
  const changes = { lookupDueAt: nextRecheck(effect, handler, at) };
  return belongsElsewhere(effect, handler) ? { changes } : { step: 'recheck', changes };
}

function isUnverified(
  { unverifiedSince, correctableUntil }: IdempotencyEffect,
  now: number,
): boolean {
  return unverifiedSince !== null && (correctableUntil ?? 0) > now;
}

/** A recheck has shown that it never arrived. It goes out again if it has tries left. */
export function onFoundAbsent(effect: IdempotencyEffect, handler: Handler, now: number): Changes {
  const changes = { state: 'pending', lookupDueAt: null } as const;
  const isSendable = nextStep({ ...effect, ...changes }, handler, now) === 'deliver';
  return { ...changes, dueAt: isSendable ? now : null };
}

/** Whether a send has failed in a way that another send may mend. Only these make an outage. */
export function mayBeRepeated(
  { before, step, at }: Try,
  { state }: Finding,
  handler: Handler,
): boolean {
  if (step !== 'deliver') return false;
  return state === 'not-sent' || at < resendableUntil(before.firstSentAt ?? at, handler.window);
}

/** Whether a finding holds although its lease has ended. A refusal does unless a send has followed. */
export function outlivesLease(
  { before, step, at }: Try,
  { state }: Finding,
  effect: IdempotencyEffect,
): boolean {
  if (isSettled(effect)) return false;
  const sentAt = step === 'deliver' ? at : before.lastSentAt;
  return state === 'confirmed' || (state === 'failed' && effect.lastSentAt === sentAt);
}

/** Whether the authority's confirmation replaces its outcome: a person's word, or any failure. */
export function canBeOverruled({ state, correctableUntil }: IdempotencyEffect): boolean {
  return state === 'failed' || correctableUntil !== null;
}

/** Whether `outcome` adds nothing to what is known. */
export function agrees(
  known: { state: string; reference?: string | null },
  { state, reference }: Finding,
): boolean {
  return known.state === state && (reference === undefined || reference === known.reference);
}

/** A call that is leased when it is out of tries has ended its worker's process each time. */
export function planCall(
  handler: Handler,
  effect: IdempotencyEffect,
  at: number,
  token: string,
): Plan {
  const cannotCall = isErased(effect) && handler.provider.settled !== undefined;
  const tries = cannotCall ? handler.maxCallTries : (effect.settledCallTries ?? 0);
  return {
    step: tries < handler.maxCallTries ? 'settled' : 'stop-calling',
    changes: {
      token,
      settledCallTries: tries + 1,
      settledCallDueAt: at + handler.callTimeout + SAVE_WITHIN,
    },
  };
}

export function onFailedCall(leased: IdempotencyEffect, handler: Handler, now: number): Changes {
  const tries = leased.settledCallTries ?? 0;
  const hasTries = tries < handler.maxCallTries;
  return { token: null, settledCallDueAt: hasTries ? now + backoff(tries, handler.backoff) : null };
}

export function isLeased(
  { token, dueAt, settledCallDueAt }: IdempotencyEffect,
  now: number,
): boolean {
  return token !== null && (dueAt ?? settledCallDueAt ?? 0) > now;
}

/**
 * Whether a lookup that was made without a lease can be trusted. `failed` and `absent` cannot be
 * if a delivery has begun since, or may still reach the provider.
 */
export function isConclusive(
  { before, at }: Try,
  effect: IdempotencyEffect,
  { state }: Finding,
  handler: Handler,
  now: number,
): boolean {
  if (state === 'confirmed') return true;
  if (effect.lastSentAt !== before.lastSentAt) return false;
  if (state === 'failed') return !isLeased(effect, now);
  return state === 'absent' && at >= latestArrival(before, handler);
}

/** Only a lookup that starts after this can show that the effect is absent for good. */
function latestArrival({ lastSentAt }: IdempotencyEffect, handler: Handler): number {
  return (lastSentAt ?? 0) + handler.timeout + handler.absentAfter;
}
