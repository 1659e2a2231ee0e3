import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import type { EffectState } from '../../protocol/status.js';

/** An entry's action in another system. Times are epoch milliseconds. */
@Entity('idempotency_effect')
@Index(['name', 'dueAt'])
@Index(['name', 'settledCallDueAt'])
@Index(['name', 'settledAt'])
@Index(['name', 'lookupDueAt'])
@Index(['name', 'destination'])
@Index(['sequence', 'sequencePosition'])
export class IdempotencyEffect {
  /** The key that the provider is sent. */
  @PrimaryColumn('varchar', { length: 32 })
  id!: string;

  @Index()
  @Column('varchar', { length: 32 })
  entryId!: string;

  @Column('int')
  position!: number;

  /** `inline`: the route's handler makes the call, and no worker touches it. Older rows may say `call`. */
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

  /** When a worker may next lease that call. Null if it waits for a person. */
  @Column('bigint', { nullable: true })
  settledCallDueAt!: number | null;

  /** Set while its outcome rests only on a decision in the console, which can be corrected. */
  @Index()
  @Column('bigint', { nullable: true })
  correctableUntil!: number | null;

  /** 1 if its handler declares `payment: true`, and otherwise 0. Null until a process knows that. */
  @Column('int', { nullable: true })
  payment!: number | null;

  /** Its handler's `label`, for a console in a process that lacks the handler. */
  @Column('varchar', { length: 100, nullable: true })
  label!: string | null;

  /** A hash of the `destination` that it was enqueued with. */
  @Column('varchar', { length: 32, nullable: true })
  destination!: string | null;

  /** A hash of its name and the `sequence` that it was enqueued with. */
  @Column('varchar', { length: 32, nullable: true })
  sequence!: string | null;

  /** Only the lowest of a sequence is sent. Null once it is settled. */
  @Column('bigint', { nullable: true })
  sequencePosition!: number | null;

  /** Set once a worker has found it behind an earlier effect of its sequence, until that is settled. */
  @Column('bigint', { nullable: true })
  blockedSince!: number | null;

  /** Set while a person holds it back. It is not sent, whatever `dueAt` says. */
  @Column('bigint', { nullable: true })
  heldSince!: number | null;

  /** Set while the provider has not confirmed the outcome that a person gave. */
  @Column('bigint', { nullable: true })
  unverifiedSince!: number | null;

  /** When a worker next asks the provider about an effect that waits for a person, or is unverified. */
  @Column('bigint', { nullable: true })
  lookupDueAt!: number | null;
}
