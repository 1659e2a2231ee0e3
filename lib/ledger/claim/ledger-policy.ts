import type { Changes, Write } from '../../core/dialects/session.js';
import type { Row, Sql } from '../../core/dialects/sql.js';
import { callerKeyOf } from '../../core/keys/caller-key.js';
import type { ClaimPolicy, Found } from '../../core/keys/claim-policy.js';
import type { KeyPolicy } from '../../core/keys/key-policy.js';
import type { Keyring } from '../../core/keys/keyring.js';
import type { ClaimResult, CommitPlan, Run, SpendableLease } from '../../core/keys/claim-result.js';
import type { FoundRecord } from '../../core/keys/record.repository.js';
import type { Delivery } from '../../core/operation/delivery.js';
import type { LedgerTerms } from '../../core/operation/operation.js';
import { tagOf } from '../../protocol/identity.js';
import { isApproved } from '../commitments.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import type { IdempotencyIntent } from '../entities/intent.entity.js';
import { BusinessScopes } from './business-scopes.js';
import { EntryDraft, type DraftSource } from './entry-draft.js';
import { EditableEntry } from '../storage/editable-entry.js';
import { isInline } from '../status/derived-columns.js';
import { statusOf } from '../status/entry-status.js';
import type { EntryStatements } from '../storage/entry-statements.js';
import type { HorizonRepository } from '../storage/horizon.repository.js';
import { intentIdOf } from '../identities.js';
import type { LedgerTables } from '../storage/ledger-tables.js';
import { newEntry, type EntrySource } from './new-entry.js';
import { entryToFollow } from './refused-entries.js';
import { held, HOLD_REASONS, REFUSALS } from './refusals.js';
import { chooseLedgerAction, type LedgerFacts, type HoldCause } from './ledger-action.js';

export interface LedgerStores {
  readonly tables: LedgerTables;
  readonly statements: EntryStatements;
  readonly horizons: HorizonRepository;
  readonly commitments: Keyring;
  readonly keyring: Keyring;
}

type ReadName = 'entries' | 'horizon' | 'effects' | 'rivalEffects' | 'intent' | 'record';

export class LedgerRun implements Run {
  readonly kind = 'run';

  constructor(
    private readonly key: KeyPolicy,
    readonly draft: EntryDraft,
    readonly first: Write[],
  ) {}

  get isCertain(): boolean {
    return this.draft.isCertain;
  }

  markSpent(lease: SpendableLease, canChangeRows: boolean): Promise<void> {
    return this.draft.markSpent(lease, canChangeRows);
  }

  changes(plan: CommitPlan): Changes {
    return { writes: this.draft.finalWrites(plan), record: this.key.recordOf(plan) };
  }
}

/** A key's policy on a ledger route: the record answers while it can, and the ledger after that. */
export class LedgerPolicy implements ClaimPolicy {
  readonly leaseIds: string[];
  readonly recordIds: string[];
  private readonly scopes: BusinessScopes;
  private readonly intentId?: string;
  private readonly startedAt = performance.now();
  private planned?: [ReadName, Sql][];

  constructor(
    private readonly key: KeyPolicy,
    private readonly delivery: Delivery,
    private readonly ledger: LedgerTerms,
    private readonly stores: LedgerStores,
  ) {
    this.recordIds = key.recordIds;
    this.scopes = new BusinessScopes(delivery);
    this.intentId = delivery.intent === undefined ? undefined : intentIdOf(delivery.intent);
    // With no business id, only the intent's lease keeps two keys from spending it.
    const ofIntent = delivery.businessId === undefined && this.intentId ? [this.intentId] : [];
    this.leaseIds = [...key.leaseIds, ...this.scopes.leaseIds, ...ofIntent];
  }

  furtherReads(record: FoundRecord | undefined): Sql[] {
    const answers = record && !record.expired && record.response;
    if (answers && this.key.owns(record.id, record.fingerprint)) return [];
    return this.reads.map(([, statement]) => statement);
  }

