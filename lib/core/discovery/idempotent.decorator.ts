import { UseFilters, UseInterceptors } from '@nestjs/common';
import type { IdempotentOptions } from '../idempotency.options.js';
import { IdempotencyExceptionFilter } from '../transports/http/idempotency-exception.filter.js';
import { declare, SKIPPED, type Declaration } from './declarations.js';
import { ControllerInterceptor, HandlerInterceptor } from './idempotency.interceptor.js';
import { withEntryMark, type Method } from './own-handlers.js';

/**
 * Protects each POST and PATCH route of a controller, or one route of any method.
 *
 * An operation is named by its method and the path that callers use, as in
 * `POST /api/v1/orders/:id/pay`, with any host, global prefix and version. Of several, the first
 * counts, and of several router prefixes the first in alphabetical order. A version that is not in
 * the path follows it, as in `POST /orders v1`. A name of more than 100 characters is shortened.
 * Its keys survive a renamed parameter, a moved prefix and a name that the route is given later.
 *
 * A key with no account is a guest's: it needs 22 characters or more, is bound to the request's
 * credentials, and gets no ambient transaction.
 *
 * A method's own `@Idempotent` or `@SkipIdempotency` replaces the controller's, with all its options.
 * A message handler needs its own.
 */
export function Idempotent(options?: IdempotentOptions): ClassDecorator & MethodDecorator;
/**
 * Runs a route, mutation or message handler at most once for each key: its writes and its stored
 * answer commit in one transaction, and a retry gets that answer.
 *
 * On a route, every way of answering but `@Sse` is recorded: a return value, a promise, an
 * Observable, `@Redirect`, `@Render`, a stream and `@Res()`. What one of Nest 12's streaming bodies
 * throws before its first chunk counts as thrown by the handler.
 *
 * With `@nestjs/swagger`, the route's terms appear under `x-idempotency`. Its own `@ApiHeader` and
 * `@ApiResponse` are kept. Where one gives an error status a `type` or `schema`, the problems are
 * listed in its description only.
 *
 * On a mutation with an alias, the key is `<header>:<alias>`.
 *
 * Methods that name one operation share its keys and business ids. A key that was used at one path,
 * mutation or pattern is refused at another.
 *
 * @param operation - Scopes the keys, as in `'orders.create'`. It has 1 to 100 printable ASCII
 * characters. Renaming it forgets the keys.
 */
export function Idempotent(operation: string, options?: IdempotentOptions): MethodDecorator;
export function Idempotent(...args: unknown[]): ClassDecorator & MethodDecorator {
  // A name that is `undefined` by mistake is still a name, and is refused at boot.
  const isNamed = args.length > 1 || (args.length === 1 && typeof args[0] !== 'object');
  const named = isNamed ? { name: args[0] as string } : undefined;
  const [options = {}] = args.slice(isNamed ? 1 : 0) as [IdempotentOptions?];

  return (target: object, property?: string | symbol, descriptor?: PropertyDescriptor): void => {
    const declaration: Declaration = {
      named,
      options,
      interceptor: HandlerInterceptor,
      controllerInterceptor: ControllerInterceptor,
      filter: IdempotencyExceptionFilter,
    };
    declare(declaration, target, property);
    if (property === undefined || !descriptor) return;
    descriptor.value = withEntryMark(descriptor.value as Method);
    UseInterceptors(ControllerInterceptor, HandlerInterceptor)(target, property, descriptor);
    UseFilters(IdempotencyExceptionFilter)(target, property, descriptor);
  };
}

/** Exempts a controller or a route from `everyRoute`, and a route from its controller's `@Idempotent`. */
export function SkipIdempotency(): ClassDecorator & MethodDecorator {
  return (target: object, property?: string | symbol): void => declare(SKIPPED, target, property);
}
