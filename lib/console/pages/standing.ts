import { isRefused, stateOf } from '../../ledger/status/derived-columns.js';
import type { EntryDetails, Story } from '../stories.js';
import { badge, html, type Html, type Tone } from './html.js';
import { isPayment, settlerOf } from './words.js';

/** How a try can stand. A story stands as the first of these that one of its tries does. */
export const STANDINGS = {
  paid_twice: ['May have paid twice', 'bad'],
  contradicted: ['Not as decided', 'bad'],
  running: ['In progress', 'plain'],
  held: ['Held for review', 'doubt'],
  unknown: ['We do not know yet', 'doubt'],
  waiting: ['Waiting to be sent', 'plain'],
  'follow-up': ['App not updated yet', 'doubt'],
  partial: ['Partly done', 'doubt'],
  done: ['Done', 'good'],
  allowed: ['May run again', 'plain'],
  declined: ['Declined', 'bad'],
  failed: ['Did not happen', 'bad'],
  closed: ['Review closed', 'plain'],
} as const satisfies Record<string, [label: string, Tone]>;

export type Standing = keyof typeof STANDINGS;

export function standingOf(details: EntryDetails): Standing {
  const { entry, effects, isRunning } = details;
  const has = (state: string): boolean => effects.some((effect) => effect.state === state);
  if (entry.alert) return entry.alert;
  if (isRunning) return 'running';
  if (entry.hold === 'open') return 'held';
  if (entry.hold === 'never_ran') return 'allowed';
  if (has('unknown')) return 'unknown';
  if (has('pending')) return 'waiting';
  if (effects.some(({ settledCallTries }) => settledCallTries)) return 'follow-up';
  if (entry.local === 'unknown') return 'closed';
  if (isRefused(effects))
    return effects.some((effect) => settlerOf(effect, details)) ? 'failed' : 'declined';
  const state = stateOf(entry.local, effects);
  return state === 'completed' ? 'done' : state === 'failed' ? 'failed' : 'partial';
}

/** The try that decides how its story stands. Of two that stand alike, the later. */
export function leadOf<Try extends EntryDetails>(tries: readonly Try[]): Try {
  const rank = (it: Try): number => Object.keys(STANDINGS).indexOf(standingOf(it));
  return tries.reduce((lead, next) => (rank(next) <= rank(lead) ? next : lead));
}

/** How many of the tries have been charged. */
export function timesPaid(tries: readonly EntryDetails[]): number {
  return tries.filter(({ effects }) =>
    effects.some((effect) => isPayment(effect) && effect.state === 'confirmed'),
  ).length;
}

/** "Paid" stays in view beside whatever else is open, such as the shipment. */
export function badgesOf({ tries }: Pick<Story, 'tries'>): Html {
  const standing = standingOf(leadOf(tries));
  const [label, tone] = STANDINGS[standing];
  const paid = timesPaid(tries);
  if (paid === 0) return badge(label, tone);
  const payments = paid === 1 ? badge('Paid', 'good') : badge(`Paid ${paid} times`, 'bad');
  const isSaid = standing === 'done' || (standing === 'paid_twice' && paid > 1);
  return html`${payments} ${!isSaid && badge(label, tone)}`;
}
