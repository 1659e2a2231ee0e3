import { Inject, Injectable } from '@nestjs/common';
import type { Duration, Identifier } from '../core/idempotency.options.js';
import type { Keyring } from '../core/keys/keyring.js';
import { textOf } from '../core/operation/identifier.js';
import { OperationRegistry } from '../core/operation/operation.registry.js';
import { duration, oneOf } from '../core/operation/option-values.js';
import type { OperationStatus } from '../protocol/status.js';
import { COMMITMENTS } from './claim/ledger-policies.js';
import { approvalOf } from './commitments.js';
import {
  BulkDecisions,
  type BulkResult,
  type DecideAllOptions,
} from './decisions/bulk-decisions.js';
import {
  commandOf,
  INTENT_LIFETIME,
  type DecideOptions,
  type DecisionResult,
  type IssuedIntent,
} from './decisions/command.js';
import { Decisions } from './decisions/decisions.js';
import { Intents, newIntent } from './decisions/intents.js';
import { HistoryReader } from './history/history.reader.js';
import type {
  Decision,
  ListOptions,
  OperationHistory,
  OperationPage,
  Overview,
} from './history/operation-history.js';
import { presentDecision } from './history/present-history.js';
import { intentIdOf } from './identities.js';
import { LedgerError } from './ledger.error.js';
import { approvedDigest, type ApprovedParameters } from './review/approval.js';
import { Gaps, type GapCorrection, type GapDeclaration } from './review/gaps.js';
import { Reviews } from './review/reviews.js';
import { assertSigned, type AuthorAndReason } from './review/signature.js';
import { OperationSearch, type SearchResult } from './search/operation-search.js';
import { StatusReader, type OperationSelector } from './status/status.reader.js';
import { EntryRepository } from './storage/entry.repository.js';
import { LedgerTables } from './storage/ledger-tables.js';

export interface ResolveOptions extends AuthorAndReason {
  /**
   * `happened`: it ran before. `dismissed`: leave it as it is, and do not run it. `never_ran`: let
   * the next delivery run under its own key.
   *
   * `never_ran` is for a held request of which the ledger has no run, as after a restore. It frees
   * the business id, and does not stand in for an intent. A gap that is declared later holds the
   * request again.
   */
  outcome: 'happened' | 'dismissed' | 'never_ran';
  /** With `happened`: the reference of the resource or charge that was found. */
  found?: Identifier;
}

export interface AuthorizeOptions extends AuthorAndReason, ApprovedParameters {
  /** Default `'24h'`. */
  expiresIn?: Duration;
}

/**
 * Looks up past operations and records decisions about them. The console uses nothing else, so a
 * page of your own can do the same. Inside an attempt, calls join it.
 */
@Injectable()
export class OperationLedger {
  /** @internal */
  constructor(
    private readonly operations: OperationRegistry,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly statuses: StatusReader,
    private readonly histories: HistoryReader,
    private readonly searches: OperationSearch,
    private readonly decider: Decisions,
    private readonly bulk: BulkDecisions,
    private readonly reviews: Reviews,
    private readonly intents: Intents,
    private readonly gaps: Gaps,
    @Inject(COMMITMENTS) private readonly commitments: Keyring,
  ) {}

  /** Of several entries with one business id, it gives the latest that did not fail. */
  find(operation: OperationSelector): Promise<OperationStatus> {
    return this.statuses.find(operation);
  }

  /** Every decision about the operation, oldest first. */
  async decisions(operation: OperationSelector): Promise<Decision[]> {
    return (await this.reviews.history(await this.idOf(operation))).map(presentDecision);
  }

  /** All the requests for an operation's business id, how they stand, and what may be decided. */
  async history(
    operation: OperationSelector | { id: string },
  ): Promise<OperationHistory | undefined> {
    this.tables.assertExist('OperationLedger');
    const entries =
      'id' in operation
        ? await this.entries.findBy({ id: textOf(operation.id, '"id"') })
        : await this.statuses.entriesOf(operation);
    return (await this.histories.of(entries.slice(0, 1)))[0];
  }

  /** How many requests need a person, and why. */
  async overview(): Promise<Overview> {
    this.tables.assertExist('OperationLedger');
    return this.histories.overview();
  }

  /** A page of the operations that need a person, oldest first. */
  async list(options: ListOptions = {}): Promise<OperationPage> {
    this.tables.assertExist('OperationLedger');
    return this.histories.list(options);
  }

  /** Finds operations, in every account, by the words of their ids, references, accounts and titles. */
  async search(text: string): Promise<SearchResult> {
    this.tables.assertExist('OperationLedger');
    return this.searches.search(text);
  }

