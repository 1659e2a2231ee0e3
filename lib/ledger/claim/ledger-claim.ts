import type { Dialect } from '../../database/dialect.js';
import { sql, type Row, type Sql } from '../../database/sql.js';
import type { Claim, Found, KeyClaim } from '../../keys/claim.js';
import type { Keyring } from '../../keys/keyring.js';
import type { ClaimResult, CommitPlan, Run } from '../../keys/claim-result.js';
import type { FoundRecord } from '../../keys/record.repository.js';
import type { Delivery } from '../../operation/delivery.js';
import type { LedgerTerms } from '../../operation/operation.js';
import { tagOf } from '../../protocol/identity.js';
import type { IdempotencyEntry, LocalState } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import { EntryDraft } from './entry-draft.js';
import { EditableEntry } from '../storage/editable-entry.js';
import { statusOf } from '../status/entry-status.js';
import type { EntryRepository } from '../storage/entry.repository.js';
import type { HorizonRepository } from '../storage/horizon.repository.js';
import { businessScopeOf, businessTagsOf, intentIdOf } from '../identities.js';
import type { LedgerTables } from '../storage/ledger-tables.js';
import { held, HOLD_REASONS, REFUSALS } from './refusals.js';
import { chooseLedgerAction, type Facts, type HoldCause } from './ledger-action.js';

export interface LedgerStores {
  readonly dialect: Dialect;
  readonly tables: LedgerTables;
  readonly entries: EntryRepository;
  readonly horizons: HorizonRepository;
  readonly commitments: Keyring;
}

type ReadName = 'committing' | 'entries' | 'horizon' | 'effects' | 'intent' | 'record';

export class LedgerRun implements Run {
  readonly kind = 'run';

  constructor(
    private readonly key: KeyClaim,
    readonly draft: EntryDraft,
    readonly first: Sql[],
  ) {}

  get isCertain(): boolean {
    return this.draft.isCertain;
  }

  writes(plan: CommitPlan): Sql[] {
    return [...this.key.writes(plan), ...this.draft.closing(plan)];
  }
}

/** A key's claim on a ledger route: the record answers while it can, and the ledger after that. */
export class LedgerClaim implements Claim {
  readonly id: string;
  readonly locks: string[];
  private readonly intentId?: string;
  private planned?: [ReadName, Sql][];

  constructor(
    private readonly key: KeyClaim,
    private readonly delivery: Delivery,
    private readonly ledger: LedgerTerms,
    private readonly stores: LedgerStores,
  ) {
    const { account, operation, businessId, intent } = delivery;
    this.id = key.id;
    this.intentId = intent === undefined ? undefined : intentIdOf(intent);
    const rivalry =
      businessId === undefined
        ? this.intentId
        : businessScopeOf(account, operation.name, businessId);
    this.locks = rivalry ? [...key.locks, rivalry] : key.locks;
  }

  furtherReads(record: FoundRecord | undefined): Sql[] {
    if (record && !record.expired && record.response) return [];
    return this.reads.map(([, statement]) => statement);
  }

  evaluate({ rows = [], ...first }: Found): ClaimResult {
    const { key, delivery, ledger, stores } = this;
    if (rows.length === 0) return key.evaluate(first);

    const { entries, effects, intents } = stores.tables.all;
    const read: Partial<Record<ReadName, Row[]>> = Object.fromEntries(
      this.reads.map(([name], position) => [name, rows[position]]),
    );
    const locked = first.locked && !Number(read.committing?.[0]?.committing);
    const found = read.entries?.map((row) => entries.read(row)) ?? [];
    const entry = found.find(({ id }) => id === key.id);
    const record = key.records.read(read.record);
    if (record && !record.expired && (record.response || !entry)) return key.answerFrom(record);

    const horizon = stores.horizons.read(read.horizon);
    const { now, recognizedSince = now, gapEnd, holdsUndated } = horizon;
    const [intent] = read.intent?.map((row) => intents.read(row)) ?? [];
    const facts: Facts = {
      now,
      locked,
      window: delivery.operation.window,
      entry: entry && {
        ...entry,
        parameters: stores.commitments.compare(entry.commitment, delivery.digest),
      },
      expiredRecord: record && key.compareWith(record),
      rivals: found.filter(({ id }) => id !== key.id),
      intent: this.intentId === undefined ? undefined : this.judgeIntent(intent, now),
      firstSent: delivery.firstSent,
      recognizedSince,
      gapEnd,
      holdsUndated,
    };
    const ruling = chooseLedgerAction(facts, ledger);

    const fileOr = (local: LocalState): EditableEntry => {
      const own = read.effects?.map((row) => effects.read(row)) ?? [];
      return new EditableEntry(entry ?? this.newEntry(local, now), entry ? own : [], now);
    };
    const started =
      horizon.recognizedSince === undefined ? [stores.horizons.start(delivery.operation.name)] : [];
    if (typeof ruling === 'object') {
      const file = fileOr('unknown');
      // Another entry has this business id. Use a different `permit`, or the unique index rejects this one.
      if (!entry && facts.rivals.length > 0) file.change({ permit: tagOf(key.id) });
      return { ...held(), writes: [...started, ...this.hold(file, ruling.hold, !entry)] };
    }
    if (ruling === 'run' || ruling === 'resume') {
      const resumed = ruling === 'resume';
      const intentId = resumed ? undefined : this.intentId;
      const origin = { delivery, ledger, file: fileOr('unfinished'), resumed, intentId };
      const draft = new EntryDraft(origin, stores.entries, stores.tables);
      return new LedgerRun(key, draft, [...started, ...draft.opening()]);
    }
    if (ruling !== 'reconcile') return REFUSALS[ruling]();
    const file = fileOr('unknown');
    return { kind: 'reconciled', status: statusOf(file.entry, file.effects) };
  }

