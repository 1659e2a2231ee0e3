import type { Dialect } from '../../database/dialect.js';
import { sql, type Row, type Sql } from '../../database/sql.js';
import type { Claim, Found, KeyClaim } from '../../keys/claim.js';
import type { Keyring } from '../../keys/keyring.js';
import type { ClaimResult, CommitPlan, Run } from '../../keys/claim-result.js';
import type { FoundRecord } from '../../keys/record.repository.js';
import type { Delivery } from '../../operation/delivery.js';
import type { LedgerTerms } from '../../operation/operation.js';
import { isFromElsewhere } from '../../operation/origin.js';
import { tagOf } from '../../protocol/identity.js';
import { sealDescription } from '../description.js';
import type { IdempotencyEntry, LocalState } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import { EntryDraft, type DraftSource } from './entry-draft.js';
import { EditableEntry } from '../storage/editable-entry.js';
import { isInline } from '../status/derived-columns.js';
import { statusOf } from '../status/entry-status.js';
import type { EntryStatements } from '../storage/entry-statements.js';
import type { HorizonRepository } from '../storage/horizon.repository.js';
import { businessScopeOf, businessTagsOf, intentIdOf } from '../identities.js';
import type { LedgerTables } from '../storage/ledger-tables.js';
import { entryToFollow } from './refused-entries.js';
import { held, HOLD_REASONS, REFUSALS } from './refusals.js';
import { chooseLedgerAction, type LedgerFacts, type HoldCause } from './ledger-action.js';

export interface LedgerStores {
  readonly dialect: Dialect;
  readonly tables: LedgerTables;
  readonly statements: EntryStatements;
  readonly horizons: HorizonRepository;
  readonly commitments: Keyring;
  readonly keyring: Keyring;
}

type ReadName =
  'committing' | 'entries' | 'horizon' | 'effects' | 'rivalEffects' | 'intent' | 'record';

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
    return [...this.key.writes(plan), ...this.draft.finalWrites(plan)];
  }
}

/** A key's claim on a ledger route: the record answers while it can, and the ledger after that. */
export class LedgerClaim implements Claim {
  readonly id: string;
  readonly locks: string[];
  private readonly intentId?: string;
  private readonly startedAt = performance.now();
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
    const businessLock =
      businessId === undefined
        ? this.intentId
        : businessScopeOf(account, operation.name, businessId);
    this.locks = businessLock ? [...key.locks, businessLock] : key.locks;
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
    const found = entries.read(read.entries);
    const entry = found.find(({ id }) => id === key.id);
    const record = key.records.read(read.record);
    if (record && !record.expired && (record.response || !entry)) return key.answerFrom(record);

    const horizon = stores.horizons.read(read.horizon);
    const { now, recognizedSince = now, gapEnd, gapDeclaredAt, holdsUndated } = horizon;
    const [intent] = intents.read(read.intent);
    const own = effects.read(read.effects);
    const rivals = found.filter(({ id }) => id !== key.id);
    const refused = read.rivalEffects && entryToFollow(rivals, effects.read(read.rivalEffects));
    const facts: LedgerFacts = {
      now,
      locked,
      window: delivery.operation.window,
      entry: entry && {
        ...entry,
        parameters: isFromElsewhere(entry.origin, delivery)
          ? 'different'
          : stores.commitments.compare(entry.commitment, delivery.digest),
        calledElsewhere: own.some(
          (effect) => isInline(effect) && effect.authority !== ledger.external?.authority,
        ),
      },
      expiredRecord: record && key.compareWith(record),
      rivals: refused ? [] : rivals,
      intent: this.intentId === undefined ? undefined : this.checkIntent(intent, now),
      firstSent: delivery.firstSent,
      recognizedSince,
      gapEnd,
      gapDeclaredAt,
      holdsUndated,
    };
    const action = chooseLedgerAction(facts, ledger);

