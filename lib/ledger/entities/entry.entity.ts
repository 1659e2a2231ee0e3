import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import type { HoldState } from '../../protocol/status.js';

/**
 * What became of the attempt in the app's own database.
 *
 * - `unfinished`: accepted ahead of a call to another system, and no attempt has committed since.
 *   Also a held request that a person has found never to have run.
 * - `unknown`: the ledger never saw it run, and cannot rule that out. Only a hold makes such an entry.
 */
export type LocalState = 'committed' | 'refused' | 'unfinished' | 'unknown';

export type EntryState = 'completed' | 'failed' | 'partial' | 'unknown';

/**
 * `contradicted`: an effect has ended otherwise than had been recorded. Format 2 also stored
 * `paid_twice`, which is ignored, since that follows from the facts.
 */
export type Alert = 'contradicted' | 'paid_twice';

/**
 * How a request, or a whole operation, stands for a person.
 *
 * - `paid_twice`: there is a second payment that nobody has explained.
 * - `contradicted`: an effect has ended otherwise than had been recorded.
 * - `running`, `held`: the request is running, or waits for a review.
 * - `unknown`, `waiting`: something may have happened, or is still to be sent.
 * - `not_saved`, `finishing`: a handler's `settled` has run out of tries, or is still to succeed.
 * - `partial`, `done`, `declined`: some, all or none of it has happened.
 * - `may_run`: it never ran, and may be sent again.
 * - `closed`: it was left as it is, or a later request has taken its place.
 * - `refused`: the app turned it down.
 */
export type DisplayStatus =
  | 'paid_twice'
  | 'contradicted'
  | 'running'
  | 'held'
  | 'unknown'
  | 'waiting'
  | 'not_saved'
  | 'finishing'
  | 'partial'
  | 'done'
  | 'may_run'
  | 'declined'
  | 'closed'
  | 'refused';

/**
 * The ledger's row for one business operation. It has no payload. Searches go through 64-bit tags,
 * which are small and which no collation can merge. Times are epoch milliseconds.
 */
@Entity('idempotency_entry')
@Index(['businessTag', 'businessScope', 'permit'], { unique: true })
@Index(['accountTag', 'acceptedAt'])
@Index(['operation', 'acceptedAt'])
@Index(['listedAs', 'attentionSince'])
@Index(['isIndexed', 'acceptedAt'])
export class IdempotencyEntry {
  /** The same hash of account, operation and key as its record's. */
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  @Column('bigint', { select: false })
  accountTag!: string;

  @Index()
  @Column('bigint', { select: false })
  keyTag!: string;

  @Column('bigint', { select: false, nullable: true })
  businessTag!: string | null;

  /** A tag of account, operation and business id together. */
  @Column('bigint', { select: false, nullable: true })
  businessScope!: string | null;

  /**
   * 0 for the first entry of a business id, or else the tag of the intent that allowed it or of the
   * entry that it follows. The unique index rejects a second use of any of them, even if a lock was
   * lost. Null once it has failed.
   */
  @Column('bigint', { select: false, nullable: true })
  permit!: string | null;

  @Index()
  @Column('bigint', { select: false, nullable: true })
  referenceTag!: string | null;

  @Column('bigint')
  acceptedAt!: number;

  /** How long it is kept after its acceptance or release, as configured when it was accepted. */
  @Column('bigint')
  retention!: number;

  /** Null until it is released. */
  @Column('bigint', { nullable: true })
  retainUntil!: number | null;

  /** `retainUntil` once it has no open review or unsettled effect, and null before. */
  @Index()
  @Column('bigint', { nullable: true })
  sweepAt!: number | null;

  /** From when it needs a person. A time in the future gives work in progress its chance first. */
  @Index()
  @Column('bigint', { nullable: true })
  attentionSince!: number | null;

  /** How many decisions it has. */
  @Column('int')
  version!: number;

  @Column('int', { nullable: true })
  responseStatus!: number | null;

  @Column('text')
  account!: string;

  @Column('varchar', { length: 100 })
  operation!: string;

  @Column('text', { nullable: true })
  businessId!: string | null;

  @Column('text', { nullable: true })
  reference!: string | null;

  @Column('varchar', { length: 64 })
  commitment!: string;

  @Column('varchar', { length: 16 })
  local!: LocalState;

  /** Follows from `local` and its effects. */
  @Column('varchar', { length: 16 })
  state!: EntryState;

  @Column('varchar', { length: 16, nullable: true })
  hold!: HoldState | null;

  /** 1 if it was accepted under `freeOnRefusal`, so that a refusal needs no review. */
  @Column('int', { nullable: true })
  freeOnRefusal!: number | null;

  /** The refused entry that had its business id before it. */
  @Column('varchar', { length: 32, nullable: true })
  follows!: string | null;

  /** What stands for the operation in `businessScope`, where that is not its name. */
  @Column('varchar', { length: 128, nullable: true })
  scope!: string | null;

  /** Where and for whom it was asked, as a hash of each part. Null for a job. */
  @Column('json', { nullable: true })
  originHashes!: Record<string, string> | null;

  /** What format 2 stored in place of `originHashes`. An entry that joins its scope inherits it. */
  @Column('varchar', { length: 64, nullable: true })
  origin!: string | null;

  /** What `ledger.describe` gave. Encrypted if `encryption` is set. */
  @Column('json', { nullable: true })
  description!: object | null;

  /** Lists it until a person has dealt with it. It changes no status or answer. */
  @Column('varchar', { length: 16, nullable: true })
  alert!: Alert | null;

  /** Its status while it has an `attentionSince`. Null there means that it is still to be worked out. */
  @Column('varchar', { length: 16, nullable: true })
  listedAs?: DisplayStatus | null;

  /** 1 once its status is known to depend on other entries of its operation, or on a backup payment. */
  @Column('int', { nullable: true })
  isRelated?: number | null;

  /** 1 while its search terms are up to date. */
  @Column('int', { nullable: true })
  isIndexed?: number | null;

  /** When a bulk action last took it. The next one takes the others first. */
  @Column('bigint', { nullable: true })
  bulkActionAt?: number | null;
}
