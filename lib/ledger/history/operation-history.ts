import type { EffectState, HoldState } from '../../protocol/status.js';
import type { BulkAction } from '../decisions/bulk-decisions.js';
import type { AvailableAction } from '../decisions/rules.js';
import type { DecisionKind } from '../entities/decision.entity.js';
import type { DisplayStatus } from '../entities/entry.entity.js';

/** All the requests for one business id, as support staff need to see them. It holds no payload. */
export interface OperationHistory {
  /** That of the request by which it was found. */
  id: string;
  operation: string;
  /** Empty for a guest. */
  account: string;
  /** Absent, like `title`, if the app refused every request, since nothing has then checked it. */
  businessId?: string;
  /** What `ledger.describe` gave for the latest request. */
  title?: string;
  status: DisplayStatus;
  /** Present while it needs a person. */
  listedSince?: Date;
  /** The app is at work on it, so it is likely to change within a minute. */
  isUnderWay: boolean;
  /**
   * How many confirmed payments it has that have not been refunded. The charges of one request count
   * as one, unless a charge and its backup both went through.
   */
  timesPaid: number;
  /**
   * Whether the customer has been charged, beyond `timesPaid`. `no` is certain. It is absent where
   * nothing can be said, as when no handler declares `payment`.
   */
  mayBeCharged?: 'no' | 'not_yet' | 'maybe';
  /** Oldest first. */
  requests: RequestHistory[];
  /** On the database's clock. */
  readAt: Date;
}

export interface RequestHistory {
  id: string;
  title?: string;
  status: DisplayStatus;
  /** What the app itself did. `interrupted`: it had begun to write or to call out. */
  outcome: 'committed' | 'refused' | 'unfinished' | 'interrupted' | 'unknown';
  /** Whether its own writes and all of its effects are done. */
  isCompleted: boolean;
  hold?: HoldState;
  /** Absent if the ledger never saw it run. */
  acceptedAt?: Date;
  /** When it ran, or was held. */
  recordedAt: Date;
  responseStatus?: number;
  reference?: string;
  /** The caller may follow it with a new key, and needs no intent. */
  isFreeToFollow: boolean;
  isPaid: boolean;
  /** One of its charges went through, and so did the backup that `settled` enqueued when it failed. */
  isPaidAgain: boolean;
  /** What a person has said of it as a second payment. */
  explanation?: 'meant' | 'refunded';
  effects: EffectHistory[];
  /** Those that were issued on it. */
  intents: IntentHistory[];
  /** Oldest first. */
  decisions: Decision[];
  /** What `decide()` would allow now. */
  actions: AvailableAction[];
  /** Pass it to `decide()`, so that nobody decides on facts that have changed. */
  revision: string;
}

export interface EffectHistory {
  key: string;
  name: string;
  label?: string;
  authority: string;
  isPayment: boolean;
  /** For a call that the route's handler made: its `downstreamKey`, unless that was never stored. */
  call?: { downstreamKey?: string };
  state: EffectState;
  reference?: string;
  /** Why it failed. */
  reason?: string;
  /** Who recorded its outcome, unless that was the provider or the app. */
  decidedBy?: string;
  /** Set while the provider has not confirmed what was recorded. `isDenied`: it disagrees. */
  unverified?: { isAskedAgain: boolean; isDenied: boolean };
  /** Why an unsettled effect is not being sent: see `nextTryAt` otherwise. */
  waitsFor?: 'person' | 'release' | 'earlier_effect';
  /** With `earlier_effect`: the id of the request that has that effect. */
  blockedBy?: string;
  nextTryAt?: Date;
  firstSentAt?: Date;
  lastSentAt?: Date;
  settledAt?: Date;
  correctableUntil?: Date;
  /** Present while its handler's `settled` has not committed. */
  settledCall?: 'due' | 'failing' | 'stopped';
}

export interface IntentHistory {
  /** It names the intent to `decide()`, and cannot be used in its place. */
  id: string;
  state: 'open' | 'spent' | 'revoked' | 'expired';
  issuedBy?: string;
  issuedAt: Date;
  revokedBy?: string;
  /** When it ends, or ended. */
  expiresAt: Date;
  /** The id of the request that it let through. */
  spentBy?: string;
}

export interface Decision {
  kind: DecisionKind;
  /** Absent where the ledger or a provider decided. */
  by?: string;
  reason?: string;
  /** The key of the effect that it is about. */
  effect?: string;
  at: Date;
}

export interface ListOptions {
  /** Only those that need a person with this status. */
  status?: DisplayStatus;
  /** All of this account's operations, newest first, instead of those that need a person. */
  account?: string;
  /** The `next` of the page before. */
  after?: string;
}

export interface OperationPage {
  operations: OperationHistory[];
  next?: string;
}

/** What needs a person. It counts requests, of which an operation can have several. */
export interface Overview {
  total: number;
  /** The most pressing first. Just after an upgrade, some of `total` are in none yet. */
  groups: { status: DisplayStatus; count: number; since: Date; actions: BulkAction[] }[];
  /** The handlers whose provider has answered nothing since their oldest listed effects failed. */
  failing: { name: string; label?: string; since: Date }[];
  readAt: Date;
}
