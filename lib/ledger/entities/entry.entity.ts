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
 * - `contradicted`: an effect has ended otherwise than a person had decided.
 * - `paid_twice`: a failed effect was corrected after its business id had acted again.
 */
export type Alert = 'contradicted' | 'paid_twice';

/**
 * The ledger's row for one business operation. It has no payload. Searches go through 64-bit tags,
 * which are small and which no collation can merge. Times are epoch milliseconds.
 */
@Entity('idempotency_entry')
@Index(['businessTag', 'businessScope', 'permit'], { unique: true })
@Index(['accountTag', 'acceptedAt'])
@Index(['operation', 'acceptedAt'])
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

  /** Where its request arrived, if one route serves several tenants or controllers. */
  @Column('varchar', { length: 64, nullable: true })
  origin!: string | null;

  /** What `ledger.describe` gave. Encrypted if `encryption` is set. */
  @Column('json', { nullable: true })
  description!: object | null;

  /** Lists it in the console until a person has dealt with it. It changes no status or answer. */
  @Column('varchar', { length: 16, nullable: true })
  alert!: Alert | null;
}
