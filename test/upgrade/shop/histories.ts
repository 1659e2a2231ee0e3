import { CENTURY } from './sales.js';
import type { Payment } from './payments.js';

/** The payments that enqueue an effect, by what had become of it when the app stopped. */
export const EFFECTS = {
  confirmed: { order: 'confirmed', effect: 'charge' },
  declined: { order: 'declined', effect: 'charge', fate: 'declined' },
  lost: { order: 'lost', effect: 'charge', fate: 'lost' },
  unsent: { order: 'unsent', effect: 'charge', fate: 'unsent' },
  pending: { order: 'pending', effect: 'charge' },
  waiting: { order: 'waiting', effect: 'payout', fate: 'lost' },
  settled: { order: 'settled', effect: 'payout', fate: 'lost' },
  // From format 2 on.
  untold: { order: 'untold', effect: 'charge', fate: 'untold' },
  followed: { order: 'followed', effect: 'charge', ship: true },
  delayed: { order: 'delayed', effect: 'charge', delay: CENTURY },
  mistaken: { order: 'mistaken', effect: 'payout', fate: 'lost' },
} satisfies Record<string, Payment>;

export const GAP = { from: new Date('2020-01-01'), to: new Date('2020-02-01') };
export const SENT_IN_GAP = { 'idempotency-first-sent': new Date('2020-01-15').toUTCString() };

/** The keys of the ledger, each with the state that it was left in. */
export function ledgerKeysOf(format: number): [operation: string, key: string, state: string][] {
  return [
    ['payments', 'paid', 'completed'],
    ['payments', 'never-sent', 'not_found'],
    ['payments', 'confirmed', 'completed'],
    ['payments', 'declined', 'partial'],
    ['payments', 'lost', 'unknown'],
    ['payments', 'unsent', 'partial'],
    ['payments', 'pending', 'partial'],
    ['payments', 'waiting', 'unknown'],
    ['payments', 'settled', 'completed'],
    ['payments', 'authorized', 'completed'],
    ['payments', 'under-intent', 'completed'],
    ['reviewed', 'held', 'held'],
    ['reviewed', 'happened', 'completed'],
    ['reviewed', 'dismissed', 'completed'],
    ['reviewed', 'in-gap', 'held'],
    ['rentals', 'rented', 'completed'],
    ['rentals', 'released', 'completed'],
    ['calls', 'call-paid', 'completed'],
    ['calls', 'call-declined', 'failed'],
    ['calls', 'call-lost', 'unknown'],
    ['calls', 'calls-lost', 'unknown'],
    ...(format >= 2 ? ADDED_IN_FORMAT_2 : []),
  ];
}

const ADDED_IN_FORMAT_2: [string, string, string][] = [
  ['payments', 'untold', 'partial'],
  ['payments', 'followed', 'partial'],
  ['payments', 'delayed', 'partial'],
  ['payments', 'mistaken', 'partial'],
  ['cards', 'card-declined', 'partial'],
  ['reviewed', 'never-ran', 'not_found'],
  ['calls', 'corrected', 'partial'],
];
