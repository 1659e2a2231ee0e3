import { UseFilters, UseInterceptors, type Type } from '@nestjs/common';
import { IdempotencyExceptionFilter } from './transports/http/idempotency-exception.filter.js';
import { ControllerInterceptor, HandlerInterceptor } from './idempotency.interceptor.js';
import type { IdempotentOptions } from './idempotency.options.js';
import { REGISTERED_AS } from './operation/operation.registry.js';
import { markHandlerEntry } from './transaction/context.js';
import type { Enhancers } from './transports/nest/enhancers.js';

const DECLARATION = Symbol.for('nestjs-typeorm-idempotency.declaration');

/** What a decorator says of a method, or of each POST and PATCH route of a class. */
export interface Declaration extends Enhancers {
  /** Absent where the operation is named by its route. */
  readonly named?: { name: string };
  readonly options: IdempotentOptions;
  /** The class in whose source the decorator stands. */
  readonly declaredIn: Type;
}

export const SKIPPED = 'skipped';

type Method = (...args: unknown[]) => unknown;

const markedMethods = new WeakSet<object>();

/**
 * Protects each POST and PATCH route of a controller, or one route of any method.
 *
 * An operation is named by its route's method and declared path, as in `POST /v1/orders/:id/pay`,
 * with any version, host and router prefix but no global prefix. Of several, the first counts, and
 * of several router prefixes the first in alphabetical order. A version that is not in the path
 * follows it, as in `POST /orders v1`. A name of more than 100 characters is shortened, and ends in
 * a hash. Changing the path forgets the keys.
 *
 * On a controller, a request with no account runs as if there were no decorator, unless `required`
 * or `ledger` is set. The account is read before an upload, so it cannot be one of a form's fields.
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
 * Methods that name one operation replay each other's answers, even those of classes that one
 * function makes. Where classes inherit one method, a key that was used at one is refused at another.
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
      declaredIn: (property === undefined ? target : target.constructor) as Type,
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

/** A method's is kept on the prototype, where no later decorator can lose it by replacing the method. */
function declare(
  declaration: Declaration | typeof SKIPPED,
  target: object,
  property?: string | symbol,
): void {
  const earlier: unknown = Reflect.getOwnMetadata(DECLARATION, target, property as string);
  if (earlier && typeof earlier !== typeof declaration) {
    const owner = property
      ? `${target.constructor.name}.${String(property)}`
      : (target as Type).name;
    throw new Error(`${owner} has both @Idempotent and @SkipIdempotency. Remove one of them.`);
  }
  Reflect.defineMetadata(DECLARATION, declaration, target, property as string);
}

/** The declaration that a class has or inherits. */
export function classDeclarationOf(type: Type): Declaration | typeof SKIPPED | undefined {
  return Reflect.getMetadata(DECLARATION, type) as Declaration | undefined;
}

/** The declaration of the method that `prototype` has or inherits. An override needs its own. */
export function declarationOf(
  prototype: object | null,
  method: string,
): Declaration | typeof SKIPPED | undefined {
  if (!prototype) return undefined;
  if (!Object.hasOwn(prototype, method)) {
    return declarationOf(Object.getPrototypeOf(prototype) as object | null, method);
  }
  return Reflect.getOwnMetadata(DECLARATION, prototype, method) as Declaration | undefined;
}

/**
 * Gives a class a marked function of its own for a handler, unless it has one. Handlers are told
 * apart by their functions, and an inherited one is shared with every other subclass.
 */
export function ownHandlerOf(prototype: object, method: string): object {
  const handler = Reflect.get(prototype, method) as Method;
  const declaration = declarationOf(prototype, method);
  if (Object.hasOwn(prototype, method) && (declaration ?? markedMethods.has(handler)))
    return handler;
  const value = withEntryMark(handler);
  Object.defineProperty(prototype, method, { value, writable: true, configurable: true });
  Reflect.defineMetadata(DECLARATION, declaration, prototype, method);
  return value;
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
  // It is another handler than `method`, which an earlier app in this process may have registered.
  Reflect.deleteMetadata(REGISTERED_AS, marked);
  markedMethods.add(marked);
  return Object.defineProperty(marked, 'name', { value: method.name });
}
