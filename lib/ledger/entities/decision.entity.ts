import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/**
 * The ledger itself decides `held`, `resumed`, `admitted` (it ran after `never_ran`), `followed`
 * (it ran after a refused entry), `contradicted` (an effect ended otherwise than had been
 * recorded), `paid_twice` (a correction came after the business id had acted again) and
 * `effect_not_applied` (`settled` could not be told of a new outcome, since the payload was gone).
 * A person or the app decides the rest. `effect_overridden` and `effect_corrected` precede the
 * settlement that was made without the authority's answer, or in place of another.
 */
export type DecisionKind =
  | 'held'
  | 'resumed'
  | 'admitted'
  | 'followed'
  | 'happened'
  | 'dismissed'
  | 'never_ran'
  | 'authorized'
  | 'released'
  | 'effect_confirmed'
  | 'effect_failed'
  | 'effect_checked'
  | 'effect_retried'
  | 'effect_held_back'
  | 'effect_overridden'
  | 'effect_corrected'
  | 'effect_not_applied'
  | 'revoked'
  | 'reopened'
  | 'contradicted'
  | 'paid_twice'
  | 'payment_meant'
  | 'payment_refunded'
  | 'acknowledged';

/** One line of an entry's history. Only erasure changes it, and it is deleted only with its entry. */
@Entity('idempotency_decision')
export class IdempotencyDecision {
  /** A hash of its entry and position: of two decisions made on the same facts, only one is stored. */
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  @Index()
  @Column('varchar', { length: 32 })
  entryId!: string;

  @Column('int')
  position!: number;

  @Column('varchar', { length: 32 })
  kind!: DecisionKind;

  /** The id of the effect, intent or entry that it is about. */
  @Column('varchar', { length: 32, nullable: true })
  subject!: string | null;

  @Column('text', { nullable: true })
  author!: string | null;

  @Column('text', { nullable: true })
  reason!: string | null;

  @Column('bigint')
  decidedAt!: number;
}
