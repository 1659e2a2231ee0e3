import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/**
 * Numbers the effects of one name and sequence. A transaction that enqueues holds this row's lock
 * until it commits, so the numbers follow the order of the commits.
 */
@Entity('idempotency_sequence')
export class IdempotencySequence {
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  /** The highest `sequencePosition` that has been given out. */
  @Column('bigint')
  lastPosition!: number;

  @Index()
  @Column('bigint')
  usedAt!: number;
}