  evaluate({ rows = [], ...first }: Found): ClaimResult {
    const { key, delivery, ledger, stores } = this;
    if (rows.length === 0) return key.evaluate(first);

    const { entries, effects, intents } = stores.tables.all;
    const read: Partial<Record<ReadName, Row[]>> = Object.fromEntries(
      this.reads.map(([name], position) => [name, rows[position]]),
    );
    const found = entries.read(read.entries);
    const entry = found.find(({ id, commitment }) => key.owns(id, commitment));
    const record = key.records.read(
      read.record?.filter(({ id, fingerprint }) => key.owns(String(id), String(fingerprint))),
    );
    if (record && !record.expired && (record.response || !entry)) return key.answerFrom(record);
    const storedOrigin = entry ?? (record && key.records.originOf(record));
    const refusal = storedOrigin && key.refusalOfOrigin(storedOrigin);
    if (refusal) return refusal;

    const horizon = stores.horizons.read(read.horizon);
    const { now, recognizedSince = now, gapEnd, gapDeclaredAt, holdsUndated } = horizon;
    const [intent] = intents.read(read.intent);
    const own = effects
      .read(read.effects)
      .filter(({ entryId }) => entryId === entry?.id)
      .sort((a, b) => a.position - b.position);
    const rivals = found.filter((each) => each.id !== entry?.id && this.scopes.isRival(each));
    const refused = read.rivalEffects && entryToFollow(rivals, effects.read(read.rivalEffects));
    const facts: LedgerFacts = {
      now,
      hasLease: first.hasLease,
      window: delivery.operation.window,
      entry: entry && {
        ...entry,
        parameters: stores.commitments.compare(entry.commitment, delivery, callerKeyOf(delivery)),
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

    const entrySource: EntrySource = {
      // An entry keeps the id that it has, since its downstream keys derive from it.
      id: entry?.id ?? key.id,
      ...this.scopes.placeBeside(entry ? [entry, ...rivals] : rivals),
      now,
      delivery,
      ledger,
      intentId: this.intentId,
      commitments: stores.commitments,
      keyring: stores.keyring,
    };
    const stored = entry && new EditableEntry(entry, own, now);
    const started =
      horizon.recognizedSince === undefined ? [stores.horizons.start(delivery.operation.name)] : [];
    if (typeof action === 'object') {
      const editable = stored ?? new EditableEntry(newEntry('unknown', entrySource), [], now);
      // Another entry may have this business id, so the unique index needs a different `permit`.
      if (entry ? entry.hold === 'never_ran' : rivals.length > 0) {
        editable.change({ local: 'unknown', state: 'unknown', permit: tagOf(entrySource.id) });
      }
      const writes = this.hold(editable, action.hold, entry && entrySource);
      return { ...held(), writes: [...started, ...writes] };
    }
    if (action === 'run' || action === 'resume') {
      const source =
        action === 'resume' && stored
          ? ({ editable: stored, start: 'resumed' } as const)
          : this.accept(entrySource, stored, refused, intent);
      const { startedAt } = this;
      const draft = new EntryDraft({ ...source, delivery, ledger, startedAt }, stores.statements);
      return new LedgerRun(key, draft, [...started, ...draft.firstWrites()]);
    }
    if (action !== 'reconcile') return REFUSALS[action]();
    return { kind: 'reconciled', status: statusOf(entry as IdempotencyEntry, own) };
  }

  /** The entry of a first run. `reviewed` is the key's own, if a person found that it never ran. */
  private accept(
    source: EntrySource,
    reviewed: EditableEntry | undefined,
    refused: IdempotencyEntry | undefined,
    intent: IdempotencyIntent | undefined,
  ): Pick<DraftSource, 'editable' | 'start' | 'intent' | 'follows'> {
    const entry = newEntry('unfinished', source);
    const editable = reviewed ?? new EditableEntry(entry, [], source.now);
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
    return { editable, start: reviewed ? 'reviewed' : 'new', intent, follows: refused };
  }

  /** The order matters: if another attempt commits between two reads, the later one must show it. */
  private get reads(): [ReadName, Sql][] {
    if (this.planned) return this.planned;
    const { key, delivery, ledger, intentId } = this;
    const { statements, horizons } = this.stores;
    const reads: [ReadName, Sql][] = (this.planned = []);
    const { tags } = this.scopes;
    reads.push(['entries', statements.selectWithRivals(key.recordIds, tags)]);
    reads.push(['horizon', horizons.select(delivery.operation.name)]);
    // Under `reject`, no answer lists an entry's effects.
    if (ledger.afterWindow !== 'reject' || ledger.external) {
      reads.push(['effects', statements.selectEffects(key.recordIds)]);
    }
    if (ledger.freeOnRefusal && tags.length > 0) {
      reads.push(['rivalEffects', statements.selectEffectsOfRivals(tags)]);
    }
    if (intentId) reads.push(['intent', statements.selectIntent(intentId)]);
    // The record is read again, since a new entry without its record would look like an expired key.
    reads.push(['record', key.records.selectAny(key.recordIds)]);
    return reads;
  }

  private checkIntent(intent: IdempotencyIntent | undefined, now: number): LedgerFacts['intent'] {
    const valid =
      intent?.spentBy === null &&
      intent.expiresAt > now &&
      this.scopes.isScopeOfIntent(intent.scope) &&
      isApproved(this.stores.commitments, intent, this.delivery);
    return valid ? 'valid' : 'invalid';
  }

  /**
   * A dispatcher may be settling the entry's effects meanwhile, so its state is left alone.
   * `existing` is absent if the hold makes the entry.
   */
  private hold(editable: EditableEntry, cause: HoldCause, existing?: EntrySource): Sql[] {
    const attentionSince = Math.min(editable.entry.attentionSince ?? editable.now, editable.now);
    editable.change({ hold: 'open', sweepAt: null, attentionSince });
    editable.addDecision('held', { reason: HOLD_REASONS[cause] });
    const { statements } = this.stores;
    if (!existing) return statements.insert(editable);

    // A sweep may have taken the entry since it was read. The hold then needs a new entry.
    const substitute: IdempotencyEntry = {
      ...newEntry('unknown', existing),
      ...editable.entryChanges,
      permit: tagOf(existing.id),
    };
    return [...statements.update([editable]), statements.insertUnlessPresent(substitute)];
  }
}
