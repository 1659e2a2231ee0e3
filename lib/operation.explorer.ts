import type { Type } from '@nestjs/common';
import { MetadataScanner, type DiscoveryService } from '@nestjs/core';
import type { Database } from './storage/database.js';
import { documentOperation } from './transports/http/openapi.js';
import type { IdempotentOptions } from './idempotency.options.js';
import { declarationOf } from './idempotent.decorator.js';
import { IdempotencyRecord } from './keys/idempotency-record.entity.js';
import { assertConsistent } from './operation/operation.contract.js';
import { resolveOperation, type HandlerKind } from './operation/operation.js';
import { OperationRegistry } from './operation/operation.registry.js';
import { bindInterceptorFirst, moveEnhancersLast } from './transports/nest/enhancers.js';
import { isRoute, isSse, kindOf } from './transports/nest/handler-metadata.js';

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
      const handlerKind = recordableKindOf(handler, owner);
      const operation = resolveOperation({ ...declaration, owner, handlerKind }, defaults);
      assertStorable(database, owner);
      assertConsistent(operation, registry.named(operation.name), owner);
      moveEnhancersLast(handler, declaration, owner);
      if (handlerKind === 'payload') bindInterceptorFirst(type, declaration.controllerInterceptor);
      if (isRoute(handler)) documentOperation(type, handler, operation);
      registry.add(operation, handler);
    }
  }
  return registry;
}

function recordableKindOf(handler: object, owner: string): HandlerKind {
  if (isSse(handler)) {
    throw new Error(
      `${owner} is @Idempotent and @Sse, but a stream of events has no single response to record. ` +
        `Remove @Idempotent, or move its writes to a route of their own.`,
    );
  }
  const kind = kindOf(handler);
  if (!kind) {
    throw new Error(
      `${owner} is @Idempotent, but is not a route, a GraphQL mutation or a message handler, so ` +
        `nothing would protect it. Call IdempotencyService.run() in it instead.`,
    );
  }
  return kind;
}

function assertStorable(database: Database, owner: string): void {
  if (database.has(IdempotencyRecord)) return;
  throw new Error(
    `${owner} is @Idempotent, but data source "${database.name}" has no IdempotencyRecord entity, ` +
      `so no key can be stored. Add ...idempotencyEntities to its entities.`,
  );
}
