import type { INestApplicationContext } from '@nestjs/common';
import { ROUTE_LIST } from '../idempotency.tokens.js';
import type { RouteInfo } from './route-info.js';
import type { RouteList } from './route-list.js';

/**
 * Gives each write route, PUT and DELETE included, with its operation, mode and account source, or
 * the reason that it is unprotected. Call it once the app has its global prefix and versioning.
 */
export function listRoutes(app: Pick<INestApplicationContext, 'get'>): RouteInfo[] {
  return providerOf<RouteList>(app, ROUTE_LIST).list();
}

/** One of the module's providers, for code that has only the app. */
export function providerOf<T>(app: Pick<INestApplicationContext, 'get'>, token: symbol): T {
  try {
    return app.get<T>(token, { strict: false });
  } catch (cause) {
    throw new Error('This app has no IdempotencyModule. Import IdempotencyModule.forRoot in it.', {
      cause,
    });
  }
}
