import { Injectable } from '@nestjs/common';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { EditableEntry } from '../ledger/storage/editable-entry.js';
import { assertSigned, type Signature } from '../ledger/review/signature.js';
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

/** The effect that a decision is about. `version` and `states` are its entry's, as in `ReviewTarget`. */
export interface EffectTarget {
  readonly key: string;
  readonly version?: number;
  readonly states?: string;
}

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
    target: EffectTarget,
    state: 'confirmed' | 'failed',
    reference: string | undefined,
    signature?: Signature,
  ): Promise<void> {
    if (signature) assertSigned(signature);
    await this.withLockedEffect(
      target,
      (editable, effect) => {
        if (effect.state === state) return;
        if (isSettled(effect)) {
          throw new LedgerError(
            'conflict',
            `This effect is settled as "${effect.state}", which is final.`,
          );
        }
        if (state === 'failed') assertNotLeased(effect, editable.now);
        const outcome = {
          state,
          reference: storableReference(reference),
          reason: signature?.reason,
        };
        this.effects.settle(editable, effect, outcome, this.handlerOf(effect));
        editable.addDecision(`effect_${state}`, signature, effect.id);
      },
      state,
    );
  }

  canCheck(effect: IdempotencyEffect): boolean {
    const handler = this.handlerOf(effect);
    if (!handler?.provider.lookup) return false;
    return effect.state === 'unknown' && !belongsElsewhere(effect, handler);
  }

  /** Asks the authority now, and sends nothing. */
  async check(target: EffectTarget, by: string): Promise<Finding['state']> {
    const { effect: asked, now: askedAt } = await this.find(target.key);
    const handler = this.handlerOf(asked);
    if (!handler || !this.canCheck(asked)) {
      throw new LedgerError(
        'conflict',
        'This effect is not in doubt, or this process has no lookup for its authority.',
      );
    }
    const finding = await this.sender.send('lookup', asked, handler, handler.timeout);

    return this.withLockedEffect(target, (editable, effect) => {
      if (isSettled(effect))
        throw new LedgerError('conflict', 'This effect has been settled meanwhile.');
      const question = { before: asked, step: 'lookup', at: askedAt } as const;
      const counts = isConclusive(question, effect, finding, handler, editable.now);
      const state = counts ? finding.state : 'unknown';
      if (state === 'confirmed' || state === 'failed')
        this.effects.settle(editable, effect, { ...finding, state }, handler);
      if (state === 'absent') editable.changeEffect(effect, { state: 'pending', token: null });
      const reason = `The authority answered "${finding.state}"${counts ? '' : ', which settles nothing yet'}.`;
      editable.addDecision('effect_checked', { by, reason }, effect.id);
      return state;
    });
  }

  canRetry(effect: IdempotencyEffect, now: number): boolean {
    return canRestart(effect, this.handlerOf(effect), now);
  }

  /** Makes it, or its `settled` call, due with a fresh count of tries. */
  async retry(target: EffectTarget, by: string): Promise<void> {
    await this.withLockedEffect(target, (editable, effect) => {
      if (!this.canRetry(effect, editable.now)) {
        throw new LedgerError(
          'conflict',
          'This effect is settled, is being tried, or can no longer be resent safely.',
        );
      }
      restart(editable, effect, by);
    });
  }

  /** The same for each effect of a name that has stalled and is safe. Gives their number. */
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

  private async withLockedEffect<T>(
    { key, version, states }: EffectTarget,
    decide: (editable: EditableEntry, effect: IdempotencyEffect) => T,
    settlesAs?: 'confirmed' | 'failed',
  ): Promise<T> {
    const { effect: found } = await this.find(key);
    // A console's form, and a call in line, are judged by the entry's other effects too.
    const effectIds = states === undefined && !isInline(found) ? [found.id] : undefined;
    const target = { entryId: found.entryId, version, states, effectIds };
    const result = await this.reviews.withLockedEntry(target, async (editable, transaction) => {
      const effect =
        settlesAs && isInline(found) && key !== found.id
          ? await this.reviews.callToSettle(editable, key, settlesAs, transaction)
          : editable.effects.find(({ id }) => id === found.id);
      if (!effect) throw notFound();
      return decide(editable, effect);
    });
    if (!isInline(found)) this.dispatcher.notify(found.name, 'send', 'settled');
    return result;
  }

  private async find(key: string): Promise<{ effect: IdempotencyEffect; now: number }> {
    for (const id of effectIdsIn(key)) {
      const found = await this.effects.find(id);
      if (found) return found;
    }
    throw notFound();
  }

  private handlerOf({ mode, name }: IdempotencyEffect): Handler | undefined {
    return mode === 'outbox' ? this.handlers.named(name) : undefined;
  }
}

function restart(editable: EditableEntry, effect: IdempotencyEffect, by: string | undefined): void {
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
