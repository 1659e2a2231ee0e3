import { Inject, Injectable, type Type } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import type { IdempotencyModuleOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { assertConsistent } from '../operation/operation.contract.js';
import type { Operation } from '../operation/operation.js';
import { OperationRegistry } from '../operation/operation.registry.js';
import { documentOperation } from '../transports/http/openapi.js';
import { verbOf } from '../transports/nest/handler-metadata.js';
import { RouteNamer } from '../transports/nest/route-namer.js';
import { addressedOperationOf, routeOperationOf } from './addresses.js';
import { EndpointFinder, type Findings } from './endpoint.finder.js';
import type { Endpoint } from './endpoint.js';

/** Registers the app's operations as it boots, so that a mistake stops the boot. */
@Injectable()
export class OperationExplorer {
  private readonly registry = new OperationRegistry();
  private found: Findings = { endpoints: [], unprotectedRoutes: [] };

  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly finder: EndpointFinder,
    private readonly discovery: DiscoveryService,
    private readonly namer: RouteNamer,
  ) {}

  /** It runs while providers are being made: Nest reads a route's enhancers before any lifecycle hook. */
  explore(): OperationRegistry {
    const { endpoints } = (this.found = this.finder.find());
    for (const endpoint of endpoints) {
      const { type, handler, operation, owner, isNamed } = endpoint;
      // These cannot wait for `registerRoutes`, which a microservice never calls.
      if (operation.handlerKind !== 'route') {
        this.register(addressedOperationOf(endpoint, endpoints), handler, owner);
        continue;
      }
      if (isNamed) this.register(operation, handler, owner);
      documentOperation(
        type,
        handler,
        routeOperationOf(endpoint, this.namer),
        () => (isNamed ? operation.name : this.namer.nameOf(type, handler)),
        Boolean(this.options.formatProblem),
      );
    }
    return this.registry;
  }

  /** It runs just before Nest reads the routes, when their versions and prefixes are known. */
  registerRoutes(): void {
    const wrappers = this.discovery.getControllers();
    const instances = new Map(
      wrappers.map(({ metatype, instance }) => [metatype, instance as object | null]),
    );
    for (const route of this.found.endpoints) {
      const { type, method, operation, owner } = route;
      if (operation.handlerKind !== 'route') continue;
      // Nest calls the instance's function, and a constructor may have replaced the class's.
      const instance = instances.get(type) ?? (type.prototype as object);
      if (!verbOf(Reflect.get(instance, method) as object)) continue;
      // The constructor may have run before `explore`, and so wrapped the method as it was then.
      if (operation.isImplicit && Object.hasOwn(instance, method)) {
        this.finder.enhance(instance, method);
      }
      const handler = Reflect.get(instance, method) as object;
      this.register(routeOperationOf(route, this.namer), handler, owner);
    }
  }

  routeAt(type: Type, method: string): Endpoint | undefined {
    return this.found.endpoints.find((each) => each.type === type && each.method === method);
  }

  /** Whether its class's decorator or `everyRoute` covers a route that cannot be protected. */
  cannotProtect(type: Type, method: string): boolean {
    return this.found.unprotectedRoutes.some(
      (each) => each.type === type && each.method === method,
    );
  }

  private register(operation: Operation, handler: object, owner: string): void {
    assertConsistent(operation, this.registry.named(operation.name), owner);
    this.registry.add(operation, handler);
  }
}
