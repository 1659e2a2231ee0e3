// Registered symbols, since an app may load both the CommonJS and the ES module copy of the package.

export const OPTIONS = Symbol.for('nestjs-typeorm-idempotency.options');

export const INTERCEPTOR = Symbol.for('nestjs-typeorm-idempotency.interceptor');

export const TEST_CONTROL = Symbol.for('nestjs-typeorm-idempotency.test-control');

export const ROUTE_LIST = Symbol.for('nestjs-typeorm-idempotency.route-list');
