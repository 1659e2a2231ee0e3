import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import { resendableUntil } from '../ledger/provider-window.js';
import { awaitsSettledCall, isSettled } from '../ledger/status/derived-columns.js';
import type { EffectLookup } from './effect-handler.decorator.js';
import type { Handler } from './handler.registry.js';

/** How long past a try's timeout its worker has to save the result, before another may take over. */
const SAVE_WITHIN = 1000;

export type Step = 'deliver' | 'lookup' | 'wait-for-person';

/** What one step found out. `unknown` includes every error and timeout. */
export interface Finding {
  readonly state: EffectLookup['state'] | 'not-sent';
  readonly reference?: string;
  readonly reason?: string;
  /** The handler threw or timed out, so `unknown` is not the provider's own answer. */
  readonly isError?: boolean;
}

/** One step on an effect: the effect as it was before its lease, and when that lease began. */
export interface Try {
  readonly before: IdempotencyEffect;
  readonly step: Step;
  readonly at: number;
}

export type EffectIds = Pick<IdempotencyEffect, 'id' | 'entryId'>;

type Changes = Partial<IdempotencyEffect>;

/** Whether sending it now cannot make a second effect. */
function isSafeToSend(effect: IdempotencyEffect, window: number, now: number): boolean {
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

export function nextStep(effect: IdempotencyEffect, handler: Handler, now: number): Step {
  if (effect.tries >= handler.maxTries || belongsElsewhere(effect, handler))
    return 'wait-for-person';
  if (isSafeToSend(effect, handler.window, now)) return 'deliver';
  return handler.provider.lookup ? 'lookup' : 'wait-for-person';
}

/** How long the step may take. A resend must end within the provider's window. */
export function timeAllowed({ before, step, at }: Try, handler: Handler): number {
  if (step !== 'deliver' || before.state === 'pending') return handler.timeout;
  return Math.min(handler.timeout, (before.firstSentAt ?? at) + handler.window - at);
}

/** The effect becomes `unknown` before it is sent, so its state is right if the worker dies. */
export function onLease({ before, step, at }: Try, handler: Handler, token: string): Changes {
  const leased = { token, dueAt: at + handler.timeout + SAVE_WITHIN };
  if (step === 'wait-for-person') return leased;
  const tried = { ...leased, authority: handler.authority, tries: before.tries + 1 };
  if (step === 'lookup') return tried;
  return { ...tried, state: 'unknown', firstSentAt: before.firstSentAt ?? at, lastSentAt: at };
}

/** The changes for a finding that settles nothing. `leased` is the effect as `onLease` left it. */
export function onFinding(
  tried: Try,
  leased: IdempotencyEffect,
  finding: Finding,
  handler: Handler,
  now: number,
  isExcused = false,
): Changes {
  const { state, tries, firstSentAt, lastSentAt, failingSince } = tried.before;
  let changes: Changes = {
    token: null,
    failingSince: failingSince ?? tried.at,
    // In an outage the worker sets the pace, and the effect goes to the back of the queue.
    ...(isExcused
      ? { tries, dueAt: now }
      : { dueAt: now + backoff(leased.tries, handler.backoff) }),
  };
  if (finding.state === 'not-sent') changes = { ...changes, state, firstSentAt, lastSentAt };
  if (finding.state === 'absent') {
    const arrivesBy = latestArrival(leased, handler);
    changes =
      tried.at >= arrivesBy
        ? { ...changes, state: 'pending', dueAt: now }
        : { ...changes, dueAt: arrivesBy };
  }
  const isStuck = nextStep({ ...leased, ...changes }, handler, now) === 'wait-for-person';
  return isStuck ? { ...changes, dueAt: null } : changes;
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

/** Whether `outcome` adds nothing to what is known. */
export function agrees(
  known: { state: string; reference?: string | null },
  { state, reference }: Finding,
): boolean {
  return known.state === state && (reference === undefined || reference === known.reference);
}

export function onCallLease(
  before: IdempotencyEffect,
  at: number,
  handler: Handler,
  token: string,
): Changes {
  return {
    token,
    settledCallTries: (before.settledCallTries ?? 0) + 1,
    settledCallDueAt: at + handler.timeout + SAVE_WITHIN,
  };
}

export function onFailedCall(leased: IdempotencyEffect, handler: Handler, now: number): Changes {
  const tries = leased.settledCallTries ?? 0;
  const settledCallDueAt = tries < handler.maxTries ? now + backoff(tries, handler.backoff) : null;
  return { token: null, settledCallDueAt };
}

/** Whether trying it, or its `settled` call, now is sure not to make a second effect. */
export function canRestart(
  effect: IdempotencyEffect,
  handler: Handler | undefined,
  now: number,
): boolean {
  if (effect.mode !== 'outbox' || isLeased(effect, now)) return false;
  if (awaitsSettledCall(effect)) return true;
  if (handler && belongsElsewhere(effect, handler)) return false;
  return isSafeToSend(effect, handler?.window ?? 0, now);
}

/** Whether a try of what it waits for has failed. One that only waits its turn or its delay has not. */
export function hasStalled(effect: IdempotencyEffect): boolean {
  if (isSettled(effect)) return (effect.settledCallTries ?? 0) > 0;
  return effect.tries > 0 || effect.failingSince !== null || effect.dueAt === null;
}

/** Makes it due with a fresh count of tries. The worker checks again that it is safe to send. */
export function onRestart(effect: IdempotencyEffect, now: number): Changes {
  if (awaitsSettledCall(effect)) return { token: null, settledCallTries: 0, settledCallDueAt: now };
  // A worker that died has left only the count to show that the effect went to its authority.
  const failingSince = effect.failingSince ?? (effect.tries > 0 ? effect.lastSentAt : null);
  return { token: null, tries: 0, dueAt: now, failingSince };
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

export function backoff(tries: number, { initial, max }: Handler['backoff']): number {
  const ceiling = Math.min(max, initial * 2 ** (tries - 1));
  return Math.ceil(ceiling * (0.5 + Math.random() / 2));
}
