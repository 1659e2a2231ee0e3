import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { Semaphore } from '../dialects/semaphore.js';
import { LeaseRepository } from '../leases/lease.repository.js';
import { Leases } from '../leases/leases.js';
import type { Operation } from '../operation/operation.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { ConnectionPool } from '../transaction/connection-pool.js';
import type { CommitParticipant } from '../transaction/scope.js';
import {
  Attempt,
  type AcceptedDelivery,
  type AttemptOptions,
  type AttemptServices,
} from './attempt.js';
import { SpentMark, type MarkStorage } from './spent-mark.js';

/** Creates attempts, and finds the one that the calling code runs in. */
@Injectable()
export class Attempts {
  private readonly services: AttemptServices;

  constructor(
    { dialect }: Database,
    pool: ConnectionPool,
    { queryBesidePool }: Leases,
    private readonly ambient: AmbientTransaction,
    private readonly leases: LeaseRepository,
  ) {
    const { createAppRunner, detach, notify, sharedScope: shared } = ambient;
    this.services = { dialect, pool, queryBesidePool, createAppRunner, detach, notify, shared };
  }

  /** It has no connection yet. Run it with `execute`. */
  create(operation: Operation, options: AttemptOptions = {}): Attempt {
    const attempt = new Attempt(operation, options, this.services, this.current());
    if (options.accepted) attempt.key = new SpentMark(this.storageFor(attempt, options.accepted));
    return attempt;
  }

  /** The attempt that the caller runs in, unless that has committed. */
  current(): Attempt | undefined {
    return this.ambient.current() as Attempt | undefined;
  }

  /** Ties `participant` to the caller's innermost transaction. False outside an attempt. */
  attach(participant: CommitParticipant): boolean {
    return this.ambient.attach(participant);
  }

  private storageFor(attempt: Attempt, { run, lease }: AcceptedDelivery): MarkStorage {
    const { dialect } = this.services;
    let turn: Semaphore | undefined;
    return {
      store: () => {
        const isOpen = attempt.connection.isWanted;
        return run.markSpent(lease, !isOpen || dialect.canChangeNewerRows(attempt.level));
      },
      hasKeptLease: () => lease.isUnbroken,
      inTurn: async (work, runner) => {
        if (!dialect.shared) return (turn ??= new Semaphore()).run(work);
        if (runner === dialect.shared.runner) return work();
        // On SQLite a mark would be part of the attempt's open transaction, and be undone with it.
        if (!attempt.connection.isWanted) await this.ambient.withSharedConnection(work);
      },
      storeOn: async (runner) => {
        // A ledger's mark must also keep the business id, and outlast the window.
        if (attempt.operation.ledger) return false;
        if (!runner.isTransactionActive || runner.connection !== dialect.dataSource) return false;
        // Unlike `store`, this cannot meet a rival's record.
        const update = this.leases.spendIfNeverLost(lease, attempt.operation.window);
        return (await dialect.tryInTransaction?.(runner, update)) ?? false;
      },
    };
  }
}
