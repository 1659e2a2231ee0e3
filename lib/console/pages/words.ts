import type { DisplayStatus } from '../../ledger/entities/entry.entity.js';
import type { EffectHistory, OperationHistory } from '../../ledger/history/operation-history.js';
import { badge, html, type Html, type Tone } from './html.js';
import type { Site } from './layout.js';

// The pages use one term for each thing: "try" for a request, "receipt" for a provider's reference,
// "one-time code" for an intent, and "went through" for a confirmed effect.

export const STATUSES: Record<DisplayStatus, [label: string, Tone]> = {
  paid_twice: ['May have paid twice', 'bad'],
  contradicted: ['Outcome differs from our note', 'bad'],
  running: ['In progress', 'plain'],
  held: ['On hold', 'doubt'],
  unknown: ['We do not know yet', 'doubt'],
  waiting: ['Waiting to be sent', 'plain'],
  not_saved: ['Our app could not finish', 'doubt'],
  finishing: ['Finishing', 'plain'],
  partial: ['Partly done', 'doubt'],
  done: ['Done', 'good'],
  may_run: ['May be sent again', 'plain'],
  declined: ['Did not go through', 'bad'],
  closed: ['Closed', 'plain'],
  refused: ['Refused by our app', 'plain'],
};

/** "Paid" stays in view beside whatever else is open, such as the shipment. */
export function badgesOf({
  status,
  timesPaid,
}: Pick<OperationHistory, 'status' | 'timesPaid'>): Html {
  const [label, tone] = STATUSES[status];
  if (timesPaid === 0) return badge(label, tone);
  const isSecond = status === 'paid_twice' && timesPaid > 1;
  const paid = badge(
    timesPaid === 1 ? 'Paid' : `Paid ${timesPaid} times`,
    isSecond ? 'bad' : 'good',
  );
  const isSaid = status === 'done' || status === 'finishing' || isSecond;
  return html`${paid} ${!isSaid && badge(label, tone)}`;
}

export function titleOf(
  site: Site,
  { title, status, businessId, operation }: OperationHistory,
): string {
  if (title) return title;
  if (businessId !== undefined) return `${site.idLabelOf(operation)} ${businessId}`;
  return status === 'refused' ? 'A request that our app refused' : 'A request without a number';
}

export function customerOf({ account }: OperationHistory): string {
  return account || 'A guest';
}

export function providerOf({ isPayment, authority }: EffectHistory): string {
  return isPayment ? 'the payment provider' : `the provider “${authority}”`;
}

/** As a heading. Only its handler knows what an effect does, so nothing is guessed from its name. */
export function labelOf({ label, call, name, authority, isPayment }: EffectHistory): string {
  if (label) return label;
  if (call && name === authority) return `Call to “${name}”`;
  return isPayment ? 'Charge' : capitalize(name);
}

/** Within a sentence. */
export function nameOf(effect: EffectHistory): string {
  const { label, call, name, authority, isPayment } = effect;
  if (call && name === authority) return `the call to “${name}”`;
  return isPayment && !label ? 'the charge' : `“${labelOf(effect)}”`;
}

/** It stands for whatever calls an attempt made before it died. */
export function isAnyCall({ call }: EffectHistory): boolean {
  return call !== undefined && call.downstreamKey === undefined;
}

export function sentenceFor(effect: EffectHistory): string {
  const [name, provider] = [nameOf(effect), providerOf(effect)];
  const { decidedBy, reason, waitsFor } = effect;
  switch (effect.state) {
    case 'pending':
      if (waitsFor === 'release') return capitalize(`${name} is held back, and has not been sent.`);
      if (waitsFor === 'earlier_effect')
        return capitalize(`${name} is waiting for an earlier one, which must go out first.`);
      return capitalize(`${name} is waiting to be sent to ${provider}.`);
    case 'unknown':
      return isAnyCall(effect)
        ? `We do not know yet what was sent to ${provider}. Any of it may have gone through.`
        : `We do not know yet whether ${name} went through at ${provider}.`;
    case 'confirmed':
      return decidedBy
        ? `${decidedBy} recorded that ${name} went through.`
        : capitalize(`${name} went through.`);
    case 'failed': {
      const why = reason ? `: “${reason}”` : '.';
      return decidedBy
        ? `${decidedBy} recorded that ${name} did not go through${why}`
        : capitalize(`${provider} declined ${name}${why}`);
    }
  }
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
