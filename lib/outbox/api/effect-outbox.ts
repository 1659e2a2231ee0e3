import { Injectable } from '@nestjs/common';
import { label, oneOf } from '../../core/operation/option-values.js';
import type { AuthorAndReason } from '../../ledger/review/signature.js';
import { EffectCounts, type EffectStats } from '../storage/effect-counts.js';
import { HandlerRegistry } from '../worker/handler.registry.js';
import { EffectReviews } from './effect-reviews.js';
import { EffectWriter } from './effect-writer.js';
import type { EnqueueOptions } from './enqueue.options.js';

export interface EffectSettlement extends AuthorAndReason {
  state: 'confirmed' | 'failed';
  reference?: string;
  /** Record `failed` although the handler's `lookup` gives no answer. */
  override?: boolean;
}

/** Actions in other systems that commit with the app's writes, and are delivered afterwards. */
@Injectable()
export class EffectOutbox {
  /** @internal */
  constructor(
    private readonly writer: EffectWriter,
    private readonly handlers: HandlerRegistry,
    private readonly counts: EffectCounts,
    private readonly reviews: EffectReviews,
  ) {}

  /**
   * Adds an effect, which is sent once it has committed. It commits with `manager`'s transaction if
   * that is given, or else with the running attempt or `settled` call, or else at once. In a route
   * that only `everyRoute` protects, with no ledger, it commits as the app's own writes do.
   *
   * `payload` is stored as JSON, of at most 256 KiB, so a `Date` arrives as a string. What JSON would
   * lose, such as a `Set`, a `Map` or `NaN`, is a `TypeError`. One attempt can have 50,000 effects,
   * whose payloads total 64 MiB.
   *
   * With a ledger, the key derives from the account, the operation, the caller's key, `name` and the
   * effect's position among those of that name. It therefore survives a rollback or a restored
   * backup, as long as effects of one name are enqueued in the same order. In `settled`, the settled
   * effect's key and state stand for the first three. Otherwise the key is random.
   *
   * In an app that lacks the handler, statuses show `name` as the authority until the first try.
   */
  async enqueue(
    name: string,
    payload: unknown,
    options: EnqueueOptions = {},
  ): Promise<{ key: string }> {
    return { key: await this.writer.enqueue(name, payload, options) };
  }

  /** Counts the unfinished effects of each name that has any, or has a handler in this process. */
  stats(): Promise<EffectStats[]> {
    return this.counts.read(this.handlers.all().map(({ name }) => name));
  }

  /**
   * Records that the authority has confirmed an effect, as in a webhook. `key` is the effect's, or
   * a downstream key. It overrules any failure, whether a person or the authority itself reported
   * that, and the console then lists the operation.
   *
   * Inside an attempt, it joins that attempt.
   */
  confirm(key: string, { reference }: { reference?: string } = {}): Promise<void> {
    return this.reviews.report(key, { state: 'confirmed', reference });
  }

  /**
   * Records that the authority has refused an effect for good, as in a webhook. It is the counterpart
   * of `confirm()`, and `reason` reaches the handler's `settled`. While the effect is being tried the
   * error is `in_progress`, and once the authority has confirmed it, `conflict`.
   */
  fail(
    key: string,
    { reference, reason }: { reference?: string; reason?: string } = {},
  ): Promise<void> {
    return this.reviews.report(key, { state: 'failed', reference, reason });
  }

  /**
   * Records whether an effect happened, as a person has established, under the console's rules. The
   * handler's `lookup` is asked first, and its answer prevails. Without one, the outcome is unverified
   * and is looked up again. It can be corrected for 30 days, with `OperationLedger.decide()`.
   *
   * Inside an attempt, it joins that attempt.
   */
  async settle(key: string, settlement: EffectSettlement): Promise<void> {
    const state = oneOf(settlement.state, ['confirmed', 'failed'] as const, '"state" of settle()');
    await this.reviews.settle(key, state, settlement);
  }

  /**
   * Gives a fresh count of tries to the effects of one name that have failed and are safe to send
   * again, and to those whose `settled` call has failed. Returns their number.
   *
   * An `unknown` effect is safe only inside the provider's window, which a process without the
   * handler does not know. One that could make a second payment is held back instead.
   * `by` goes into each operation's history.
   */
  async retry({ name, by }: { name: string; by?: string }): Promise<number> {
    return this.reviews.retryAll(label(name, '"name" of retry()'), by);
  }
}
