// What the fixture and the benchmark agree on.
import type { IdempotencyModuleOptions } from 'nestjs-typeorm-idempotency';

export const POOL_SIZE = 10;
/** Milliseconds for which the slow handlers wait, as if on another system. */
export const WAIT = 200;
export const ORDER = { sku: 'book', quantity: 1 };

export interface Setup {
  protection: 'none' | 'ours' | 'peer';
  options?: IdempotencyModuleOptions;
  /** The peer's Redis. */
  redis?: string;
  /** What delivers the effects in this process, if anything. */
  worker?: 'ours' | 'pg-boss';
}

export interface Deliveries {
  delivered: number;
  firstAt: number;
  lastAt: number;
  /** Milliseconds from `enqueue` to `deliver`, of the first few. */
  delays: number[];
}
