/** @module nestjs-typeorm-idempotency/testing */
export type { Identifier } from '../idempotency.options.js';
export { assertIdempotent, type RouteCheck } from './assert-idempotent.js';
export { expireKey, sweep, type App, type ScopedKey } from './expiry.js';
