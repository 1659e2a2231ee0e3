import type { Comparison } from '../../core/keys/keyring.js';
import type { LedgerTerms } from '../../core/operation/operation.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { mayBeRunning } from '../status/may-be-running.js';
import { resendableUntil } from '../provider-window.js';

/** What is known when a key on a ledger route has no record to replay. Times are the database's. */
export interface LedgerFacts {
  readonly now: number;
  readonly hasLease: boolean;
  readonly window: number;
  /** The key's entry, and how this delivery's parameters compare with its commitment. */
  readonly entry?: Pick<IdempotencyEntry, 'local' | 'state' | 'hold' | 'acceptedAt'> & {
    parameters: Comparison;
    /** One of its calls went to another authority than the operation now names. */
    calledElsewhere?: boolean;
  };
  /** The key has an expired record but no entry: it ran before the ledger was turned on. */
  readonly expiredRecord?: Comparison;
  /** The entries under other keys that have, or may have, acted on this business id. */
  readonly rivals: readonly Pick<IdempotencyEntry, 'local' | 'hold'>[];
  readonly intent?: 'valid' | 'invalid';
  readonly firstSent?: number;
  readonly recognizedSince: number;
  /** The end of the latest gap. */
  readonly gapEnd?: number;
  /** When the latest gap was declared. */
  readonly gapDeclaredAt?: number;
  readonly holdsUndated: boolean;
}

export type HoldCause =
  'late' | 'unrecognized' | 'gap' | 'provider-window' | 'authority' | 'interrupted';

export type LedgerAction =
  | 'run'
  /** Run an unfinished operation again, under the same downstream keys. */
  | 'resume'
  | 'reconcile'
  | 'in-progress'
  | 'reused'
  | 'expired'
  | 'exists'
  | 'intent-invalid'
  | 'held'
  | 'interrupted'
  | { hold: HoldCause };

/** Decides what a delivery gets when its key has no record to replay. The first match wins. */
export function chooseLedgerAction(facts: LedgerFacts, ledger: LedgerTerms): LedgerAction {
  const action = facts.entry
    ? chooseWithEntry(facts, facts.entry, ledger)
    : chooseWithoutEntry(facts, ledger);
  // Creating the key's entry or running its handler needs the lease, so that only one delivery does.
  const needsLease = action === 'run' || (!facts.entry && typeof action === 'object');
  return needsLease && !facts.hasLease ? 'in-progress' : action;
}

function chooseWithEntry(
  facts: LedgerFacts,
  entry: NonNullable<LedgerFacts['entry']>,
  ledger: LedgerTerms,
): LedgerAction {
  const { now, hasLease } = facts;
  const { afterWindow, external } = ledger;
  const inDoubt = entry.local === 'unfinished' && entry.state !== 'failed' && entry.hold === null;
  const isSpent = entry.local === 'unknown' && entry.hold === null;
  if ((inDoubt || isSpent) && !hasLease) return 'in-progress';
  if (entry.parameters === 'different') return 'reused';

  const same = entry.parameters === 'same';
  const reconcilable = same && (entry.state === 'completed' || entry.state === 'failed');
  if (entry.hold === 'open') return 'held';
  if (entry.hold === 'never_ran' && same && !facts.expiredRecord) {
    if (mayHaveRunSinceReview(entry, facts)) return { hold: 'gap' };
    return chooseWithoutEntry({ ...facts, firstSent: undefined, holdsUndated: false }, ledger);
  }
  if (entry.hold !== null)
    return entry.hold === 'happened' && reconcilable ? 'reconcile' : 'expired';

  if (isSpent)
    return now < entry.acceptedAt + facts.window ? 'interrupted' : { hold: 'interrupted' };
  if (inDoubt) {
    if (entry.calledElsewhere) return { hold: 'authority' };
    const providerRemembers = now < resendableUntil(entry.acceptedAt, external?.window ?? 0);
    return same && providerRemembers ? 'resume' : { hold: 'provider-window' };
  }
  if (afterWindow === 'reject') return 'expired';
  return afterWindow === 'reconcile' && reconcilable ? 'reconcile' : { hold: 'late' };
}

/** After `never_ran`, which sets `acceptedAt`: a later restore may have lost the run that it allowed. */
export function mayHaveRunSinceReview(
  { acceptedAt }: Pick<IdempotencyEntry, 'acceptedAt'>,
  { gapDeclaredAt = 0 }: Pick<LedgerFacts, 'gapDeclaredAt'>,
): boolean {
  return gapDeclaredAt >= acceptedAt;
}

function chooseWithoutEntry(facts: LedgerFacts, { afterWindow }: LedgerTerms): LedgerAction {
  const { rivals } = facts;
  const unrecognized: LedgerAction =
    afterWindow === 'reject' ? 'expired' : { hold: 'unrecognized' };
  if (facts.expiredRecord === 'different') return 'reused';
  if (facts.expiredRecord) return rivals.length > 0 ? 'exists' : unrecognized;

  // An unspent intent proves that the key never ran: declaring a gap expires any that is in doubt.
  if (facts.intent === 'valid') return 'run';
  // This key may have spent the intent, and "invalid" would wrongly suggest that it never ran.
  if (facts.intent) return chooseIfItMayHaveRun(facts, unrecognized) ?? 'intent-invalid';
  if (rivals.some(mayBeRunning) && !facts.hasLease) return 'in-progress';
  if (rivals.length > 0) return 'exists';
  return chooseIfItMayHaveRun(facts, unrecognized) ?? 'run';
}

/** `undefined` where the lack of an entry shows that the key never ran. */
function chooseIfItMayHaveRun(
  facts: LedgerFacts,
  unrecognized: LedgerAction,
): LedgerAction | undefined {
  const { now, firstSent, gapEnd } = facts;
  if (firstSent === undefined) return facts.holdsUndated ? { hold: 'gap' } : undefined;
  if (gapEnd !== undefined && firstSent < gapEnd) return { hold: 'gap' };
  const isTooOld = firstSent < now - facts.window && firstSent < facts.recognizedSince;
  return isTooOld ? unrecognized : undefined;
}
