import { UseFilters, UseInterceptors } from '@nestjs/common';
import { IdempotencyExceptionFilter } from './transports/http/idempotency-exception.filter.js';
import { ControllerInterceptor, HandlerInterceptor } from './idempotency.interceptor.js';
import type { IdempotentOptions } from './idempotency.options.js';
import { markHandlerEntry } from './transaction/context.js';
import type { Enhancers } from './transports/nest/enhancers.js';

const DECLARATION = Symbol.for('nestjs-typeorm-idempotency.declaration');

export interface Declaration extends Enhancers {
  readonly name: string;
  readonly options: IdempotentOptions;
}

type Method = (...args: unknown[]) => unknown;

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
 * @param operation - Scopes the keys, as in `'orders.create'`. It has 1 to 100 printable ASCII
 * characters. Renaming it forgets the keys.
 */
export function Idempotent(operation: string, options: IdempotentOptions = {}): MethodDecorator {
  return (prototype, property, descriptor: PropertyDescriptor) => {
    const declaration: Declaration = {
      name: operation,
      options,
      interceptor: HandlerInterceptor,
      controllerInterceptor: ControllerInterceptor,
      filter: IdempotencyExceptionFilter,
    };
    // On the prototype, where no later decorator can lose it by replacing the method.
    Reflect.defineMetadata(DECLARATION, declaration, prototype, property);
    descriptor.value = withEntryMark(descriptor.value as Method);
    UseInterceptors(ControllerInterceptor, HandlerInterceptor)(prototype, property, descriptor);
    UseFilters(IdempotencyExceptionFilter)(prototype, property, descriptor);
  };
}

/** The declaration of the method that `prototype` has or inherits. An override needs its own. */
export function declarationOf(prototype: object | null, method: string): Declaration | undefined {
  if (!prototype) return undefined;
  if (!Object.hasOwn(prototype, method)) {
    return declarationOf(Object.getPrototypeOf(prototype) as object | null, method);
  }
  return Reflect.getOwnMetadata(DECLARATION, prototype, method) as Declaration | undefined;
}

/** Pipes run after the last interceptor, so only a wrapper can tell whether the method was reached. */
function withEntryMark(method: Method): Method {
  function marked(this: unknown, ...args: unknown[]): unknown {
    markHandlerEntry();
    return method.apply(this, args);
  }
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), marked);
  }
  return Object.defineProperty(marked, 'name', { value: method.name });
}
