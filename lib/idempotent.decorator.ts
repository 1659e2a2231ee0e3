import { UseFilters, UseInterceptors, type Type } from '@nestjs/common';
import { IdempotencyExceptionFilter } from './transports/http/idempotency-exception.filter.js';
import { ControllerInterceptor, HandlerInterceptor } from './idempotency.interceptor.js';
import type { IdempotentOptions } from './idempotency.options.js';
import { markHandlerEntry } from './transaction/context.js';

const DECLARATION = Symbol.for('nestjs-typeorm-idempotency.declaration');

export interface Declaration {
  readonly name: string;
  readonly options: IdempotentOptions;
  /** The classes that were bound to the method, from whichever copy of the package. */
  readonly interceptor: Type;
  readonly controllerInterceptor: Type;
  readonly filter: Type;
}

type Method = (...args: unknown[]) => unknown;

/**
 * Runs a route, mutation or message handler at most once for each key: its writes and its stored
 * answer commit in one transaction, and a retry gets that answer.
 *
 * @param operation Scopes the keys, as in `'orders.create'`. Renaming it forgets them.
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
    descriptor.value = markingEntry(descriptor.value as Method);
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

/** Pipes run after the last interceptor, so only the method can tell their refusal from its own. */
function markingEntry(method: Method): Method {
  function marked(this: unknown, ...args: unknown[]): unknown {
    markHandlerEntry();
    return method.apply(this, args);
  }
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), marked);
  }
  return Object.defineProperty(marked, 'name', { value: method.name });
}
