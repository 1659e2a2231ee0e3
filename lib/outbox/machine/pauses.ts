import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import type { Handler } from '../worker/handler.registry.js';

const MAX_RECHECK_PAUSE = 24 * 60 * 60 * 1000;

export function backoff(tries: number, { initial, max }: Handler['backoff']): number {
  return withJitter(Math.min(max, initial * 2 ** (tries - 1)));
}

/** Between half of `pause` and all of it. */
export function withJitter(pause: number): number {
  return Math.ceil(pause * (0.5 + Math.random() / 2));
}

/** The pause doubles up to `backoff.max`. Later it is a tenth of the time waited, up to a day. */
export function nextRecheck(effect: IdempotencyEffect, { backoff }: Handler, now: number): number {
  const waited = now - (effect.unverifiedSince ?? effect.lastSentAt ?? now);
  const longest = Math.min(Math.max(backoff.max, waited / 10), MAX_RECHECK_PAUSE);
  return now + withJitter(Math.min(Math.max(waited, backoff.initial), longest));
}
