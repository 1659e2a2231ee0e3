import { Injectable } from '@nestjs/common';
import { tagOf } from '../../protocol/identity.js';
import { referenceColumns } from '../identities.js';
import { LedgerError } from '../ledger.error.js';
import { isInline } from '../status/derived-columns.js';
import type { Command } from './command.js';
import type { LockedContext } from './decision-context.js';
import { EffectDecisions } from './effect-decisions.js';
import { ANSWERS } from './messages.js';
import { References } from './references.js';
import { openCalls } from './rules.js';

/** Closes and reopens the review of a held, partial or unknown entry. */
@Injectable()
export class ReviewDecisions {
  constructor(
    private readonly effects: EffectDecisions,
    private readonly references: References,
  ) {}

  /** A person's word fills in only what the ledger could not know, and no provider can be asked. */
  async happened(context: LockedContext, command: Command): Promise<void> {
    const { editable, effects } = context.own;
    const { reference } = command;
    const calls = openCalls(effects);
    const fillsIn = context.own.entry.local === 'unknown';
    if (reference !== undefined) {
      if (fillsIn) await this.references.assertFreeForEntry(context, reference);
      if (calls[0]) await this.references.assertFreeForEffect(context, calls[0], reference);
    }
    await this.askProviders(context, command);

    if (fillsIn) {
      editable.change({
        local: 'committed',
        responseStatus: null,
        isIndexed: null,
        ...referenceColumns(reference ?? null),
      });
    }
    for (const call of calls) {
      const own = calls.length === 1 ? reference : undefined;
      editable.settleEffect(call, 'confirmed', own, { isCorrectable: true });
      editable.markUnverified(call);
    }
    close(context, 'happened', command);
  }

  dismiss(context: LockedContext, command: Command): void {
    close(context, 'dismissed', command);
  }

  neverRan(context: LockedContext, command: Command): void {
    const { editable, now } = context.own;
    editable.change({ local: 'unfinished', acceptedAt: now, isIndexed: null });
    close(context, 'never_ran', command);
  }

  /** Calls that the review confirmed are corrected one by one. */
  reopen({ own: { editable, entry, decisions } }: LockedContext, command: Command): void {
    const wasHeld = decisions.some(({ kind }) => kind === 'held');
    // Only a review commits an entry that has no response.
    if (entry.hold === 'happened' && entry.local === 'committed' && entry.responseStatus === null)
      editable.change({ local: 'unknown', ...referenceColumns(null) });
    // It had given its business id up.
    if (entry.hold === 'never_ran') editable.change({ local: 'unknown', permit: tagOf(entry.id) });
    editable.change({ hold: wasHeld ? 'open' : null });
    editable.addDecision('reopened', command);
  }

  /** Rejects unless each unknown effect turns out to have happened. */
  private async askProviders(context: LockedContext, command: Command): Promise<void> {
    const unknown = context.own.effects.filter((it) => it.state === 'unknown' && !isInline(it));
    const answers: string[] = [];
    for (const effect of unknown) {
      const answer =
        context.lookups.has(effect.id) && (await this.effects.check(context, effect, command));
      if (effect.state === 'confirmed') continue;
      answers.push(answer ? ANSWERS[answer.state] : 'The provider cannot be asked from here.');
    }
    if (answers.length === 0) return;
    const isInDoubt = unknown.some(({ state }) => state === 'unknown');
    const advice = isInDoubt
      ? ' Ask the provider first, or record what you find in its own records.'
      : '';
    throw new LedgerError(
      isInDoubt ? 'unanswered' : 'conflict',
      `It was not closed. ${answers[0]}${advice}`,
    );
  }
}

/** Restarts the retention: once the entry is swept, the same request could be held again. */
function close(
  { own: { editable, entry, now } }: LockedContext,
  hold: 'happened' | 'dismissed' | 'never_ran',
  command: Command,
): void {
  editable.change({ hold });
  editable.keepUntil(now + entry.retention);
  editable.addDecision(hold, command);
}
