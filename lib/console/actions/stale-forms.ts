import type { IdempotencyDecision } from '../../ledger/entities/decision.entity.js';
import { isOpenIntent } from '../../ledger/review/intents.js';
import { isOpen } from '../../ledger/status/derived-columns.js';
import { idOf } from '../../protocol/identity.js';
import type { Case } from './cases.js';
import { subjectOf, type Command, type Seen } from './command.js';
import type { Facts, Try } from './rules.js';

/** Later than this, the same form is no double click, and its first answer may no longer be true. */
const REPEAT_WITHIN = 30_000;

/** What a form carries, so that it is refused once its page is out of date. */
export function seenOf(facts: Omit<Facts, 'handlers'>): Seen {
  const { entry, intents, others, now } = facts;
  const rest = [
    ...others.map((other) => `${other.entry.id} ${other.entry.version} ${statesOf(other)}`),
    // Without a business id, a spent intent is the only sign of another try.
    ...intents.flatMap(({ entryId, spentBy }) => (entryId === entry.id && spentBy) || []),
  ];
  return {
    version: entry.version,
    states: statesOf(facts),
    others: rest.length > 0 ? idOf(...rest.sort()) : '',
    shownAt: now,
  };
}

export function isStale(it: Case, { action, seen }: Command): boolean {
  // Asking is right whatever a colleague has done meanwhile.
  if (!seen || (action === 'check' && it.effect?.state === 'unknown')) return false;
  const current = seenOf(it);
  // Whether these make the customer pay twice depends on the other tries too.
  const heedsOthers = action === 'authorize' || action === 'retry';
  return (
    seen.version !== current.version ||
    seen.states !== current.states ||
    (heedsOthers && seen.others !== current.others)
  );
}

/** The decision that this very form has just made, if nothing has overtaken it. */
export function repeatedBy(
  it: Case,
  command: Command,
  since: IdempotencyDecision[],
): IdempotencyDecision | undefined {
  const { entry, effect, effects, now } = it;
  const { kind, by, reason, reference } = command;
  const own = since.findLast(({ author }) => author !== null);
  const references = (effect ? [effect] : [entry, ...effects]).map((each) => each.reference);
  const isSame =
    own?.kind === kind &&
    since.every(({ author }) => (author ?? by) === by) &&
    (reason === '' || own.reason === reason) &&
    (own.subject ?? undefined) === subjectOf(command) &&
    (reference === undefined || references.includes(reference));
  if (!isSame || now - own.decidedAt > REPEAT_WITHIN) return undefined;
  return since.at(-1)?.decidedAt === own.decidedAt && !hasRunOut(it, own) ? own : undefined;
}

/** An intent is spent, a retry fails and a worker gets an answer, all without a decision. */
function hasRunOut(
  { effect, intents, now }: Case,
  { kind, subject, decidedAt }: IdempotencyDecision,
): boolean {
  if (kind === 'authorized')
    return !intents.some((intent) => intent.id === subject && isOpenIntent(intent, now));
  if (!effect) return false;
  if (kind === 'effect_checked') return (effect.settledAt ?? 0) > decidedAt;
  return (
    kind === 'effect_retried' &&
    isOpen(effect) &&
    (effect.dueAt ?? effect.settledCallDueAt) === null
  );
}

function statesOf({ entry, effects }: Try): string {
  return [entry.local, ...effects.map(({ state }) => state)].join();
}
