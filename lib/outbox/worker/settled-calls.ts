import { Inject, Injectable, Logger } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { QueryRunner } from 'typeorm';
import { isConflict } from '../../core/dialects/session.js';
import type { Sql } from '../../core/dialects/sql.js';
import type { IdempotencyModuleOptions } from '../../core/idempotency.options.js';
import { OPTIONS } from '../../core/idempotency.tokens.js';
import { Keyring } from '../../core/keys/keyring.js';
import { EnqueuedEffects } from '../../ledger/claim/enqueued-effects.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { followUpOriginOf } from '../../ledger/identities.js';
import type { EditableEntry } from '../../ledger/storage/editable-entry.js';
import { EntryStatements } from '../../ledger/storage/entry-statements.js';
import { EntryRepository, type EditOptions } from '../../ledger/storage/entry.repository.js';
import { HorizonRepository } from '../../ledger/storage/horizon.repository.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { resolveOperation, type Operation } from '../../core/operation/operation.js';
import { Database } from '../../core/database/database.js';
import { Attempts } from '../../core/attempt/attempts.js';
import type { AttemptConnection } from '../../core/transaction/attempt-connection.js';
import { AttemptEffects } from '../api/attempt-effects.js';
import type { Effect, EffectOutcome } from '../api/effect-handler.decorator.js';
import type { Finding } from '../machine/effect-machine.js';
import { backoff } from '../machine/pauses.js';
import { describeFailure, EffectSender } from './effect-sender.js';
import type { Lease } from '../storage/effect-leases.js';
import { markCalled } from '../storage/effect-results.js';
import type { Handler } from './handler.registry.js';
import { openReason } from '../storage/reason.js';

/** How often one try runs again after a deadlock or a serialization failure. */
const MAX_CONFLICTS = 10;
const CONFLICT_PAUSE = { initial: 20, max: 1000 };

