import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { isRefused, mayHaveActed } from '../status/derived-columns.js';
import { replacedPayments } from './backups.js';
import type { EntryHistory } from './entry-history.js';

/** What each action says of a payment. */
export const EXPLANATIONS = { mark_meant: 'meant', mark_refunded: 'refunded' } as const;

type Explanation = (typeof EXPLANATIONS)[keyof typeof EXPLANATIONS];

/**
 * One time that the customer has paid, or may have. All the charges of a request are parts of one
 * payment, except that a charge which went through beside its backup is another.
 */
export interface Payment {
  readonly request: EntryHistory;
  /** The subject of a decision on it: the key of that charge, or null for the request's own payment. */
  readonly subject: string | null;
  readonly isPaid: boolean;
  /** What a person has said of it, since it last changed. */
  readonly explanation?: Explanation;
}

/** The request's own payment comes first, whether or not anything was paid. */
export function paymentsOf(request: EntryHistory): Payment[] {
  const extra = replacedPayments(request).filter(({ backups }) => !isRefused(backups));
  const charges = request.effects.filter(({ payment }) => payment);
  const replaced = new Set(extra.map(({ effect }) => effect));
  const parts = charges.filter((charge) => !replaced.has(charge));
  return [
    {
      request,
      subject: null,
      isPaid: charges.some(isConfirmed),
      explanation: explanationOf(request, null, parts),
    },
    ...extra.map(({ effect, backups }) => ({
      request,
      subject: effect.id,
      isPaid: backups.some(isConfirmed),
      explanation: explanationOf(request, effect.id, [effect]),
    })),
  ];
}

/**
 * The payments of an operation that nobody has explained. More than one means that it is paid
 * twice. Once a correction has shown that a request or a backup was let through by mistake,
 * whatever may have acted counts too, since not every charge is a declared payment.
 */
export function unexplainedPayments(all: readonly EntryHistory[]): Payment[] {
  const wasMistaken = all.some(({ decisions }) =>
    decisions.some(({ kind }) => kind === 'paid_twice'),
  );
  const mayHavePaid = (it: EntryHistory): boolean => {
    const charges = it.effects.filter(({ payment }) => payment);
    return charges.length > 0 ? !isRefused(charges) : mayHaveActed(it);
  };
  const counts = ({ request, subject, isPaid }: Payment): boolean =>
    isPaid || subject !== null || (wasMistaken && mayHavePaid(request));
  return all.flatMap(paymentsOf).filter((it) => counts(it) && !it.explanation);
}

/** The payment of `own` that a person would explain: a second one, or else one explained otherwise. */
export function paymentToExplain(
  own: EntryHistory,
  all: readonly EntryHistory[],
  wanted: Explanation,
): Payment | undefined {
  const unexplained = unexplainedPayments(all);
  return (
    unexplained.findLast(({ request }) => request === own && unexplained.length > 1) ??
    paymentsOf(own).findLast(({ explanation }) => explanation && explanation !== wanted)
  );
}

function explanationOf(
  { decisions }: EntryHistory,
  subject: Payment['subject'],
  charges: readonly IdempotencyEffect[],
): Explanation | undefined {
  const paidAt = Math.max(0, ...charges.map(({ settledAt }) => settledAt ?? 0));
  const wasListed = decisions.some(({ kind }) => kind === 'paid_twice');
  const last = decisions.findLast(
    ({ kind, decidedAt, ...decision }) =>
      decision.subject === subject &&
      decidedAt >= paidAt &&
      (kind === 'payment_meant' ||
        kind === 'payment_refunded' ||
        // This is how format 2 stored that a second payment had been dealt with.
        (kind === 'acknowledged' && subject === null && wasListed)),
  );
  return last && (last.kind === 'payment_refunded' ? 'refunded' : 'meant');
}

function isConfirmed({ state }: IdempotencyEffect): boolean {
  return state === 'confirmed';
}
