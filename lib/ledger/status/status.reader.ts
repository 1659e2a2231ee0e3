import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Database } from '../../storage/database.js';
import { RecordRepository } from '../../keys/record.repository.js';
import type { Identifier } from '../../idempotency.options.js';
import { textOf } from '../../operation/identifier.js';
import { OperationRegistry } from '../../operation/operation.registry.js';
import { keyId, tagOf } from '../../protocol/identity.js';
import type { OperationStatus } from '../../protocol/status.js';
import { mayHaveRunSinceReview } from '../claim/ledger-action.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import { statusOf } from './entry-status.js';
import { EntryRepository } from '../storage/entry.repository.js';
import { HorizonRepository, type Horizon } from '../storage/horizon.repository.js';
import { businessScopeOf, businessTagsOf, storedReferenceOf } from '../identities.js';
import { LedgerTables } from '../storage/ledger-tables.js';

/** Names an operation of one account: by its key, its business id or its resource's reference. */
export type OperationSelector = { account: Identifier; operation: string } & (
  | { key: Identifier; businessId?: undefined; reference?: undefined }
  | { businessId: Identifier; key?: undefined; reference?: undefined }
  | { reference: Identifier; key?: undefined; businessId?: undefined }
);

/** Works out an operation's status from its lock, its entry and its record. */
@Injectable()
export class StatusReader {
  constructor(
    private readonly database: Database,
    private readonly operations: OperationRegistry,
    private readonly records: RecordRepository,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly horizons: HorizonRepository,
  ) {}

  async find(selector: OperationSelector): Promise<OperationStatus> {
    for (const account of this.operations.accountsFor(selector.account, selector.operation)) {
      const status = await this.findUnder(account, selector);
      if (status) return status;
    }
    const since = await this.recognizedSince(selector);
    const recognizedSince = since === undefined ? undefined : new Date(since).toISOString();
    const { operation } = selector;
    return { operation, state: 'not_found', ...(recognizedSince && { recognizedSince }) };
  }

  /** Newest first, with failed entries last. */
  async entriesOf(selector: OperationSelector): Promise<IdempotencyEntry[]> {
    const accounts = this.operations.accountsFor(selector.account, selector.operation);
    return (await Promise.all(accounts.map((each) => this.entriesUnder(each, selector)))).flat();
  }

  private async findUnder(
    account: string,
    selector: OperationSelector,
  ): Promise<OperationStatus | undefined> {
    const { operation } = selector;
    const lock = lockOf(account, selector);
    const inProgress: OperationStatus = { operation, state: 'in_progress' };
    // On SQLite a read would wait for the very attempt that it asks about.
    if (lock && this.database.running.has(lock)) return inProgress;
    // The lock is checked first, so that an attempt which commits meanwhile shows in the reads below.
    const locked = lock !== undefined && (await this.database.isLocked(lock));

    const byKey = selector.key !== undefined;
    const [entry] = byKey && !this.tables.exist ? [] : await this.entriesUnder(account, selector);
    if (entry) {
      const mayBeRunning = entry.local === 'unfinished' || (!byKey && entry.state === 'failed');
      if (locked && mayBeRunning) return inProgress;
      const status = statusOf(entry, await this.entries.effectsOf([entry.id]));
      return byKey && entry.hold === 'never_ran' ? this.vouchFor(entry, status) : status;
    }

    const declared = this.operations.named(operation);
    const record =
      byKey && lock
        ? this.records.read(await this.database.query(this.records.select(lock)))
        : undefined;
    if (record && (!record.expired || declared?.ledger)) {
      // Its entry may have committed since it was looked for, and knows more.
      const isNew = declared?.ledger && (await this.entriesUnder(account, selector)).length > 0;
      return isNew
        ? this.findUnder(account, selector)
        : { operation, state: record.state, responseStatus: record.status };
    }
    return locked ? inProgress : undefined;
  }

  private async entriesUnder(
    account: string,
    selector: OperationSelector,
  ): Promise<IdempotencyEntry[]> {
    this.tables.assertExist('OperationLedger');
    const { operation, key, businessId } = selector;
    let found: IdempotencyEntry[];
    if (key !== undefined) {
      found = await this.entries.findBy({ id: keyId(account, operation, textOf(key, 'The key')) });
    } else if (businessId !== undefined) {
      const id = textOf(businessId, 'The business id');
      found = await this.entries.findBy(businessTagsOf(account, operation, id));
    } else {
      const reference = textOf(selector.reference, 'The key, business id or reference');
      const tagged = await this.entries.findBy({
        referenceTag: In([tagOf(reference), tagOf(storedReferenceOf(reference))]),
        accountTag: tagOf(account),
      });
      found = tagged.filter((entry) => entry.account === account && entry.operation === operation);
    }
    const failed = (entry: IdempotencyEntry): number => Number(entry.state === 'failed');
    return found.sort((a, b) => failed(a) - failed(b) || b.acceptedAt - a.acceptedAt);
  }

  /** A person has found that the key never ran, however long ago it was first sent. */
  private async vouchFor(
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
    const horizon: Horizon = this.tables.exist
      ? this.horizons.read(await this.database.query(this.horizons.select(operation)))
      : { now: await this.database.now(), holdsUndated: false };
    const declared = this.operations.named(operation);
    let since = horizon.recognizedSince;
    if (declared && !declared.ledger) {
      since = key === undefined ? undefined : horizon.now - declared.window;
    }
    return since === undefined ? undefined : Math.max(since, horizon.gapEnd ?? 0);
  }
}

function lockOf(
  account: string,
  { operation, key, businessId }: OperationSelector,
): string | undefined {
  if (key !== undefined) return keyId(account, operation, textOf(key, 'The key'));
  if (businessId === undefined) return undefined;
  return businessScopeOf(account, operation, textOf(businessId, 'The business id'));
}
