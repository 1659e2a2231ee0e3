import { Injectable } from '@nestjs/common';
import type { DecisionKind } from '../ledger/entities/decision.entity.js';
import { intentIdOf } from '../ledger/identities.js';
import { LedgerError } from '../ledger/ledger.error.js';
import { INTENT_LIFETIME } from '../ledger/operation-ledger.js';
import { Reviews } from '../ledger/review/reviews.js';
import { EffectReviews } from '../outbox/effect-reviews.js';

/** What each button decides, and what the page says afterwards. */
export const ACTIONS = {
  check: {
    kind: 'effect_checked',
    notice: 'The authority was asked. Its answer is in the timeline.',
  },
  retry: { kind: 'effect_retried', notice: 'The effect will be tried again, under the same key.' },
  confirm: { kind: 'effect_confirmed', notice: 'The effect is settled as happened.' },
  fail: { kind: 'effect_failed', notice: 'The effect is settled as not happened.' },
  happened: { kind: 'happened', notice: 'The operation is settled as already happened.' },
  dismiss: { kind: 'dismissed', notice: 'The operation is dismissed.' },
  allow: { kind: 'never_ran', notice: 'The request will run when the caller sends it again.' },
  authorize: { kind: 'authorized', notice: 'A new operation is authorized.' },
} as const satisfies Record<string, { kind: DecisionKind; notice: string }>;

export type Action = keyof typeof ACTIONS;

export function isAction(name: string | undefined): name is Action {
  return name !== undefined && Object.hasOwn(ACTIONS, name);
}

export function needsReason(action: Action): boolean {
  return action !== 'check' && action !== 'retry';
}

/** A submitted form. Fields that its action does not use are empty. */
export interface Command {
  readonly action: Action;
  readonly entryId: string;
  readonly version: number;
  readonly states: string;
  readonly by: string;
  readonly reason: string;
  readonly effect: string;
  readonly reference?: string;
  readonly intent: string;
}

@Injectable()
export class Actions {
  constructor(
    private readonly reviews: Reviews,
    private readonly effects: EffectReviews,
  ) {}

  /** A form that is submitted twice succeeds twice, if the same decision is already recorded. */
  async perform(command: Command): Promise<void> {
    try {
      await this.decide(command);
    } catch (error) {
      if (!(error instanceof LedgerError && (await this.isRecorded(command)))) throw error;
    }
  }

  private decide(command: Command): Promise<unknown> {
    const { action, version, states, by, reference, intent } = command;
    const effect = { key: command.effect, version, states };
    switch (action) {
      case 'check':
        return this.effects.check(effect, by);
      case 'retry':
        return this.effects.retry(effect, by);
      case 'confirm':
        return this.effects.settle(effect, 'confirmed', reference, command);
      case 'fail':
        return this.effects.settle(effect, 'failed', undefined, command);
      case 'happened':
        return this.reviews.resolve(command, 'happened', command, reference);
      case 'dismiss':
        return this.reviews.resolve(command, 'dismissed', command);
      case 'allow':
        return this.reviews.resolve(command, 'never_ran', command);
      case 'authorize':
        return this.reviews.authorize(command, command, { expiresIn: INTENT_LIFETIME, intent });
    }
  }

  private async isRecorded({
    action,
    entryId,
    version,
    by,
    reason,
    effect,
    intent,
  }: Command): Promise<boolean> {
    const decision = (await this.reviews.history(entryId)).find(
      ({ position }) => position === version,
    );
    const subject = action === 'authorize' ? intentIdOf(intent) : effect;
    return (
      decision?.kind === ACTIONS[action].kind &&
      decision.author === by &&
      (!needsReason(action) || decision.reason === reason) &&
      (decision.subject ?? '') === subject
    );
  }
}
