import { Injectable } from '@nestjs/common';
import type { Duration } from '../idempotency.options.js';
import { Keyring } from '../keys/keyring.js';
import type { AuthorAndReason } from '../ledger/review/signature.js';
import { duration, label, oneOf } from '../operation/option-values.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { AttemptEffects } from './attempt-effects.js';
import { Dispatcher } from './dispatcher.js';
import { EffectReviews } from './effect-reviews.js';
import { EffectTraces } from './effect-traces.js';
import { HandlerRegistry } from './handler.registry.js';
import { sealPayload } from './payload.js';

export interface EffectSettlement extends AuthorAndReason {
  state: 'confirmed' | 'failed';
  reference?: string;
}

/** Actions in other systems that commit with an attempt, and are delivered after it. */
@Injectable()
export class EffectOutbox {
  /** @internal */
  constructor(
    private readonly ambient: AmbientTransaction,
    private readonly attemptEffects: AttemptEffects,
    private readonly handlers: HandlerRegistry,
    private readonly dispatcher: Dispatcher,
    private readonly reviews: EffectReviews,
    private readonly keyring: Keyring,
    private readonly traces: EffectTraces,
  ) {}

  /**
   * Adds an effect to the running attempt or `settled` call. It is sent no sooner than `delay` after
   * that commits. `payload` is stored as JSON, of at most 256 KiB, so a `Date` arrives as a string.
   * What JSON would lose, such as a `Set`, a `Map` or `NaN`, is a `TypeError`.
   *
   * Nothing is sent if the attempt rolls back, or an inner transaction around the call does. The
   * key derives from the account, the operation, the caller's key, `name` and the effect's position
   * among those of that name. It therefore survives a rollback or a restored backup, as long as
   * effects of one name are enqueued in the same order. In `settled`, the settled effect's key and
   * state stand for the first three. Without a ledger the key is unique to the attempt, and the
   * effect is kept for the operation's window.
   *
   * In an app that lacks the handler, statuses show `name` as the authority until the first try.
   */
  async enqueue(
    name: string,
    payload: unknown,
    options: { delay?: Duration } = {},
  ): Promise<{ key: string }> {
    const attempt = this.ambient.current();
    if (!attempt) {
      throw new Error(
        `Effect "${name}" was enqueued outside an attempt, so no commit would carry it. ` +
          `Call enqueue() in an @Idempotent method, in IdempotencyService.run() or in settled().`,
      );
    }
    attempt.assertUsable();

    // The handler may live in another process, which then names the authority at its first try.
    const authority = this.handlers.named(label(name, 'The name of an effect'))?.authority ?? name;
    const delay = duration(options.delay ?? 0, `"delay" of effect "${name}"`, { min: 0 });
    const contents = { payload, trace: this.traces.current() };
    const { key, withdraw } = this.attemptEffects
      .of(attempt)
      .add({ name, authority, delay }, (id) => sealPayload(this.keyring, name, id, contents));
    this.ambient.attach({ afterRollback: withdraw });
    if (delay === 0) this.dispatcher.notify(name, 'send');
    return Promise.resolve({ key });
  }

  /**
   * Records that the authority has confirmed an effect, as in a webhook. `key` is the effect's, or
   * a downstream key. It overrules what a person has settled in the console, while that can be
   * corrected, and the console then lists the operation.
   *
   * Inside an attempt, it joins that attempt.
   */
  confirm(key: string, { reference }: { reference?: string } = {}): Promise<void> {
    return this.reviews.settle(key, 'confirmed', reference);
  }

  /**
   * Records whether an effect happened, as a person or the app has established. It is final.
   *
   * Inside an attempt, it joins that attempt.
   */
  async settle(key: string, settlement: EffectSettlement): Promise<void> {
    const state = oneOf(settlement.state, ['confirmed', 'failed'] as const, '"state" of settle()');
    await this.reviews.settle(key, state, settlement.reference, settlement);
  }

  /**
   * Gives a fresh count of tries to the effects of one name that have failed and are safe to send
   * again, and to those whose `settled` call has failed. Returns their number.
   *
   * An `unknown` effect is safe only inside the provider's window, which a process without the
   * handler does not know. `by` goes into each operation's history.
   */
  async retry({ name, by }: { name: string; by?: string }): Promise<number> {
    return this.reviews.retryAll(label(name, '"name" of retry()'), by);
  }
}
