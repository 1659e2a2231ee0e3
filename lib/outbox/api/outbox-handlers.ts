import { Injectable } from '@nestjs/common';
import { Keyring } from '../../core/keys/keyring.js';
import type { EffectHandlers, Lookup, Settlement } from '../../ledger/decisions/effect-handlers.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { isInline } from '../../ledger/status/derived-columns.js';
import type { EditableEntry } from '../../ledger/storage/editable-entry.js';
import { belongsElsewhere, isConclusive, isLeased } from '../machine/effect-machine.js';
import { canRestart, hasStalled, onHold, onRestart } from '../machine/restarts.js';
import { EffectRepository } from '../storage/effect.repository.js';
import { openReason } from '../storage/reason.js';
import { Dispatcher } from '../worker/dispatcher.js';
import { EffectSender } from '../worker/effect-sender.js';
import { HandlerRegistry, type Handler } from '../worker/handler.registry.js';

/** Gives the ledger's decisions what they need of the handlers. It decides nothing itself. */
@Injectable()
export class OutboxHandlers implements EffectHandlers {
  readonly isBeingTried = isLeased;
  readonly hasStalled = hasStalled;

  constructor(
    private readonly effects: EffectRepository,
    private readonly handlers: HandlerRegistry,
    private readonly sender: EffectSender,
    private readonly dispatcher: Dispatcher,
    private readonly keyring: Keyring,
  ) {}

  declarationOf(effect: IdempotencyEffect): ReturnType<EffectHandlers['declarationOf']> {
    const handler = this.handlerOf(effect);
    return handler && { payment: Number(handler.payment), label: handler.label ?? null };
  }

  reasonOf(effect: IdempotencyEffect): string | undefined {
    return openReason(this.keyring, effect);
  }

  blockerOf(effect: IdempotencyEffect): Promise<IdempotencyEffect | undefined> {
    return this.effects.blockerOf(effect);
  }

  lookupFor(effect: IdempotencyEffect): 'here' | 'elsewhere' | 'none' {
    const handler = this.handlerOf(effect);
    if (isInline(effect)) return 'none';
    if (!handler || belongsElsewhere(effect, handler)) return 'elsewhere';
    return handler.provider.lookup ? 'here' : 'none';
  }

  async lookUp(id: string, timeLimit = Infinity): Promise<Lookup | undefined> {
    const found = await this.effects.find(id);
    if (!found) return undefined;
    const { effect: before, now: at } = found;
    const handler = this.handlerOf(before);
    const isOpen = before.state === 'unknown' || before.correctableUntil !== null;
    if (!handler || !isOpen || this.lookupFor(before) !== 'here') return undefined;

    const timeout = Math.min(handler.timeout, timeLimit);
    const finding = await this.sender.send('lookup', before, handler, timeout);
    const { state, reference, reason } = finding;
    return (effect, now) => {
      if (state === 'unknown' || state === 'not-sent')
        return { state: finding.isError ? 'unreachable' : 'unknown' };
      const counts = isConclusive({ before, step: 'lookup', at }, effect, finding, handler, now);
      return { state: counts ? state : 'early', reference, reason };
    };
  }

  canRetry(effect: IdempotencyEffect, now: number): boolean {
    return canRestart(effect, this.handlerOf(effect), now);
  }

  retry(editable: EditableEntry, effect: IdempotencyEffect): void {
    editable.changeEffect(effect, onRestart(effect, editable.now));
  }

  holdBack(editable: EditableEntry, effect: IdempotencyEffect): void {
    editable.changeEffect(effect, onHold(effect, editable.now));
  }

  settle(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    settlement: Settlement,
    isCorrectable: boolean,
  ): void {
    this.effects.settle(editable, effect, settlement, this.handlerOf(effect), isCorrectable);
  }

  wake(effect: IdempotencyEffect): void {
    if (!isInline(effect)) this.dispatcher.notify(effect.name, 'send', 'settled');
  }

  private handlerOf(effect: IdempotencyEffect): Handler | undefined {
    return isInline(effect) ? undefined : this.handlers.named(effect.name);
  }
}
