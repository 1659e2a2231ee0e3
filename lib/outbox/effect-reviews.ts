import { Injectable } from '@nestjs/common';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { EditableEntry } from '../ledger/storage/editable-entry.js';
import { assertSigned, type AuthorAndReason } from '../ledger/review/signature.js';
import { effectIdsIn } from '../ledger/identities.js';
import { LedgerError } from '../ledger/ledger.error.js';
import { Reviews } from '../ledger/review/reviews.js';
import { isInline, isSettled } from '../ledger/status/derived-columns.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { EffectSender } from './effect-sender.js';
import { Dispatcher } from './dispatcher.js';
import {
  belongsElsewhere,
  canRestart,
  hasStalled,
  isConclusive,
  isLeased,
  onRestart,
  type Finding,
} from './effect-machine.js';
import { EffectRepository } from './effect.repository.js';
import { HandlerRegistry, type Handler } from './handler.registry.js';
import { storableReference } from './reference.js';

/**
 * What a lookup has shown. `early` is a `failed` or `absent` that a try may still overtake,
 * `unknown` is the provider's own answer, and `unreachable` is the lack of one.
 */
export type Verdict = 'confirmed' | 'failed' | 'absent' | 'early' | 'unknown' | 'unreachable';

/** Judges a lookup's finding by the effect as it is now, since a try may have begun meanwhile. */
export type Answer = (effect: IdempotencyEffect, now: number) => Finding & { verdict: Verdict };

/** The changes that a webhook, a person or the app makes to an effect. */
@Injectable()
export class EffectReviews {
  constructor(
    private readonly reviews: Reviews,
    private readonly tables: LedgerTables,
    private readonly effects: EffectRepository,
    private readonly handlers: HandlerRegistry,
    private readonly sender: EffectSender,
    private readonly dispatcher: Dispatcher,
  ) {}

  /** `signature` is absent where the authority itself reported the state. A repeat changes nothing. */
  async settle(
    key: string,
    state: 'confirmed' | 'failed',
    reference: string | undefined,
    signature?: AuthorAndReason,
  ): Promise<void> {
    if (signature) assertSigned(signature);
    const outcome = { state, reference: storableReference(reference), reason: signature?.reason };
    await this.withLockedEffect(key, state, (editable, effect) => {
      const handler = this.handlerOf(effect);
      if (!signature && effect.correctableUntil !== null)
        return this.effects.overrule(editable, effect, outcome.reference, handler);
      if (effect.state === state) return;
      if (isSettled(effect)) {
        throw new LedgerError(
          'conflict',
          `This effect is settled as "${effect.state}", which is final.`,
        );
      }
      if (state === 'failed') assertNotLeased(effect, editable.now);
      this.effects.settle(editable, effect, outcome, handler);
      editable.addDecision(`effect_${state}`, signature, effect.id);
    });
  }

  /** `elsewhere`: this process cannot ask, though the effect's own handler may be able to. */
  lookupFor(effect: IdempotencyEffect): 'here' | 'elsewhere' | 'none' {
    const handler = this.handlerOf(effect);
    if (isInline(effect)) return 'none';
    if (!handler || belongsElsewhere(effect, handler)) return 'elsewhere';
    return handler.provider.lookup ? 'here' : 'none';
  }

  /** Asks the authority, if it can and the outcome is still open to its word. Changes nothing. */
  async ask(id: string): Promise<Answer | undefined> {
    const found = await this.effects.find(id);
    if (!found) return undefined;
    const { effect: before, now: at } = found;
    const handler = this.handlerOf(before);
    const isOpen = before.state === 'unknown' || before.correctableUntil !== null;
    if (!handler || !isOpen || this.lookupFor(before) !== 'here') return undefined;

    const finding = await this.sender.send('lookup', before, handler, handler.timeout);
    return (effect, now) => {
      if (finding.state === 'unknown' || finding.state === 'not-sent')
        return { ...finding, verdict: finding.isError ? 'unreachable' : 'unknown' };
      const counts = isConclusive({ before, step: 'lookup', at }, effect, finding, handler, now);
      return { ...finding, verdict: counts ? finding.state : 'early' };
    };
  }

  canRetry(effect: IdempotencyEffect, now: number): boolean {
    return canRestart(effect, this.handlerOf(effect), now);
  }

  /** Restarts each effect of a name that has stalled and is safe. Gives their number. */
  async retryAll(name: string, by: string | undefined): Promise<number> {
    this.tables.assertExist('EffectOutbox.retry()');
    let restarted = 0;
    for await (const batch of this.effects.unfinished(name)) {
      await this.effects.editEach(batch, false, (editable, effect) => {
        // MySQL has also found the names that differ in case.
        if (effect.name !== name || !hasStalled(effect) || !this.canRetry(effect, editable.now))
          return;
        restart(editable, effect, by);
        restarted++;
      });
    }
    this.dispatcher.notify(name, 'send', 'settled');
    return restarted;
  }

  handlerOf({ mode, name }: IdempotencyEffect): Handler | undefined {
    return mode === 'outbox' ? this.handlers.named(name) : undefined;
  }

  /** Call it after a change that may have given a worker something to do. */
  wake(effect: IdempotencyEffect): void {
    if (!isInline(effect)) this.dispatcher.notify(effect.name, 'send', 'settled');
  }

  private async withLockedEffect(
    key: string,
    settlesAs: 'confirmed' | 'failed',
    decide: (editable: EditableEntry, effect: IdempotencyEffect) => void,
  ): Promise<void> {
    const { effect: found } = await this.find(key);
    // A call in line is judged by the entry's other effects too.
    const target = { entryId: found.entryId, effectIds: isInline(found) ? undefined : [found.id] };
    await this.reviews.withLockedEntry(target, async (editable, transaction) => {
      const effect =
        isInline(found) && key !== found.id
          ? await this.reviews.callToSettle(editable, key, settlesAs, transaction)
          : editable.effects.find(({ id }) => id === found.id);
      if (!effect) throw notFound();
      decide(editable, effect);
    });
    this.wake(found);
  }

  private async find(key: string): Promise<{ effect: IdempotencyEffect; now: number }> {
    for (const id of effectIdsIn(key)) {
      const found = await this.effects.find(id);
      if (found) return found;
    }
    throw notFound();
  }
}

/** Makes an effect, or its `settled` call, due with a fresh count of tries. */
export function restart(
  editable: EditableEntry,
  effect: IdempotencyEffect,
  by: string | undefined,
): void {
  editable.changeEffect(effect, onRestart(effect, editable.now));
  editable.addDecision('effect_retried', { by }, effect.id);
}

function assertNotLeased(effect: IdempotencyEffect, now: number): void {
  if (!isLeased(effect, now)) return;
  throw new LedgerError(
    'in_progress',
    'This effect is being tried, and may yet succeed. Wait for that try to end.',
  );
}

function notFound(): LedgerError {
  return new LedgerError('not_found', 'The ledger has no effect with this key.');
}
