import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { effectKeyOf, followUpOriginOf } from '../identities.js';
import type { EntryHistory } from './entry-history.js';

export interface ReplacedPayment {
  readonly effect: IdempotencyEffect;
  /** The payments that `settled` enqueued because it had failed, directly or through other effects. */
  readonly backups: IdempotencyEffect[];
}

/** An entry's payments that went through after they had failed and been given a backup. */
export function replacedPayments({ effects, decisions }: EntryHistory): ReplacedPayment[] {
  // Only a decision changes an outcome.
  const decided = new Set(decisions.map(({ subject }) => subject));
  const paid = effects.filter((it) => it.payment && it.state === 'confirmed' && decided.has(it.id));
  if (paid.length === 0) return [];

  const followUpsOf = followUpsAmong(effects);
  return paid.flatMap((effect) => {
    const found = followUpsOf(effect, 'failed');
    for (const next of found)
      found.push(...followUpsOf(next, 'failed'), ...followUpsOf(next, 'confirmed'));
    const backups = found.filter(({ payment }) => payment);
    return backups.length > 0 ? { effect, backups } : [];
  });
}

/** The key of what `settled` enqueues derives from the settled effect's key and outcome. */
function followUpsAmong(
  effects: readonly IdempotencyEffect[],
): (effect: IdempotencyEffect, outcome: 'confirmed' | 'failed') => IdempotencyEffect[] {
  const byKey = new Map(effects.map((effect) => [effect.id, effect]));
  const names = new Set(effects.map(({ name }) => name));
  return ({ id }, outcome) => {
    const origin = followUpOriginOf(id, outcome);
    const found: IdempotencyEffect[] = [];
    for (const name of names) {
      for (let position = 0, next; (next = byKey.get(effectKeyOf(origin, name, position++)));)
        found.push(next);
    }
    return found;
  };
}
