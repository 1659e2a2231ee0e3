/** @module nestjs-typeorm-idempotency/testing */
export type { Identifier } from '../core/idempotency.options.js';
export { assertIdempotent, type RouteCheck } from './assert-idempotent.js';
export { expireKey, sweep, type ScopedKey } from './expiry.js';
export { IdempotencyTestingModule } from './idempotency-testing.module.js';
export type { EnqueuedEffect } from './stand-ins.js';
export { listRoutes } from '../core/discovery/list-routes.js';
export type { RouteInfo } from '../core/discovery/route-info.js';
export {
  checkRetries,
  type CheckRetriesOptions,
  type RetryCheck,
} from './retries/check-retries.js';
export type { AcceptedFinding, Finding, FindingKind } from './retries/findings.js';
