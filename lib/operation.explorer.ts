import type { Type } from '@nestjs/common';
import {
  EXCEPTION_FILTERS_METADATA,
  INTERCEPTORS_METADATA,
  METHOD_METADATA,
  SSE_METADATA,
} from '@nestjs/common/constants.js';
import { MetadataScanner, type DiscoveryService } from '@nestjs/core';
import type { Database } from './storage/database.js';
import { documentOperation } from './transports/http/openapi.js';
import type { IdempotentOptions } from './idempotency.options.js';
import { declarationOf, type Declaration } from './idempotent.decorator.js';
import { IdempotencyRecord } from './keys/idempotency-record.entity.js';
import { assertConsistent } from './operation/operation.contract.js';
import { type Carrier, resolveOperation } from './operation/operation.js';
import { OperationRegistry } from './operation/operation.registry.js';

const MESSAGE_PATTERN = 'microservices:pattern';
const RESOLVER_TYPE = 'graphql:resolver_type';

/**
 * Finds every `@Idempotent` method and checks it, so that a mistake stops the boot. It runs while
 * providers are being made: Nest reads a route's enhancers before any lifecycle hook.
 */
export function exploreOperations(
  discovery: DiscoveryService,
  database: Database,
  defaults: IdempotentOptions,
): OperationRegistry {
  const registry = new OperationRegistry();
  const scanner = new MetadataScanner();
  const wrappers = [...discovery.getControllers(), ...discovery.getProviders()];

  for (const type of new Set(wrappers.map(({ metatype }) => metatype as Type | null))) {
    const prototype = type?.prototype as Record<string, object> | undefined;
    if (!type || !prototype) continue;
    for (const method of scanner.getAllMethodNames(prototype)) {
      const declaration = declarationOf(prototype, method);
      const handler = prototype[method];
      if (!declaration || !handler) continue;

      const owner = `${type.name}.${method}`;
      const carrier = carrierOf(handler);
      const operation = resolveOperation({ ...declaration, owner, carrier }, defaults);
      assertRecordable(handler, owner);
      assertStorable(database, owner);
      assertConsistent(operation, registry.named(operation.name), owner);
      placeEnhancers(handler, declaration, owner);
      if (carrier === 'payload') placeFirst(type, declaration.controllerInterceptor);
      if (Reflect.hasMetadata(METHOD_METADATA, handler))
        documentOperation(type, handler, operation);
      registry.add(operation, handler);
    }
  }
  return registry;
}

function carrierOf(handler: object): Carrier {
  if (Reflect.hasMetadata(MESSAGE_PATTERN, handler)) return 'payload';
  return Reflect.hasMetadata(METHOD_METADATA, handler) ? 'route' : 'mutation';
}

function assertRecordable(handler: object, owner: string): void {
  if (Reflect.getMetadata(SSE_METADATA, handler)) {
    throw new Error(
      `${owner} is @Idempotent and @Sse, but a stream of events has no single response to record. ` +
        `Remove @Idempotent, or move its writes to a route of their own.`,
    );
  }
  const isHandler =
    Reflect.hasMetadata(METHOD_METADATA, handler) ||
    Reflect.hasMetadata(MESSAGE_PATTERN, handler) ||
    Reflect.getMetadata(RESOLVER_TYPE, handler) === 'Mutation';
  if (!isHandler) {
    throw new Error(
      `${owner} is @Idempotent, but is not a route, a GraphQL mutation or a message handler, so ` +
        `nothing would protect it. Call IdempotencyService.run() in it instead.`,
    );
  }
}

function assertStorable(database: Database, owner: string): void {
  if (database.has(IdempotencyRecord)) return;
  throw new Error(
    `${owner} is @Idempotent, but data source "${database.name}" has no IdempotencyRecord entity, ` +
      `so no key can be stored. Add ...idempotencyEntities to its entities.`,
  );
}

function placeFirst(controller: Type, interceptor: Type): void {
  const bound = (Reflect.getMetadata(INTERCEPTORS_METADATA, controller) ?? []) as unknown[];
  const others = bound.filter((other) => other !== interceptor);
  Reflect.defineMetadata(INTERCEPTORS_METADATA, [interceptor, ...others], controller);
}

/** Last in its list, an interceptor is innermost and a filter is asked first, in any decorator order. */
function placeEnhancers(handler: object, declaration: Declaration, owner: string): void {
  const enhancers = [
    [INTERCEPTORS_METADATA, declaration.interceptor],
    [EXCEPTION_FILTERS_METADATA, declaration.filter],
  ] as const;
  for (const [key, ours] of enhancers) {
    const bound = (Reflect.getMetadata(key, handler) ?? []) as unknown[];
    if (!bound.includes(ours)) {
      throw new Error(
        `A decorator above @Idempotent replaces ${owner} and drops its metadata, so the method ` +
          `cannot be protected. Move @Idempotent above that decorator.`,
      );
    }
    // The controller's interceptor was bound to the method only so that Nest would instantiate it.
    const others = bound.filter(
      (other) => other !== ours && other !== declaration.controllerInterceptor,
    );
    Reflect.defineMetadata(key, [...others, ours], handler);
  }
}
