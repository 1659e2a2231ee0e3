import { Injectable } from '@nestjs/common';
import { Keyring } from '../keys/keyring.js';
import type { Signature } from '../ledger/review/signature.js';
import { LedgerClaims } from '../ledger/claim/ledger-claims.js';
import { label, oneOf } from '../operation/option-values.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { Dispatcher } from './dispatcher.js';
import { EffectReviews } from './effect-reviews.js';
import { HandlerRegistry } from './handler.registry.js';
import { sealPayload } from './payload.js';

export interface EffectSettlement extends Signature {
  state: 'confirmed' | 'failed';
  reference?: string;
}

/** Actions in other systems that commit with an attempt, and are delivered after it. */
@Injectable()
export class EffectOutbox {
  /** @internal */
  constructor(
    private readonly ambient: AmbientTransaction,
    private readonly claims: LedgerClaims,
    private readonly handlers: HandlerRegistry,
    private readonly dispatcher: Dispatcher,
    private readonly reviews: EffectReviews,
    private readonly keyring: Keyring,
  ) {}

  /**
   * Adds an effect to the running attempt. `payload` is stored as JSON, of at most 256 KiB.
   *
   * Nothing is sent if the attempt rolls back, or an inner transaction around the call does. The
   * key derives from the account, the operation, the caller's key, `name` and the effect's position
   * among those of that name. It therefore survives a rollback or a restored backup, as long as
   * effects of one name are enqueued in the same order.
   *
   * In an app that lacks the handler, statuses show `name` as the authority until the first try.
   */
  async enqueue(name: string, payload: unknown): Promise<{ key: string }> {
    const attempt = this.ambient.current();
    if (!attempt) {
      throw new Error(
        `Effect "${name}" was enqueued outside an attempt, so no commit would carry it. ` +
          `Call enqueue() in an @Idempotent method or in IdempotencyService.run().`,
      );
    }
    const draft = this.claims.draftOf(attempt.delivery);
    if (!draft) {
      throw new Error(
        `Effect "${name}" was enqueued in "${attempt.operation.name}", which has no ledger entry ` +
          `for it to belong to. Set ledger: true on that operation.`,
      );
    }
    attempt.assertUsable();

    // The handler may live in another process, which then names the authority at its first try.
    const authority = this.handlers.named(label(name, 'The name of an effect'))?.authority ?? name;
    const { key, withdraw } = draft.enqueued.add(name, authority, (id) =>
      sealPayload(this.keyring, name, id, payload),
    );
    this.ambient.attach({
      afterRollback: withdraw,
      afterCommit: () => this.dispatcher.notify(name),
    });
    return Promise.resolve({ key });
  }

  /**
   * Records that the authority has confirmed an effect, as in a webhook. `key` is the effect's, or
   * a downstream key.
   *
   * Inside an attempt, it joins that attempt.
   */
  confirm(key: string, { reference }: { reference?: string } = {}): Promise<void> {
    return this.reviews.settle({ key }, 'confirmed', reference);
  }

  /**
   * Records whether an effect happened, as a person or the app has established. It is final.
   *
   * Inside an attempt, it joins that attempt.
   */
  async settle(key: string, settlement: EffectSettlement): Promise<void> {
    const state = oneOf(settlement.state, ['confirmed', 'failed'] as const, '"state" of settle()');
    await this.reviews.settle({ key }, state, settlement.reference, settlement);
  }
}