/** Runs a handler's `settled` in a transaction that also records that the call has been made. */
@Injectable()
export class SettledCalls {
  private readonly logger = new Logger('Idempotency');
  private readonly operations = new WeakMap<Handler, Operation>();

  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly database: Database,
    private readonly attempts: Attempts,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly statements: EntryStatements,
    private readonly horizons: HorizonRepository,
    private readonly attemptEffects: AttemptEffects,
    private readonly sender: EffectSender,
    private readonly keyring: Keyring,
  ) {}

  /** Gives what is still to be saved: nothing if the call has committed, and `unknown` if it failed. */
  async make(handler: Handler, lease: Lease): Promise<Finding | undefined> {
    // Another process settled the effect, and could not know that there is nothing to call.
    if (!handler.provider.settled) return { state: 'confirmed' };
    return (await this.call(handler, lease)) ? undefined : { state: 'unknown' };
  }

  /**
   * True if it has committed. A conflict uses up no try: under strict isolation, the calls of one
   * operation conflict on its entry, whatever the app writes.
   */
  private async call(handler: Handler, lease: Lease): Promise<boolean> {
    const deadline = performance.now() + handler.callTimeout;
    for (let conflicts = 0; ; conflicts++) {
      try {
        await this.transact(handler, lease, deadline - performance.now());
        return true;
      } catch (error) {
        const pause = backoff(conflicts + 1, CONFLICT_PAUSE);
        const mayRepeat = conflicts < MAX_CONFLICTS && performance.now() + pause < deadline;
        if (!mayRepeat || !isConflict(error)) {
          this.logger.warn(describeFailure('settled', lease.before, handler, 'has failed', error));
          return false;
        }
        await sleep(pause);
      }
    }
  }

  private async transact(handler: Handler, lease: Lease, timeout: number): Promise<void> {
    const { before } = lease;
    const attempt = this.attempts.create(this.operationOf(handler));
    const { connection, root } = attempt;
    const followUps = new EnqueuedEffects(followUpOriginOf(before.id, before.state));
    this.attemptEffects.assign(attempt, followUps);

    const work = async (effect: Effect): Promise<void> => {
      await handler.provider.settled?.(effect, this.outcomeOf(before));
      let inserts: Sql[] = [];
      // Last of the participants, so that the entry is locked only briefly.
      const beforeCommit = async (): Promise<void> =>
        void (inserts = await this.record(lease, followUps, connection));
      root.participants.push({ beforeCommit, writes: () => inserts });
      await attempt.commit();
    };
    await attempt.execute(() =>
      this.sender.invoke('settled', before, timeout, (effect) => attempt.run(() => work(effect))),
    );
  }

  /** Marks the call as made, and gives the inserts of what it has enqueued. */
  private async record(
    lease: Lease,
    followUps: EnqueuedEffects,
    connection: AttemptConnection,
  ): Promise<Sql[]> {
    // On MySQL the attempt makes a read fresh by gap locks, on which the inserts of two calls would
    // deadlock. Its bare runner may show an old snapshot, but follow-ups keep the entry open anyway.
    const options = {
      othersRunner: followUps.size > 0 ? () => connection.session?.runner : undefined,
    };
    const inserts = await this.edit(lease, options, async (editable, effect, transaction) => {
      markCalled(editable, effect);
      const added = await this.withoutStored(editable, followUps.close(editable), connection);
      if (added.length > 0) await this.markUnknownIfInGap(editable, added, transaction);
      editable.effects.push(...added);
      return this.statements.insertEffects(added);
    });
    if (!inserts) throw new DOMException('Another worker has taken the call over.', 'AbortError');
    if (inserts.length === 0 && followUps.size > 0) {
      // All were stored already, so no follow-up will mend what the old snapshot has shown.
      const { id, entryId } = lease.before;
      await this.entries.edit([entryId], ([editable]) => editable?.updateDerivedColumns(), {
        effectIds: [id],
      });
    }
    return inserts;
  }

  /** After a correction, an earlier call with the same outcome may have enqueued them already. */
  private async withoutStored(
    { entry }: EditableEntry,
    followUps: IdempotencyEffect[],
    { session }: AttemptConnection,
  ): Promise<IdempotencyEffect[]> {
    // Most entries have no decision, and so no correction.
    if (followUps.length === 0 || entry.version === 0) return followUps;
    // The bare runner takes no gap locks, and its snapshot is newer than any earlier call.
    const { effects } = this.tables.all;
    const query = effects.select(['id']).whereInIds(followUps.map(({ id }) => id));
    const stored = await this.database.select(query, session?.runner);
    return followUps.filter(({ id }) => !stored.some((row) => row.id === id));
  }

  /** After a restore, the lost database may have made this call and sent its follow-ups already. */
  private async markUnknownIfInGap(
    { entry }: EditableEntry,
    followUps: IdempotencyEffect[],
    transaction: QueryRunner,
  ): Promise<void> {
    const rows = await this.database.query(this.horizons.select(entry.operation), transaction);
    const { gapEnd } = this.horizons.read(rows);
    if (gapEnd === undefined || entry.acceptedAt > gapEnd) return;
    const doubt = { state: 'unknown', firstSentAt: entry.acceptedAt, lastSentAt: gapEnd };
    for (const followUp of followUps) Object.assign(followUp, doubt);
  }

  /** Changes nothing, and gives `undefined`, if the lease has been lost. */
  private edit<T>(
    { before: { id, entryId }, token }: Lease,
    options: EditOptions,
    change: (
      editable: EditableEntry,
      effect: IdempotencyEffect,
      transaction: QueryRunner,
    ) => T | Promise<T>,
  ): Promise<T | undefined> {
    return this.entries.edit(
      [entryId],
      ([editable], transaction) => {
        const effect = editable?.effects[0];
        return editable && effect?.token === token
          ? change(editable, effect, transaction)
          : undefined;
      },
      { ...options, effectIds: [id] },
    );
  }

  private outcomeOf(effect: IdempotencyEffect): EffectOutcome {
    return {
      state: effect.state === 'confirmed' ? 'confirmed' : 'failed',
      reference: effect.reference ?? undefined,
      reason: openReason(this.keyring, effect),
    };
  }

  private operationOf(handler: Handler): Operation {
    const { name, callTimeout: timeout } = handler;
    const { ambient, isolation } = this.options;
    const operation =
      this.operations.get(handler) ??
      resolveOperation({ name, options: { timeout, ambient, isolation }, owner: name }, {});
    this.operations.set(handler, operation);
    return operation;
  }
}
