import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import { resendableUntil } from '../ledger/provider-window.js';
import type { EffectLookup } from './effect-handler.decorator.js';
import type { Handler } from './handler.registry.js';

/** How long past a try's timeout its worker has to save the result, before another may take over. */
const SAVE_WITHIN = 1000;

export type Step = 'deliver' | 'lookup' | 'wait-for-person';

/** What one step found out. `unknown` includes every error and timeout. */
export interface Finding {
  readonly state: EffectLookup['state'] | 'not-sent';
  readonly reference?: string;
}

/** One step on an effect: the effect as it was before its lease, and when that lease began. */
export interface Try {
  readonly before: IdempotencyEffect;
  readonly step: Step;
  readonly at: number;
}

type Changes = Partial<IdempotencyEffect>;

/** Whether sending it now cannot make a second effect. */
export function isSafeToSend(effect: IdempotencyEffect, window: number, now: number): boolean {
  if (effect.state === 'pending') return true;
  return effect.state === 'unknown' && now < resendableUntil(effect.firstSentAt ?? 0, window);
}

export function nextStep(effect: IdempotencyEffect, handler: Handler, now: number): Step {
  if (effect.tries >= handler.maxTries) return 'wait-for-person';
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
  const leased = { token, authority: handler.authority, dueAt: at + handler.timeout + SAVE_WITHIN };
  if (step === 'wait-for-person') return leased;
  const tried = { ...leased, tries: before.tries + 1 };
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
): Changes {
  const { state, firstSentAt, lastSentAt } = tried.before;
  let changes: Changes = { token: null, dueAt: now + backoff(leased.tries, handler) };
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

export function isLeased({ token, dueAt }: IdempotencyEffect, now: number): boolean {
  return token !== null && (dueAt ?? 0) > now;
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

function backoff(tries: number, { backoff: { initial, max } }: Handler): number {
  const ceiling = Math.min(max, initial * 2 ** (tries - 1));
  return Math.ceil(ceiling * (0.5 + Math.random() / 2));
}
