import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Sql } from '../../core/dialects/sql.js';
import type { EffectRequest, EnqueuedEffects } from '../../ledger/claim/enqueued-effects.js';
import { draftOf } from '../../ledger/claim/ledger-policies.js';
import { EntryStatements } from '../../ledger/storage/entry-statements.js';
import type { Attempt } from '../../core/attempt/attempt.js';
import { Attempts } from '../../core/attempt/attempts.js';
import { AmbientTransaction } from '../../core/transaction/ambient-transaction.js';
import { OwnEntry } from '../storage/own-entry.js';
import { RecentTime } from '../storage/recent-time.js';

/** Finds the list that an attempt's effects go into. */
@Injectable()
export class AttemptEffects {
  private readonly lists = new WeakMap<Attempt, EnqueuedEffects>();

  constructor(
    private readonly time: RecentTime,
    private readonly attempts: Attempts,
    private readonly ambient: AmbientTransaction,
    private readonly statements: EntryStatements,
  ) {}

  /** That of the caller's attempt. */
  get account(): string | undefined {
    return this.attempts.current()?.accepted?.delivery.account;
  }

  /** Whether the caller's attempt exists only because of `everyRoute`, and has no ledger. */
  get isFromEveryRoute(): boolean {
    const operation = this.attempts.current()?.operation;
    return operation !== undefined && operation.isFromEveryRoute && !operation.ledger;
  }

  /** Gives the effect's key, or `undefined` if there is no attempt or `manager` is not part of it. */
  add(request: EffectRequest, manager?: EntityManager): string | undefined {
    const attempt = this.attempts.current();
    if (!attempt || (manager && !this.ambient.joins(manager))) return undefined;
    attempt.assertUsable();
    const { key, withdraw } = this.of(attempt).add(request);
    this.attempts.attach({ afterRollback: withdraw });
    return key;
  }

  private of(attempt: Attempt): EnqueuedEffects {
    return draftOf(attempt)?.enqueued ?? this.lists.get(attempt) ?? this.withOwnEntry(attempt);
  }

  /** For an attempt whose owner writes the effects itself. */
  assign(attempt: Attempt, effects: EnqueuedEffects): void {
    this.lists.set(attempt, effects);
  }

  private withOwnEntry(attempt: Attempt): EnqueuedEffects {
    const { operation, accepted } = attempt;
    const { account, key } = accepted?.delivery ?? {};
    const entry = new OwnEntry({
      operation: operation.name,
      account,
      key,
      retention: operation.window,
    });
    let now = 0;
    const writes = (): Sql[] => {
      const editable = entry.close(now);
      return editable.effects.length > 0 ? this.statements.insertWithoutRival(editable) : [];
    };
    const beforeCommit = async (): Promise<void> =>
      void (now = await this.time.now(entry.effects.hasDelays));
    attempt.root.participants.push({ beforeCommit, writes });
    this.assign(attempt, entry.effects);
    return entry.effects;
  }
}
