import { Column, Entity, PrimaryColumn } from 'typeorm';

/** A span of time whose writes the database has lost. Times are epoch milliseconds. */
@Entity('idempotency_gap')
export class IdempotencyGap {
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  @Column('bigint')
  startsAt!: number;

  @Column('bigint')
  endsAt!: number;

  /** 1 if keys that come without a date are held until it is closed. */
  @Column('int')
  holdsUndated!: number;

  @Column('bigint')
  declaredAt!: number;

  @Column('text')
  declaredBy!: string;

  @Column('text')
  reason!: string;

  @Column('bigint', { nullable: true })
  closedAt!: number | null;

  @Column('text', { nullable: true })
  closedBy!: string | null;

  @Column('text', { nullable: true })
  closingReason!: string | null;

  /**
   * When its dates were corrected, after which it is only a record. The row with the new dates has
   * the same `declaredAt`, and the correction's author and reason.
   */
  @Column('bigint', { nullable: true })
  correctedAt!: number | null;
}
