import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import type { EffectState } from '../../protocol/status.js';

/** An entry's action in another system. Times are epoch milliseconds. */
@Entity('idempotency_effect')
@Index(['name', 'dueAt'])
@Index(['name', 'settledCallDueAt'])
@Index(['name', 'settledAt'])
export class IdempotencyEffect {
  /** The key that the provider is sent. */
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  @Index()
  @Column('varchar', { length: 32 })
  entryId!: string;

  @Column('int')
  position!: number;

  /**
   * `inline`: the route's handler makes the call, and no dispatcher touches it. `call`: the same, for
   * one of several, which version 0.1.0 must not take for the operation's only call.
   */
  @Column('varchar', { length: 16 })
  mode!: 'outbox' | 'inline' | 'call';

  /** What a call in line was sent under. Null if unnamed: the row then stands for any call. */
  @Column('varchar', { length: 64, nullable: true })
  downstreamKey!: string | null;

  @Column('varchar', { length: 100 })
  name!: string;

  @Column('varchar', { length: 100 })
  authority!: string;

  @Column('varchar', { length: 16 })
  state!: EffectState;

  /** Encrypted if `encryption` is set. Null once it is settled for good, and no `settled` call is owed. */
  @Column('json', { select: false, nullable: true })
  payload!: object | null;

  @Column('text', { nullable: true })
  reference!: string | null;

  @Index()
  @Column('bigint', { select: false, nullable: true })
  referenceTag!: string | null;

  /** Deliveries and lookups since it was enqueued, or since a person had it retried. */
  @Column('int')
  tries!: number;

  /** Identifies the lease of the worker that is trying it. */
  @Column('varchar', { length: 32, nullable: true })
  token!: string | null;

  /** When a worker may next lease it. Null once it is settled or waits for a person. */
  @Column('bigint', { nullable: true })
  dueAt!: number | null;

  @Column('bigint')
  createdAt!: number;

  /** The provider's window counts from here. */
  @Column('bigint', { nullable: true })
  firstSentAt!: number | null;

  @Column('bigint', { nullable: true })
  lastSentAt!: number | null;

  @Column('bigint', { nullable: true })
  settledAt!: number | null;

  /** Why it failed. Encrypted if `encryption` is set. */
  @Column('json', { nullable: true })
  reason!: object | null;

  /** When the first try that settled nothing began. */
  @Column('bigint', { nullable: true })
  failingSince!: number | null;

  /** How often the `settled` call that it is owed has been tried. Null if none is owed. */
  @Column('int', { nullable: true })
  settledCallTries!: number | null;

  /**
   * When a worker may next lease that call. Null if it waits for a person. `dueAt` cannot serve,
   * since a worker of version 0.1.0 would take the effect for unsettled.
   */
  @Column('bigint', { nullable: true })
  settledCallDueAt!: number | null;

  /** Set while its outcome rests only on a decision in the console, which can be corrected. */
  @Index()
  @Column('bigint', { nullable: true })
  correctableUntil!: number | null;
}
