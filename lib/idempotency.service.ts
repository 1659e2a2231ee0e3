import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Attempts } from './core/attempt/attempts.js';
import { Database } from './core/database/database.js';
import type { Identifier } from './core/idempotency.options.js';
import { needsExternal, type EntryDraft } from './ledger/claim/entry-draft.js';
import { draftOf } from './ledger/claim/ledger-policies.js';
import { Erasure, type ErasureResult } from './ledger/erasure.js';
import { ANONYMOUS } from './protocol/identity.js';
import { AmbientTransaction } from './core/transaction/ambient-transaction.js';
import { JobTransport } from './core/transports/jobs/job.transport.js';
import type { RunOptions } from './core/transports/jobs/run.options.js';

/** The attempt that the calling code runs in. */
export interface CurrentAttempt {
  readonly operation: string;
  /** Absent for a guest and, like `key`, where the request came without a key. */
  readonly account?: string;
  readonly key?: string;
  /** Works in the attempt's transaction, also under `ambient: false`. */
  readonly manager: EntityManager;
  /**
   * With `ledger.external`: the key to send to the provider for the call `name`. Ask just before
   * it.
   *
   * Give each call a name of its own. It throws once the attempt has ended or timed out, or a
   * retry has outlasted the provider's window.
   */
  downstreamKey(name: string): string;
  /**
   * With `ledger.external`: says that the provider refused the call `name`, so that it is not in
   * doubt. Without `name` it means the only call that is open: if there are several, all stay unknown.
   *
   * No request under that key may have acted. If the handler makes another call that is not
   * refused, an error still leaves the operation `unknown`.
   */
  providerRefused(name?: string): void;
}

/** Runs jobs under a key, and gives a handler access to the attempt that it runs in. */
@Injectable()
export class IdempotencyService {
  /** @internal */
  constructor(
    private readonly database: Database,
    private readonly ambient: AmbientTransaction,
    private readonly attempts: Attempts,
    private readonly erasure: Erasure,
    private readonly jobs: JobTransport,
  ) {}

  /**
   * Runs `work` at most once for its key, in a transaction that also records its result. That comes
   * back as plain data, the same the first time and on replay. A refusal is an `IdempotencyError`.
   * Inside another attempt it is still one of its own, and commits by itself.
   *
   * Every call of one operation must give the same window and ledger. Under `afterWindow:
   * 'reconcile'`, a late call throws `idempotency_key_expired`, whose `operationStatus` says what
   * the ledger knows. The first time that a recorded error is thrown, the original is its `cause`.
   */
  run<Input, Result>(
    job: RunOptions<Input>,
    work: () => Result | PromiseLike<Result>,
  ): Promise<Result> {
    return this.jobs.run(job, work);
  }

  /** The attempt that the caller runs in, or `undefined` outside one. */
  current(): CurrentAttempt | undefined {
    const running = this.attempts.current();
    if (!running) return undefined;
    const { operation } = running;
    const delivery = running.accepted?.delivery;
    const draftFor = (caller: string): EntryDraft => {
      const draft = draftOf(running);
      if (!draft) throw needsExternal(caller, operation.name);
      running.assertMayCall();
      return draft;
    };
    const attempt: Omit<CurrentAttempt, 'manager'> = {
      operation: operation.name,
      account: delivery?.account === ANONYMOUS ? undefined : delivery?.account,
      key: delivery?.key,
      downstreamKey: (name) => draftFor('downstreamKey()').downstreamKey(name),
      providerRefused: (name) => draftFor('providerRefused()').providerRefused(name),
    };
    // Not enumerable, so that the attempt can still be logged or sent as JSON.
    const get = (): EntityManager => this.ambient.managerOf(running.root);
    return Object.defineProperty(attempt, 'manager', { get }) as CurrentAttempt;
  }

  /**
   * Calls `callback` once the caller's writes have committed, and never if they are undone. Outside
   * an attempt it is called at once. The response does not wait for it, and a crash can lose it.
   *
   * Its failure is logged. If it is registered in an inner transaction that rolls back, it is
   * dropped.
   */
  afterCommit(callback: () => unknown): void {
    if (!this.ambient.attach({ afterCommit: callback })) this.ambient.notify(callback);
  }

  /**
   * Runs `work` on another connection, so that its writes outlive a rollback of the attempt.
   *
   * Outside an attempt it just runs `work`. It throws on SQLite and with a pool of 1.
   */
  async outside<T>(work: () => T | Promise<T>): Promise<T> {
    if (!this.ambient.current()) return work();
    if (this.database.dialect.shared) {
      throw new Error(
        `outside() needs a second connection, and SQLite has only the one that the attempt holds. ` +
          `Use afterCommit() or the keepWrites option, or move to a database server.`,
      );
    }
    if (this.database.dialect.poolSize === 1) {
      throw new Error(
        `outside() needs a second connection, and the pool has only the one that the attempt ` +
          `holds. Raise "poolSize" of data source "${this.database.name}".`,
      );
    }
    return this.ambient.detach(work);
  }

  /**
   * Erases the account's stored responses, its titles, the reasons of its effects and decisions, and
   * its payloads, except those that are still to be sent. `'anonymous'` stands for all guests, and for
   * effects that were enqueued without a key. Its keys stay taken, so no retry runs again.
   *
   * It reads the whole table of records in batches, and misses an attempt that commits after it.
   */
  eraseResponses(account: Identifier): Promise<ErasureResult> {
    return this.erasure.erase(account);
  }
}
