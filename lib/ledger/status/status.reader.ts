import { Injectable } from '@nestjs/common';
import { Database } from '../../core/database/database.js';
import { Leases } from '../../core/leases/leases.js';
import { RecordRepository } from '../../core/keys/record.repository.js';
import type { StoredOrigin } from '../../core/keys/stored-origin.js';
import { OperationRegistry } from '../../core/operation/operation.registry.js';
import type { OperationStatus } from '../../protocol/status.js';
import { mayHaveRunSinceReview } from '../claim/ledger-action.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { mayBeRunning } from './may-be-running.js';
import { EntrySelection, type OperationSelector } from './entry-selection.js';
import { statusOf } from './entry-status.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { HorizonRepository, type Horizon } from '../storage/horizon.repository.js';
import { LedgerTables } from '../storage/ledger-tables.js';

export type { OperationSelector };

/** Throws if what was found is not the caller's to see. */
type OriginCheck = (stored: StoredOrigin) => void;

/** Works out an operation's status from its lease, its entry and its record. */
@Injectable()
export class StatusReader {
  constructor(
    private readonly database: Database,
    private readonly leases: Leases,
    private readonly operations: OperationRegistry,
    private readonly records: RecordRepository,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly horizons: HorizonRepository,
  ) {}

  async find(selector: OperationSelector): Promise<OperationStatus> {
    for (const selection of this.selectionsOf(selector)) {
      const status = await this.statusIn(selection);
      if (status) return status;
    }
    return this.notFound(selector);
  }

  /** For the status route. `account` is as it is stored. */
  async findForCaller(
    selector: { account: string; operation: string; key: string },
    checkOrigin: OriginCheck,
  ): Promise<OperationStatus> {
    const selection = new EntrySelection(selector.account, selector, this.operations);
    return (await this.statusIn(selection, checkOrigin)) ?? this.notFound(selector);
  }

  /** Newest first, with failed entries last. */
  async entriesOf(selector: OperationSelector): Promise<IdempotencyEntry[]> {
    const found = this.selectionsOf(selector).map((selection) => this.entriesIn(selection));
    return (await Promise.all(found)).flat();
  }

  private selectionsOf(selector: OperationSelector): EntrySelection[] {
    return this.operations
      .accountsFor(selector.account, selector.operation)
      .map((account) => new EntrySelection(account, selector, this.operations));
  }

  private async statusIn(
    selection: EntrySelection,
    checkOrigin?: OriginCheck,
  ): Promise<OperationStatus | undefined> {
    const { leaseIds, keyIds } = selection;
    const { operation } = selection.selector;
    const inProgress: OperationStatus = { operation, state: 'in_progress' };
    // On SQLite a read would wait for the very attempt that it asks about.
    if (leaseIds.some((id) => this.leases.isRunningHere(id))) return inProgress;
    // The lease is checked first, so that an attempt which commits meanwhile shows in the reads below.
    const leases = await Promise.all(leaseIds.map((id) => this.leases.statusOf(id)));
    const isHeld = leases.includes('held');

    const byKey = keyIds.length > 0;
    const [entry] = byKey && !this.tables.exist ? [] : await this.entriesIn(selection);
    if (entry) {
      checkOrigin?.(entry);
      const mayBeOverwritten = mayBeRunning(entry) || (!byKey && entry.state === 'failed');
      if (isHeld && mayBeOverwritten) return inProgress;
      const status = { ...statusOf(entry, await this.entries.effectsOf([entry.id])), operation };
      return byKey && entry.hold === 'never_ran' ? this.asNeverRun(entry, status) : status;
    }

    const declared = this.operations.named(operation);
    const record = byKey
      ? this.records.read(await this.database.query(this.records.selectAny(keyIds)))
      : undefined;
    if (record && (!record.expired || declared?.ledger)) {
      checkOrigin?.(this.records.originOf(record));
      // Its entry may have committed since it was looked for, and knows more.
      const isNew = declared?.ledger && (await this.entriesIn(selection)).length > 0;
      return isNew
        ? this.statusIn(selection, checkOrigin)
        : { operation, state: record.state, responseStatus: record.status };
    }
    if (leases.includes('interrupted')) return { operation, state: 'unknown' };
    return isHeld ? inProgress : undefined;
  }

  private async entriesIn(selection: EntrySelection): Promise<IdempotencyEntry[]> {
    this.tables.assertExist('OperationLedger');
    return selection.ownOf(await this.entries.findBy(selection.where));
  }

  private async notFound(selector: OperationSelector): Promise<OperationStatus> {
    const since = await this.recognizedSince(selector);
    const recognizedSince = since === undefined ? undefined : new Date(since).toISOString();
    const { operation } = selector;
    return { operation, state: 'not_found', ...(recognizedSince && { recognizedSince }) };
  }

  /** A person has found that the key never ran, however long ago it was first sent. */
  private async asNeverRun(
    entry: IdempotencyEntry,
    status: OperationStatus,
  ): Promise<OperationStatus> {
    const horizon = this.horizons.read(
      await this.database.query(this.horizons.select(entry.operation)),
    );
    if (mayHaveRunSinceReview(entry, horizon)) return status;
    return { ...status, recognizedSince: new Date(0).toISOString() };
  }

  /** Since when `not_found` proves that it never ran. `undefined` if it proves nothing. */
  private async recognizedSince({
    operation,
    key,
  }: OperationSelector): Promise<number | undefined> {
    const declared = this.operations.named(operation);
    const name = declared?.name ?? operation;
    const horizon: Horizon = this.tables.exist
      ? this.horizons.read(await this.database.query(this.horizons.select(name)))
      : { now: await this.database.now(), holdsUndated: false };
    let since = horizon.recognizedSince;
    if (declared && !declared.ledger) {
      since = key === undefined ? undefined : horizon.now - declared.window;
    }
    return since === undefined ? undefined : Math.max(since, horizon.gapEnd ?? 0);
  }
}
