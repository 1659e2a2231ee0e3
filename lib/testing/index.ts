/** @module nestjs-typeorm-idempotency/testing */
export type { Identifier } from '../idempotency.options.js';
export { assertIdempotent, type RouteCheck } from './assert-idempotent.js';
export { expireKey, sweep, type ScopedKey } from './expiry.js';
export { IdempotencyTestingModule } from './idempotency-testing.module.js';
export type { EnqueuedEffect } from './stand-ins.js';
