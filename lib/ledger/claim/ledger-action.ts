import type { Comparison } from '../../keys/keyring.js';
import type { LedgerTerms } from '../../operation/operation.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { resendableUntil } from '../provider-window.js';

/** What is known when a key on a ledger route has no record to replay. Times are the database's. */
export interface Facts {
  readonly now: number;
  readonly locked: boolean;
  readonly window: number;
  /** The key's entry, and how this delivery's parameters compare with its commitment. */
  readonly entry?: Pick<IdempotencyEntry, 'local' | 'state' | 'hold' | 'acceptedAt'> & {
    parameters: Comparison;
  };
  /** The key has an expired record but no entry: it ran before the ledger was turned on. */
  readonly expiredRecord?: Comparison;
  /** The entries under other keys that have, or may have, acted on this business id. */
  readonly rivals: readonly Pick<IdempotencyEntry, 'local'>[];
  readonly intent?: 'valid' | 'invalid';
  readonly firstSent?: number;
  readonly recognizedSince: number;
  /** The end of the latest gap. */
  readonly gapEnd?: number;
  readonly holdsUndated: boolean;
}

export type HoldCause = 'late' | 'unrecognized' | 'gap' | 'provider-window';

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
  | { hold: HoldCause };

/** The ledger's whole decision. The first line that matches decides. */
export function chooseLedgerAction(facts: Facts, ledger: LedgerTerms): LedgerAction {
  const ruling = facts.entry
    ? ruleOnKnown(facts, facts.entry, ledger)
    : ruleOnUnknown(facts, ledger);
  // Whatever makes the key's entry, or acts under it, must be alone in doing so.
  const needsLock = ruling === 'run' || (!facts.entry && typeof ruling === 'object');
  return needsLock && !facts.locked ? 'in-progress' : ruling;
}

function ruleOnKnown(
  { now, locked }: Facts,
  entry: NonNullable<Facts['entry']>,
  { afterWindow, external }: LedgerTerms,
): LedgerAction {
  const inDoubt = entry.local === 'unfinished' && entry.state !== 'failed' && entry.hold === null;
  if (inDoubt && !locked) return 'in-progress';
  if (entry.parameters === 'different') return 'reused';

  const same = entry.parameters === 'same';
  const reconcilable = same && (entry.state === 'completed' || entry.state === 'failed');
  if (entry.hold === 'open') return 'held';
  if (entry.hold !== null)
    return entry.hold === 'happened' && reconcilable ? 'reconcile' : 'expired';

  if (inDoubt) {
    const providerRemembers = now < resendableUntil(entry.acceptedAt, external?.window ?? 0);
    return same && providerRemembers ? 'resume' : { hold: 'provider-window' };
  }
  if (afterWindow === 'reject') return 'expired';
  return afterWindow === 'reconcile' && reconcilable ? 'reconcile' : { hold: 'late' };
}

function ruleOnUnknown(facts: Facts, { afterWindow }: LedgerTerms): LedgerAction {
  const { rivals } = facts;
  const unrecognized: LedgerAction =
    afterWindow === 'reject' ? 'expired' : { hold: 'unrecognized' };
  if (facts.expiredRecord === 'different') return 'reused';
  if (facts.expiredRecord) return rivals.length > 0 ? 'exists' : unrecognized;

  // An intent that is still unspent is proof enough: a gap voids those that it may have spent.
  if (facts.intent === 'valid') return 'run';
  // This very key may have spent it, and a plain refusal would then pass for "it never ran".
  if (facts.intent) return ruleOnAbsence(facts, unrecognized) ?? 'intent-invalid';
  if (rivals.some(({ local }) => local === 'unfinished') && !facts.locked) return 'in-progress';
  if (rivals.length > 0) return 'exists';
  return ruleOnAbsence(facts, unrecognized) ?? 'run';
}

/** `undefined` where the lack of an entry shows that the key never ran. */
function ruleOnAbsence(facts: Facts, unrecognized: LedgerAction): LedgerAction | undefined {
  const { now, firstSent, gapEnd } = facts;
  if (firstSent === undefined) return facts.holdsUndated ? { hold: 'gap' } : undefined;
  if (gapEnd !== undefined && firstSent < gapEnd) return { hold: 'gap' };
  const isTooOld = firstSent < now - facts.window && firstSent < facts.recognizedSince;
  return isTooOld ? unrecognized : undefined;
}
