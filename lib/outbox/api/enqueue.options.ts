import type { EntityManager } from 'typeorm';
import type { Duration, Identifier } from '../../core/idempotency.options.js';

export interface EnqueueOptions {
  /** It is sent no sooner than this. */
  delay?: Duration;
  /**
   * Effects of one name and sequence go out one at a time, in the order of their commits. Each waits
   * until the one before it is confirmed or has failed for good.
   */
  sequence?: Identifier;
  /**
   * Who receives it, such as a subscriber's id. Concurrency and outages are kept for each
   * destination, so one that is down delays no other.
   */
  destination?: Identifier;
  /** The effect commits or rolls back with this manager's transaction. */
  manager?: EntityManager;
}