  /** In an order in which an attempt that commits meanwhile shows in the last that it concerns. */
  private get reads(): [ReadName, Sql][] {
    if (this.planned) return this.planned;
    const { key, delivery, ledger, intentId } = this;
    const { dialect, entries, horizons, tables } = this.stores;
    const { intents } = tables.all;
    const reads: [ReadName, Sql][] = (this.planned = []);
    // Only the lock tells a dead attempt from a running one, and a kill frees it ahead of the commit.
    if (ledger.external) {
      reads.push(['committing', sql`SELECT ${dialect.isCommitting(key.id)} AS committing`]);
    }
    reads.push(['entries', entries.selectWithRivals(key.id, delivery)]);
    reads.push(['horizon', horizons.select(delivery.operation.name)]);
    // Under `reject`, no answer lists an entry's effects.
    if (ledger.afterWindow !== 'reject' || ledger.external) {
      reads.push(['effects', entries.selectEffects([key.id])]);
    }
    if (intentId) reads.push(['intent', intents.select(sql`${intents.column.id} = ${intentId}`)]);
    // Again, since an entry without its record would pass for a key that has expired.
    reads.push(['record', key.records.select(key.id)]);
    return reads;
  }

  private judgeIntent(intent: IdempotencyIntent | undefined, now: number): Facts['intent'] {
    const { account, operation, businessId = null, digest } = this.delivery;
    const valid =
      intent?.spentBy === null &&
      intent.expiresAt > now &&
      intent.scope === businessScopeOf(account, operation.name, businessId) &&
      this.stores.commitments.compare(intent.commitment, digest) === 'same';
    return valid ? 'valid' : 'invalid';
  }

  /** A dispatcher may be settling the entry's effects meanwhile, so its state is left alone. */
  private hold(file: EditableEntry, cause: HoldCause, isNew: boolean): Sql[] {
    const attentionSince = Math.min(file.entry.attentionSince ?? file.now, file.now);
    file.change({ hold: 'open', sweepAt: null, attentionSince });
    file.decide('held', { reason: HOLD_REASONS[cause] });
    const { entries } = this.stores;
    if (isNew) return entries.inserts(file);

    // A sweep may have taken the entry since it was read. The hold then stands on a new one.
    const substitute: IdempotencyEntry = {
      ...this.newEntry('unknown', file.now),
      ...file.entryChanges,
      permit: tagOf(this.key.id),
    };
    return [...entries.updates([file]), entries.insertUnlessPresent(substitute)];
  }

  private newEntry(local: LocalState, now: number): IdempotencyEntry {
    const { account, key, businessId, digest, operation } = this.delivery;
    const { startsAt, duration } = this.ledger.retention;
    const intentId = local === 'unknown' ? undefined : this.intentId;
    // With no business id, the intent stands in for one in the unique index.
    const subject = businessId ?? intentId;
    const tags = subject === undefined ? null : businessTagsOf(account, operation.name, subject);
    return {
      id: this.key.id,
      accountTag: tagOf(account),
      keyTag: tagOf(key),
      businessTag: tags?.businessTag ?? null,
      businessScope: tags?.businessScope ?? null,
      permit: tags && (intentId ? tagOf(intentId) : '0'),
      reference: null,
      referenceTag: null,
      acceptedAt: now,
      retention: duration,
      retainUntil: startsAt === 'acceptance' ? now + duration : null,
      sweepAt: null,
      attentionSince: null,
      version: 0,
      responseStatus: null,
      account,
      operation: operation.name,
      businessId: businessId ?? null,
      commitment: this.stores.commitments.fingerprint(digest),
      local,
      state: 'unknown',
      hold: null,
    };
  }
}
