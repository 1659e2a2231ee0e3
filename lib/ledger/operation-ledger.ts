import { Inject, Injectable } from '@nestjs/common';
import type { Duration, Identifier } from '../idempotency.options.js';
import type { Keyring } from '../keys/keyring.js';
import { textOf } from '../operation/identifier.js';
import { OperationRegistry } from '../operation/operation.registry.js';
import { duration, oneOf } from '../operation/option-values.js';
import type { OperationStatus } from '../protocol/status.js';
import { approvedDigest, type ApprovedParameters } from './review/approval.js';
import type { DecisionKind } from './entities/decision.entity.js';
import type { AuthorAndReason } from './review/signature.js';
import { Gaps, type GapCorrection, type GapDeclaration } from './review/gaps.js';
import { COMMITMENTS } from './claim/ledger-claims.js';
import { LedgerError } from './ledger.error.js';
import { Intents } from './review/intents.js';
import { Reviews, type IssuedIntent, type ReviewTarget } from './review/reviews.js';
import { StatusReader, type OperationSelector } from './status/status.reader.js';

export const INTENT_LIFETIME = 24 * 60 * 60 * 1000;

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

export interface Decision {
  kind: DecisionKind;
  /** Absent where the ledger or a provider decided. */
  by?: string;
  reason?: string;
  at: Date;
}

/** Looks up past operations and records decisions about them. Inside an attempt, calls join it. */
@Injectable()
export class OperationLedger {
  /** @internal */
  constructor(
    private readonly operations: OperationRegistry,
    private readonly statuses: StatusReader,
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
    const history = await this.reviews.history((await this.targetOf(operation)).entryId);
    return history.map(({ kind, author, reason, decidedAt }) => ({
      kind,
      ...(author !== null && { by: author }),
      ...(reason !== null && { reason }),
      at: new Date(decidedAt),
    }));
  }

  /** Says that the resource is gone, which starts `afterRelease`. Gives the number of entries. */
  async release(operation: OperationSelector): Promise<number> {
    const entries = await this.statuses.entriesOf(operation);
    return this.reviews.release(entries.map(({ id }) => id));
  }

  /**
   * Closes a hold, or the review of a partial operation. It is final, and may be repeated.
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
    await this.reviews.resolve(await this.targetOf(decision), outcome, decision, reference);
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
    return this.reviews.authorize(await this.targetOf(decision), decision, {
      expiresIn: duration(decision.expiresIn ?? INTENT_LIFETIME, '"expiresIn" of authorize()'),
      commitment: digest && this.commitments.fingerprint(digest),
    });
  }

  /**
   * Withdraws an intent, which is then refused like a spent one. It may be repeated.
   *
   * An intent that has been spent is a `conflict`. While a request for its business id is running,
   * and so may be spending it, the error is `in_progress`.
   */
  revoke(decision: AuthorAndReason & { intent: string }): Promise<void> {
    return this.intents.revoke(decision.intent, decision);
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

  private async targetOf(operation: OperationSelector): Promise<ReviewTarget> {
    const entries = await this.statuses.entriesOf(operation);
    const entry = entries.find(({ hold }) => hold === 'open') ?? entries[0];
    if (entry) return { entryId: entry.id };
    throw new LedgerError(
      'not_found',
      `The ledger has no such entry for "${operation.operation}".`,
    );
  }
}
