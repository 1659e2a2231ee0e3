import { Inject, Injectable, Logger, type Type } from '@nestjs/common';
import { DiscoveryService, MetadataScanner } from '@nestjs/core';
import { Database } from '../database/database.js';
import type { IdempotencyModuleOptions, IdempotentOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { IdempotencyRecord } from '../keys/idempotency-record.entity.js';
import { resolveOperation, type Operation, type OperationSource } from '../operation/operation.js';
import { DECORATOR_OPTIONS, unknownOptions } from '../operation/option-names.js';
import { IdempotencyExceptionFilter } from '../transports/http/idempotency-exception.filter.js';
import {
  bindEnhancersLast,
  bindInterceptorFirst,
  moveEnhancersLast,
} from '../transports/nest/enhancers.js';
import { isSse, kindOf, verbOf } from '../transports/nest/handler-metadata.js';
import { RouteNamer } from '../transports/nest/route-namer.js';
import { classDeclarationOf, declarationOf, SKIPPED, type Declaration } from './declarations.js';
import { recordableKindOf, type Endpoint, type Member } from './endpoint.js';
import { RouteInterceptor } from './idempotency.interceptor.js';
import { ownHandlerOf, separateIfSkipped } from './own-handlers.js';

export interface Findings {
  readonly endpoints: Endpoint[];
  /** Those that a class's decorator or `everyRoute` covers, but that cannot be protected. */
  readonly unprotectedRoutes: Member[];
}

/** Finds every method that is to be protected, checks its options, and binds its enhancers. */
@Injectable()
export class EndpointFinder {
  private readonly logger = new Logger('Idempotency');

  constructor(
    @Inject(OPTIONS) private readonly defaults: IdempotencyModuleOptions,
    private readonly discovery: DiscoveryService,
    private readonly database: Database,
    private readonly namer: RouteNamer,
  ) {}

  find(): Findings {
    const found: Findings = { endpoints: [], unprotectedRoutes: [] };
    const controllers = new Set(this.discovery.getControllers().map(({ metatype }) => metatype));
    const providers = this.discovery.getProviders().map(({ metatype }) => metatype);
    for (const type of controllers as Set<Type | null>) if (type) separateIfSkipped(type);
    for (const type of new Set([...controllers, ...providers] as (Type | null)[])) {
      if (!type?.prototype) continue;
      const classOptions = this.classOptionsOf(type, controllers.has(type));
      const prototype = type.prototype as Record<string, object>;
      for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
        const declaration = declarationOf(prototype, method);
        const handler = prototype[method];
        if (!handler || declaration === SKIPPED) continue;
        const member = { type, method, handler, owner: `${type.name}.${method}` };
        if (declaration) found.endpoints.push(this.decorated(member, declaration));
        else if (classOptions) this.addUndecorated(member, classOptions, found);
      }
    }
    return found;
  }

  /** Does for a route with no decorator what `@Idempotent` would have done. */
  enhance(target: object, method: string): object {
    const handler = ownHandlerOf(target, method);
    const filter = new IdempotencyExceptionFilter(this.defaults);
    bindEnhancersLast(handler, new RouteInterceptor(), filter);
    return handler;
  }

  /** The options of the class's routes that have no decorator. `undefined` leaves them unprotected. */
  private classOptionsOf(type: Type, isController: boolean): IdempotentOptions | undefined {
    const declaration = classDeclarationOf(type);
    if (declaration === SKIPPED) return undefined;
    if (!declaration) return isController && this.defaults.everyRoute ? {} : undefined;
    if (!isController || declaration.named) {
      throw new Error(
        `${type.name} is @Idempotent as a class, which works only on a controller and takes no ` +
          `name: each route is named by its path. Remove the name, or decorate the methods.`,
      );
    }
    this.checkNames(declaration.options, type.name);
    return declaration.options;
  }

  private decorated(member: Member, declaration: Declaration): Endpoint {
    const { type, method, owner } = member;
    const { named, options } = declaration;
    const handlerKind = recordableKindOf(member, declaration);
    // Nest's schema would leave out a mutation that a subclass seems to override.
    const handler =
      handlerKind === 'mutation' ? member.handler : ownHandlerOf(type.prototype as object, method);
    this.checkNames(options, owner);
    const name = named ? named.name : this.namer.nameOf(type, handler);
    const operation = this.resolve({ name, options, owner, handlerKind });
    moveEnhancersLast(handler, declaration, owner);
    if (handlerKind === 'payload') bindInterceptorFirst(type, declaration.controllerInterceptor);
    return { ...member, handler, isNamed: named !== undefined, operation };
  }

  private addUndecorated(member: Member, options: IdempotentOptions, found: Findings): void {
    const { type, method, owner } = member;
    if (kindOf(member.handler) === 'payload' && classDeclarationOf(type)) {
      this.logger.warn(
        `${owner} is not protected, since @Idempotent on a class covers only POST and PATCH routes. ` +
          `Give this message handler @Idempotent with a name, or @SkipIdempotency().`,
      );
    }
    const verb = verbOf(member.handler);
    if (verb !== 'POST' && verb !== 'PATCH' && verb !== 'ALL') return;
    if (verb === 'ALL' || isSse(member.handler)) return void found.unprotectedRoutes.push(member);

    const handler = this.enhance(type.prototype as object, method);
    const name = this.namer.nameOf(type, handler);
    const isFromEveryRoute = classDeclarationOf(type) === undefined;
    const operation = this.resolve({ name, options, owner, isFromEveryRoute });
    found.endpoints.push({
      ...member,
      handler,
      isNamed: false,
      operation: { ...operation, isImplicit: true },
    });
  }

  private checkNames(options: IdempotentOptions, owner: string): void {
    for (const warning of unknownOptions(options, DECORATOR_OPTIONS, owner))
      this.logger.warn(warning);
  }

  private resolve(source: OperationSource): Operation {
    const operation = resolveOperation(source, this.defaults);
    if (this.database.has(IdempotencyRecord)) return operation;
    const how = source.isFromEveryRoute ? 'under everyRoute' : '@Idempotent';
    throw new Error(
      `${source.owner} is ${how}, but data source "${this.database.name}" has no ` +
        `IdempotencyRecord entity, so no key can be stored. Add ...idempotencyEntities to its entities.`,
    );
  }
}
