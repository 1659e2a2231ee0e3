// What a person, or an outage, can do to an effect that the worker has tried.
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { awaitsSettledCall, isSettled } from '../../ledger/status/derived-columns.js';
import type { Handler } from '../worker/handler.registry.js';
import { belongsElsewhere, isLeased, isSafeToSend, type Changes } from './effect-machine.js';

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
  if (effect.heldSince !== null) return false;
  return effect.tries > 0 || effect.failingSince !== null || effect.dueAt === null;
}

/** Keeps the worker from sending it, until `onRestart`. A try that is under way is not stopped. */
export function onHold(effect: IdempotencyEffect, now: number): Changes {
  if (isLeased(effect, now)) return { heldSince: now };
  const lookupDueAt = effect.state === 'unknown' ? now : null;
  return { heldSince: now, token: null, dueAt: null, blockedSince: null, lookupDueAt };
}

/** Makes it due with a fresh count of tries. The worker checks again that it is safe to send. */
export function onRestart(effect: IdempotencyEffect, now: number): Changes {
  if (awaitsSettledCall(effect)) return { token: null, settledCallTries: 0, settledCallDueAt: now };
  // A worker that died has left only the count to show that the effect went to its authority.
  const failingSince = effect.failingSince ?? (effect.tries > 0 ? effect.lastSentAt : null);
  return { token: null, tries: 0, dueAt: now, failingSince, heldSince: null, lookupDueAt: null };
}
