import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/**
 * A key's fingerprint and response, kept for the window. Its columns have only types that are the
 * same on every driver: no binary type is, and `text` is limited to 64 kB on MySQL.
 */
@Entity('idempotency_record')
export class IdempotencyRecord {
  /** A hash of account, operation and key. Of two attempts under one key, only one can insert it. */
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  /** A hash of the account, by which its responses are erased. */
  @Column('bigint', { select: false })
  accountTag!: string;

  @Column('varchar', { length: 64 })
  fingerprint!: string;

  /** `unknown`: the answer is a server error, after work that no rollback undid. */
  @Column('varchar', { length: 16 })
  state!: 'completed' | 'failed' | 'unknown';

  @Column('int')
  status!: number;

  /** Headers and body, encrypted. Null once erased. */
  @Column('json', { nullable: true })
  response!: object | null;

  /** Where and for whom it was asked, as a hash of each part. Null for a job. */
  @Column('json', { nullable: true })
  originHashes!: Record<string, string> | null;

  /** Epoch milliseconds, on the database's clock. */
  @Index()
  @Column('bigint')
  expiresAt!: number;
}