    const stored = entry && new EditableEntry(entry, own, now);
    const started =
      horizon.recognizedSince === undefined ? [stores.horizons.start(delivery.operation.name)] : [];
    if (typeof action === 'object') {
      const editable = stored ?? new EditableEntry(this.newEntry('unknown', now), [], now);
      // Another entry may have this business id, so the unique index needs a different `permit`.
      if (entry ? entry.hold === 'never_ran' : rivals.length > 0) {
        editable.change({ local: 'unknown', state: 'unknown', permit: tagOf(key.id) });
      }
      return { ...held(), writes: [...started, ...this.hold(editable, action.hold, !entry)] };
    }
    if (action === 'run' || action === 'resume') {
      const source =
        action === 'resume' && stored
          ? ({ editable: stored, start: 'resumed' } as const)
          : this.accept(now, stored, refused);
      const { startedAt } = this;
      const draft = new EntryDraft({ ...source, delivery, ledger, startedAt }, stores.statements);
      return new LedgerRun(key, draft, [...started, ...draft.firstWrites()]);
    }
    if (action !== 'reconcile') return REFUSALS[action]();
    return { kind: 'reconciled', status: statusOf(entry as IdempotencyEntry, own) };
  }

  /** The entry of a first run. `reviewed` is the key's own, if a person found that it never ran. */
  private accept(
    now: number,
    reviewed: EditableEntry | undefined,
    refused: IdempotencyEntry | undefined,
  ): Pick<DraftSource, 'editable' | 'start' | 'intentId'> {
    const entry = this.newEntry('unfinished', now);
    const editable = reviewed ?? new EditableEntry(entry, [], now);
    if (reviewed) {
      // The decision is stored only once, so only one delivery can replace the entry.
      reviewed.addDecision('admitted');
      reviewed.change({ ...entry, version: reviewed.entry.version });
    }
    if (refused) {
      editable.change({ follows: refused.id });
      if (!this.intentId) editable.change({ permit: tagOf('follows', refused.id) });
      editable.addDecision('followed', {}, refused.id);
    }
    return { editable, start: reviewed ? 'reviewed' : 'new', intentId: this.intentId };
  }

  /** The order matters: if another attempt commits between two reads, the later one must show it. */
  private get reads(): [ReadName, Sql][] {
    if (this.planned) return this.planned;
    const { key, delivery, ledger, intentId } = this;
    const { dialect, statements, horizons } = this.stores;
    const reads: [ReadName, Sql][] = (this.planned = []);
    // A killed process loses its lock while its commit may still be running, so ask about that too.
    if (ledger.external) {
      reads.push(['committing', sql`SELECT ${dialect.isCommitting(key.id)} AS committing`]);
    }
    reads.push(['entries', statements.selectWithRivals(key.id, delivery)]);
    reads.push(['horizon', horizons.select(delivery.operation.name)]);
    // Under `reject`, no answer lists an entry's effects.
    if (ledger.afterWindow !== 'reject' || ledger.external) {
      reads.push(['effects', statements.selectEffects(key.id)]);
    }
    if (ledger.freeOnRefusal && delivery.businessId !== undefined) {
      const tags = businessTagsOf(delivery.account, delivery.operation.name, delivery.businessId);
      reads.push(['rivalEffects', statements.selectEffectsOfRivals(tags)]);
    }
    if (intentId) reads.push(['intent', statements.selectIntent(intentId)]);
    // The record is read again, since a new entry without its record would look like an expired key.
    reads.push(['record', key.records.select(key.id)]);
    return reads;
  }

  private checkIntent(intent: IdempotencyIntent | undefined, now: number): LedgerFacts['intent'] {
    const { account, operation, businessId = null, digest } = this.delivery;
    const valid =
      intent?.spentBy === null &&
      intent.expiresAt > now &&
      intent.scope === businessScopeOf(account, operation.name, businessId) &&
      this.stores.commitments.compare(intent.commitment, digest) === 'same';
    return valid ? 'valid' : 'invalid';
  }

  /** A dispatcher may be settling the entry's effects meanwhile, so its state is left alone. */
  private hold(editable: EditableEntry, cause: HoldCause, isNew: boolean): Sql[] {
    const attentionSince = Math.min(editable.entry.attentionSince ?? editable.now, editable.now);
    editable.change({ hold: 'open', sweepAt: null, attentionSince });
    editable.addDecision('held', { reason: HOLD_REASONS[cause] });
    const { statements } = this.stores;
    if (isNew) return statements.insert(editable);

    // A sweep may have taken the entry since it was read. The hold then needs a new entry.
    const substitute: IdempotencyEntry = {
      ...this.newEntry('unknown', editable.now),
      ...editable.entryChanges,
      permit: tagOf(this.key.id),
    };
    return [...statements.update([editable]), statements.insertUnlessPresent(substitute)];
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
      freeOnRefusal: this.ledger.freeOnRefusal ? 1 : null,
      follows: null,
      origin: this.delivery.origin ?? null,
      description: sealDescription(this.stores.keyring, this.key.id, this.delivery),
      alert: null,
    };
  }
}
