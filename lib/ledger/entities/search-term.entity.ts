import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/** A name or id by which a search finds an entry. It goes with the entry, and with its title. */
@Entity('idempotency_search_term')
@Index(['term', 'acceptedAt', 'entryId'])
export class IdempotencySearchTerm {
  @PrimaryColumn('varchar', { length: 32 })
  entryId!: string;

  /** The first bytes of a name, or a negative hash of an id. No collation applies to a number. */
  @PrimaryColumn('bigint')
  term!: string;

  /** The entry's, so that the newest matches are found first. */
  @Column('bigint')
  acceptedAt!: number;
}
