import { Injectable } from '@nestjs/common';
import type { IdempotencyEvents } from '../../core/idempotency.events.js';
import { ANSWERS } from '../../ledger/decisions/messages.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { awaitsSettledCall, isOpen, isSettled } from '../../ledger/status/derived-columns.js';
import type { EditableEntry } from '../../ledger/storage/editable-entry.js';
import {
  canBeOverruled,
  isConclusive,
  onFailedCall,
  onFinding,
  onFoundAbsent,
  outlivesLease,
  type EffectIds,
  type Finding,
  type Step,
} from '../machine/effect-machine.js';
import { canRestart, onRestart } from '../machine/restarts.js';
import type { Handler } from '../worker/handler.registry.js';
import type { Lease } from './effect-leases.js';
import { EffectRepository } from './effect.repository.js';

export interface FinishedTry {
  readonly lease: Lease;
  readonly finding: Finding;
  /** It failed in an outage, and does not count. */
  readonly isInOutage?: boolean;
}

export interface SavedTry {
  /** Absent for a `settled` call, unless that now waits for a person. */
  readonly event?: IdempotencyEvents['idempotency:effect'];
  /** Milliseconds until a worker has something to do about the effect again. */
  readonly dueIn?: number;
  readonly owesCall: boolean;
  /** It was settled, so the next effect of its sequence may go out. */
  readonly releasesNext: boolean;
}

/** Stores what a worker's tries have found, many in one transaction. */
@Injectable()
export class EffectResults {
  constructor(private readonly effects: EffectRepository) {}

  /** A worker that has stalled past a lease can have several results for one effect. */
  save(handler: Handler, results: readonly FinishedTry[]): Promise<SavedTry[]> {
    const leased = results.map(({ lease }) => lease.before);
    return this.effects.editEach(leased, async (editable, effect, transaction) => {
      let step: Step | undefined;
      for (const result of results) {
        if (result.lease.before.id !== effect.id) continue;
        const { lease, finding } = result;
        if (!isCall(lease.step) && finding.state === 'confirmed' && canBeOverruled(effect)) {
          if (lease.step === 'recheck') noteAnswer(editable, effect, finding.state);
          await this.effects.overrule(editable, effect, finding.reference, handler, transaction);
        } else if (!this.apply(handler, result, editable, effect)) continue;
        step = lease.step;
      }
      return step && savedTryOf(step, editable, effect);
    });
  }

  /** Gives effects a fresh count of tries, unless they are settled, held or not safe to send. */
  async resetTries(handler: Handler, effects: readonly EffectIds[]): Promise<void> {
    await this.effects.editEach(effects, (editable, effect): undefined => {
      if (isSettled(effect) || effect.heldSince !== null) return;
      if (!canRestart(effect, handler, editable.now)) return;
      editable.changeEffect(effect, onRestart(effect, editable.now));
    });
  }

  /** False for a result that says nothing new, as when a webhook or a person has overtaken it. */
  private apply(
    handler: Handler,
    result: FinishedTry,
    editable: EditableEntry,
    effect: IdempotencyEffect,
  ): boolean {
    const { lease, finding } = result;
    switch (lease.step) {
      case 'recheck':
        if (!isConclusive(lease, effect, finding, handler, editable.now)) return false;
        if (isSettled(effect)) return verifyDecision(finding, editable, effect);
        if (finding.state !== 'absent') return this.settle(handler, finding, editable, effect);
        if (effect.dueAt !== null) return false;
        editable.changeEffect(effect, onFoundAbsent(effect, handler, editable.now));
        return true;
      case 'settled':
      case 'stop-calling':
        if (effect.token !== lease.token) return false;
        if (finding.state === 'confirmed') markCalled(editable, effect);
        else editable.changeEffect(effect, onFailedCall(effect, handler, editable.now));
        return true;
      default:
        return this.applyTry(handler, result, editable, effect);
    }
  }

  private applyTry(
    handler: Handler,
    { lease, finding, isInOutage }: FinishedTry,
    editable: EditableEntry,
    effect: IdempotencyEffect,
  ): boolean {
    if (effect.token !== lease.token && !outlivesLease(lease, finding, effect)) return false;
    if (this.settle(handler, finding, editable, effect)) return true;
    const changes = onFinding(lease, effect, finding, handler, editable.now, isInOutage);
    editable.changeEffect(effect, changes);
    return true;
  }

  private settle(
    handler: Handler,
    { state, reference, reason }: Finding,
    editable: EditableEntry,
    effect: IdempotencyEffect,
  ): boolean {
    if (state !== 'confirmed' && state !== 'failed') return false;
    this.effects.settle(editable, effect, { state, reference, reason }, handler);
    return true;
  }
}

/** Compares the provider's denial with a person's decision that it could not confirm at the time. */
function verifyDecision(
  { state }: Finding,
  editable: EditableEntry,
  effect: IdempotencyEffect,
): boolean {
  if (effect.unverifiedSince === null || (state !== 'failed' && state !== 'absent')) return false;
  noteAnswer(editable, effect, state);
  if (effect.state !== 'failed') editable.raise('contradicted', effect.id);
  else if (state === 'failed') editable.makeFinal(effect);
  return true;
}

function noteAnswer(
  editable: EditableEntry,
  effect: IdempotencyEffect,
  state: keyof typeof ANSWERS,
): void {
  editable.endLookups(effect);
  editable.addDecision('effect_checked', { reason: ANSWERS[state] }, effect.id);
}

function isCall(step: Step): boolean {
  return step === 'settled' || step === 'stop-calling';
}

/** Records that the effect's `settled` call has been made. */
export function markCalled(editable: EditableEntry, effect: IdempotencyEffect): void {
  editable.changeEffect(effect, { settledCallTries: null, settledCallDueAt: null, token: null });
  if (effect.correctableUntil === null) editable.makeFinal(effect);
}

function savedTryOf(
  step: Step,
  { entry, now }: EditableEntry,
  effect: IdempotencyEffect,
): SavedTry {
  const { name, authority, state, tries } = effect;
  const dueAt = effect.dueAt ?? effect.settledCallDueAt;
  const needsPerson = dueAt === null && isOpen(effect);
  const event = { operation: entry.operation, name, authority, state, tries, needsPerson };
  return {
    event: isCall(step) && !needsPerson ? undefined : event,
    dueIn: dueAt === null ? undefined : dueAt - now,
    owesCall: awaitsSettledCall(effect),
    releasesNext: effect.sequence !== null && isSettled(effect),
  };
}
