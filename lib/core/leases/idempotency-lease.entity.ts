import { Column, Entity, PrimaryColumn } from 'typeorm';

/** Says that an attempt is running under a key or business id, or that a person is deciding on it. */
@Entity('idempotency_lease')
export class IdempotencyLease {
  /** The id of the key's record, of a business id or of an intent. */
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  /** Unique to the delivery or decision that took it. */
  @Column('varchar', { length: 32 })
  owner!: string;

  /** Epoch milliseconds, on the database's clock. The owner moves it on for as long as it runs. */
  @Column('bigint')
  expiresAt!: number;

  /** Set once the attempt does something that no rollback undoes. Until then nobody else may run. */
  @Column('bigint', { nullable: true })
  spentUntil!: number | null;

  /** 1 if its owner had lost this row and has put it back, so that a rival may have run meanwhile. */
  @Column('integer', { nullable: true })
  isRestored!: number | null;
}
