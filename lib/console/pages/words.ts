import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { isInline } from '../../ledger/status/derived-columns.js';
import type { EntryDetails, ShownEffect } from '../stories.js';

type Named = Pick<IdempotencyEffect, 'name' | 'authority'>;

/** The ledger does not know what an effect does, so only its name can make a page say "paid". */
export function isPayment({ name }: Pick<Named, 'name'>): boolean {
  return /^(charge|payment|pay)([-_. ]?card)?$/i.test(name);
}

export function providerOf(effect: Named): string {
  const takesPayments = isPayment(effect) || /^payments?$/i.test(effect.authority);
  return takesPayments ? 'the payment provider' : `the provider “${effect.authority}”`;
}

export function nameOf(effect: IdempotencyEffect): string {
  if (isInline(effect) && effect.name === effect.authority) return `the call to “${effect.name}”`;
  return isPayment(effect) ? 'the charge' : `the step “${effect.name}”`;
}

/** It stands for whatever calls an attempt made before it died. */
export function isAnyCall(effect: IdempotencyEffect): boolean {
  return isInline(effect) && effect.downstreamKey === null;
}

/** The person on whose word it is settled, if it is not the provider's. */
export function settlerOf(
  effect: IdempotencyEffect,
  { decisions }: EntryDetails,
): string | undefined {
  const decision = decisions.findLast(
    ({ subject, kind }) =>
      subject === effect.id && (kind === `effect_${effect.state}` || kind === 'effect_corrected'),
  );
  return (decision?.kind !== 'effect_corrected' && decision?.author) || undefined;
}

export function sentenceFor(effect: ShownEffect, details: EntryDetails): string {
  const [name, provider] = [nameOf(effect), providerOf(effect)];
  const settler = settlerOf(effect, details);
  switch (effect.state) {
    case 'pending':
      return capitalize(`${name} is waiting to be sent to ${provider}.`);
    case 'unknown':
      return isAnyCall(effect)
        ? `We do not know yet what was sent to ${provider}. Any of it may have gone through.`
        : `We do not know yet whether ${name} went through at ${provider}.`;
    case 'confirmed':
      return capitalize(`${name} went through${settler ? `, as ${settler} recorded` : ''}.`);
    case 'failed': {
      const why = effect.why ? `: “${effect.why}”` : '.';
      return settler
        ? `${settler} recorded that ${name} did not happen${why}`
        : capitalize(`${provider} declined ${name}${why}`);
    }
  }
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
