import { idOf } from '../../protocol/identity.js';
import type { IdempotencyDecision } from '../entities/decision.entity.js';
import type { EntryHistory } from '../history/entry-history.js';
import { LedgerError } from '../ledger.error.js';
import { isOpen, isSettled } from '../status/derived-columns.js';
import { kindOf, type Command } from './command.js';
import { othersOf, type DecisionContext } from './decision-context.js';
import { outdatedMessage, whatStands } from './messages.js';

/** Later than this, the same form is no double click, and its first answer may no longer be true. */
const REPEAT_WITHIN = 30_000;

/** An entry as a person saw it: its version, how it and the others stood, and when. */
export function revisionOf(context: DecisionContext): string {
  const { entry, now } = context.own;
  const others = othersOf(context).map((it) => `${it.entry.version} ${statesOf(it)}`);
  return [entry.version, hashOf(statesOf(context.own)), hashOf(...others), now].join('.');
}

/**
 * What a command gets whose revision is out of date: the decision that this very command has just
 * made, as in a double click, or else a refusal. `undefined` if it is up to date.
 */
export function checkRevision(
  command: Command,
  context: DecisionContext,
): IdempotencyDecision | LedgerError | undefined {
  const { own } = context;
  const effect = own.effects.find(({ id }) => id === command.effect);
  // Asking is right whatever a colleague has done meanwhile.
  if (command.revision === undefined || (command.action === 'check' && effect?.state === 'unknown'))
    return undefined;

  const [version, states, others, shownAt] = command.revision.split('.');
  const current = revisionOf(context).split('.');
  // What these do to the customer depends on the other entries too.
  const heedsOthers = ['authorize', 'retry', 'mark_meant', 'mark_refunded'].includes(
    command.action,
  );
  if (version === current[0] && states === current[1] && (!heedsOthers || others === current[2]))
    return undefined;

  const since = own.decisions.filter(({ position }) => position >= Number(version));
  const onOthers = othersOf(context)
    .flatMap(({ decisions }) => decisions)
    .filter(({ decidedAt }) => decidedAt >= Number(shownAt));
  const stands = effect && isSettled(effect) ? whatStands(effect, own.decisions) : '';
  return (
    repeatedDecision(command, own, since) ??
    new LedgerError('outdated', outdatedMessage([...since, ...onOthers], stands))
  );
}

function repeatedDecision(
  command: Command,
  own: EntryHistory,
  since: IdempotencyDecision[],
): IdempotencyDecision | undefined {
  const { by, reason, reference } = command;
  const effect = own.effects.find(({ id }) => id === command.effect);
  const last = since.findLast(({ author }) => author !== null);
  const references = (effect ? [effect] : [own.entry, ...own.effects]).map((it) => it.reference);
  const subject = command.effect ?? command.intentId;
  const isSame =
    last?.kind === kindOf(command) &&
    command.action !== 'authorize' &&
    since.every(({ author }) => (author ?? by) === by) &&
    (reason === undefined || last.reason === reason) &&
    (subject === undefined || last.subject === subject) &&
    (reference === undefined || references.includes(reference));
  if (!isSame || own.now - last.decidedAt > REPEAT_WITHIN) return undefined;
  if (since.at(-1)?.decidedAt !== last.decidedAt) return undefined;
  if (!effect) return last;

  // A worker gets an answer, and a retry fails, without any decision.
  const hasStopped = isOpen(effect) && (effect.dueAt ?? effect.settledCallDueAt) === null;
  const isOvertaken =
    last.kind === 'effect_retried' ? hasStopped : (effect.settledAt ?? 0) > last.decidedAt;
  return isOvertaken ? undefined : last;
}

function statesOf({ entry, effects }: EntryHistory): string {
  return [entry.id, entry.local, ...effects.map(({ state }) => state)].join();
}

function hashOf(...parts: string[]): string {
  return idOf(...parts).slice(0, 12);
}