  /** Takes one of the `actions` that `history()` gives. A refusal is a `LedgerError`. */
  async decide(decision: DecideOptions): Promise<DecisionResult> {
    this.tables.assertExist('OperationLedger');
    return this.decider.decide(commandOf(decision));
  }

  /** Takes one of the `actions` that `overview()` gives, for as many requests as time allows. */
  async decideAll(decision: DecideAllOptions): Promise<BulkResult> {
    this.tables.assertExist('OperationLedger');
    return this.bulk.decideAll(decision);
  }

  /** Says that the resource is gone, which starts `afterRelease`. Gives the number of entries. */
  async release(operation: OperationSelector): Promise<number> {
    const entries = await this.statuses.entriesOf(operation);
    return this.reviews.release(entries.map(({ id }) => id));
  }

  /**
   * Closes a hold, or the review of a partial operation, as `decide()` would. It may be repeated.
   *
   * Another outcome is a `conflict`, as is `never_ran` once the request has run. After `happened`
   * and `dismissed` the business id stays taken, and after `dismissed` an unknown outcome stays
   * `unknown`. After `happened`, the reconciled answer is 200 if the original status is not known.
   * In a call that may be repeated, name the operation by its key, since a business id can have
   * several entries.
   */
  async resolve(decision: OperationSelector & ResolveOptions): Promise<void> {
    const outcome = oneOf(
      decision.outcome,
      ['happened', 'dismissed', 'never_ran'] as const,
      '"outcome" of resolve()',
    );
    const reference = decision.found === undefined ? undefined : textOf(decision.found, '"found"');
    const { by, reason } = decision;
    const action = outcome === 'dismissed' ? 'dismiss' : outcome;
    await this.decide({ id: await this.idOf(decision), action, by, reason, reference });
  }

  /**
   * Permits one more effect, for a request that has a new key and carries the intent.
   *
   * It also closes an open hold. The intent is good for this account, operation and business id,
   * and only its hash is stored. A retry of the request that spent it replays.
   *
   * The operation's `fingerprint` option is applied to `request` or `input`, so call this in an app
   * that declares the operation. That function then sees no headers or user. An upload with other
   * files cannot be approved.
   */
  async authorize(decision: OperationSelector & AuthorizeOptions): Promise<IssuedIntent> {
    const digest = approvedDigest(decision, this.operations.named(decision.operation));
    const { by, reason } = decision;
    const id = await this.idOf(decision);
    const intent = newIntent();
    const { issued } = await this.decider.decide({
      ...commandOf({ id, action: 'authorize', by, reason, keepOpenIntents: true }),
      expiresIn: duration(decision.expiresIn ?? INTENT_LIFETIME, '"expiresIn" of authorize()'),
      intent,
      commitment: digest && approvalOf(this.commitments, intent, digest),
    });
    return issued as IssuedIntent;
  }

  /**
   * Withdraws an intent, which is then refused like a spent one. It may be repeated.
   *
   * An intent that has been spent is a `conflict`. While a request for its business id is running,
   * and so may be spending it, the error is `in_progress`.
   */
  async revoke(decision: AuthorAndReason & { intent: string }): Promise<void> {
    assertSigned(decision);
    this.tables.assertExist('OperationLedger');
    const [intent] = await this.intents.findBy({ id: intentIdOf(decision.intent) });
    if (!intent) throw new LedgerError('not_found', 'The ledger has no such intent.');
    const { by, reason } = decision;
    await this.decide({ id: intent.entryId, action: 'revoke', intentId: intent.id, by, reason });
  }

  /** Call it after a restore, before traffic and dispatch start. Each call declares a gap of its own. */
  declareGap(gap: GapDeclaration): Promise<void> {
    return this.gaps.declare(gap);
  }

  /**
   * Gives a gap other dates. The declaration is kept beside the correction.
   *
   * Requests that are already held stay held, and voided intents stay void. To move `to` later,
   * stop traffic and dispatch as for `declareGap`.
   */
  correctGap(correction: GapCorrection): Promise<void> {
    return this.gaps.correct(correction);
  }

  /** Stops holding undated keys. */
  closeGap(decision: AuthorAndReason): Promise<void> {
    return this.gaps.close(decision);
  }

  private async idOf(operation: OperationSelector): Promise<string> {
    const entries = await this.statuses.entriesOf(operation);
    const entry = entries.find(({ hold }) => hold === 'open') ?? entries[0];
    if (entry) return entry.id;
    throw new LedgerError(
      'not_found',
      `The ledger has no such entry for "${operation.operation}".`,
    );
  }
}
