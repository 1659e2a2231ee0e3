import type { Type } from '@nestjs/common';
import { MetadataScanner } from '@nestjs/core';
import { REGISTERED_AS } from '../operation/operation.registry.js';
import { markHandlerEntry } from '../transaction/context.js';
import { verbOf } from '../transports/nest/handler-metadata.js';
import { classDeclarationOf, declarationOf, declare, SKIPPED } from './declarations.js';

export type Method = (...args: unknown[]) => unknown;

const markedMethods = new WeakSet<object>();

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
  declare(declaration, prototype, method);
  return value;
}

/** Pipes run after the last interceptor, so only a wrapper can tell whether the method was reached. */
export function withEntryMark(method: Method): Method {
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

/** A skipped controller would otherwise serve the very functions of a parent that is protected. */
export function separateIfSkipped(controller: Type): void {
  if (classDeclarationOf(controller) !== SKIPPED) return;
  const prototype = controller.prototype as Record<string, object>;
  for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
    const isInherited = !Object.hasOwn(prototype, method);
    if (isInherited && verbOf(prototype[method] as object)) ownHandlerOf(prototype, method);
  }
}
