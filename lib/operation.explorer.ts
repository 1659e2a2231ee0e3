import { Inject, Injectable, Logger, type Type } from '@nestjs/common';
import { DiscoveryService, MetadataScanner } from '@nestjs/core';
import { Database } from './storage/database.js';
import { IdempotencyExceptionFilter } from './transports/http/idempotency-exception.filter.js';
import { documentOperation } from './transports/http/openapi.js';
import { RouteInterceptor } from './idempotency.interceptor.js';
import type { IdempotencyModuleOptions, IdempotentOptions } from './idempotency.options.js';
import { OPTIONS } from './idempotency.tokens.js';
import {
  classDeclarationOf,
  declarationOf,
  ownHandlerOf,
  SKIPPED,
  type Declaration,
} from './idempotent.decorator.js';
import { IdempotencyRecord } from './keys/idempotency-record.entity.js';
import { assertConsistent } from './operation/operation.contract.js';
import {
  resolveOperation,
  type HandlerKind,
  type Mount,
  type Operation,
  type OperationSource,
} from './operation/operation.js';
import { OperationRegistry } from './operation/operation.registry.js';
import { DECORATOR_OPTIONS, unknownOptions } from './operation/option-names.js';
import { tagOf } from './protocol/identity.js';
import {
  bindEnhancersLast,
  bindInterceptorFirst,
  moveEnhancersLast,
} from './transports/nest/enhancers.js';
import {
  addressOf,
  isEventHandler,
  isSse,
  kindOf,
  receivesStream,
  verbOf,
} from './transports/nest/handler-metadata.js';
import { RouteNamer } from './transports/nest/route-namer.js';

interface Member {
  readonly type: Type;
  readonly method: string;
  readonly handler: object;
  /** Where it is, for errors. */
  readonly owner: string;
}

/** A route, mutation or message handler. */
interface Endpoint extends Member {
  /** The method's own. */
  readonly declaration?: Declaration;
  readonly operation: Operation;
}

/** Finds every method that is to be protected, and checks it, so that a mistake stops the boot. */
@Injectable()
export class OperationExplorer {
  private readonly logger = new Logger('Idempotency');
  private readonly registry = new OperationRegistry();
  private readonly endpoints: Endpoint[] = [];
  private readonly unprotectedRoutes: Member[] = [];
  private coversAClass = false;

  constructor(
    @Inject(OPTIONS) private readonly defaults: IdempotencyModuleOptions,
    private readonly discovery: DiscoveryService,
    private readonly database: Database,
    private readonly namer: RouteNamer,
  ) {}

  /** It runs while providers are being made: Nest reads a route's enhancers before any lifecycle hook. */
  explore(): OperationRegistry {
    const controllers = new Set(this.discovery.getControllers().map(({ metatype }) => metatype));
    const providers = this.discovery.getProviders().map(({ metatype }) => metatype);
    for (const type of controllers as Set<Type | null>) if (type) separateIfSkipped(type);
    for (const type of new Set([...controllers, ...providers] as (Type | null)[])) {
      if (!type?.prototype) continue;
      const classOptions = this.classOptionsOf(type, controllers.has(type));
      this.coversAClass ||= classOptions !== undefined;
      const prototype = type.prototype as Record<string, object>;
      for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
        const declaration = declarationOf(prototype, method);
        const handler = prototype[method];
        if (!handler || declaration === SKIPPED) continue;
        const member = { type, method, handler, owner: `${type.name}.${method}` };
        if (declaration) this.addDecorated(member, declaration);
        else if (classOptions) this.addUndecorated(member, classOptions);
      }
    }
    // These cannot wait for `registerRoutes`, which a microservice never calls.
    for (const endpoint of this.endpoints) {
      if (endpoint.operation.handlerKind !== 'route') this.registerMounted(endpoint);
    }
    return this.registry;
  }

  /** It runs just before Nest reads the routes, when their versions and prefixes are known. */
  registerRoutes(): void {
    const wrappers = this.discovery.getControllers();
    const instances = new Map(
      wrappers.map(({ metatype, instance }) => [metatype, instance as object | null]),
    );
    let count = 0;
    for (const route of this.endpoints) {
      const { type, method, operation } = route;
      if (operation.handlerKind !== 'route') continue;
      // Nest calls the instance's function, and a constructor may have replaced the class's.
      const instance = instances.get(type) ?? (type.prototype as object);
      if (!verbOf(Reflect.get(instance, method) as object)) {
        this.unprotectedRoutes.push(route);
        continue;
      }
      // The constructor may have run before `explore`, and so wrapped the method as it was then.
      if (operation.isImplicit && Object.hasOwn(instance, method)) this.enhance(instance, method);
      this.registerMounted(route, Reflect.get(instance, method) as object);
      count++;
    }

    const unprotected = this.unprotectedRoutes.map(
      ({ type, handler, owner }) => `${this.namer.nameOf(type, handler)} (${owner})`,
    );
    const summary = `${count} ${count === 1 ? 'route is' : 'routes are'} protected.`;
    if (unprotected.length > 0) {
      this.logger.warn(
        `${summary} These cannot be, as @All, @Sse or a method that its instance replaces: ` +
          `${unprotected.join(', ')}. Declare each as a plain @Post or @Patch, or add @SkipIdempotency().`,
      );
    } else if (this.coversAClass) {
      this.logger.log(summary);
    }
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

  private addDecorated(member: Member, declaration: Declaration): void {
    const { type, method, owner } = member;
    const { named, options } = declaration;
    const handlerKind = recordableKindOf(member, declaration);
    // Nest's schema would leave out a mutation that a subclass seems to override.
    const handler =
      handlerKind === 'mutation' ? member.handler : ownHandlerOf(type.prototype as object, method);
    this.checkNames(options, owner);
    const name = named ? named.name : this.namer.nameOf(type, handler);
    const operation = this.resolve({ name, options, owner, handlerKind });
    if (named) this.register(operation, handler, owner);
    moveEnhancersLast(handler, declaration, owner);
    if (handlerKind === 'payload') bindInterceptorFirst(type, declaration.controllerInterceptor);
    this.add({ ...member, handler, declaration, operation });
  }

  private addUndecorated(member: Member, options: IdempotentOptions): void {
    const { type, method, owner } = member;
    if (kindOf(member.handler) === 'payload' && classDeclarationOf(type)) {
      this.logger.warn(
        `${owner} is not protected, since @Idempotent on a class covers only POST and PATCH routes. ` +
          `Give this message handler @Idempotent with a name, or @SkipIdempotency().`,
      );
    }
    const verb = verbOf(member.handler);
    if (verb !== 'POST' && verb !== 'PATCH' && verb !== 'ALL') return;
    if (verb === 'ALL' || isSse(member.handler)) return void this.unprotectedRoutes.push(member);

    const handler = this.enhance(type.prototype as object, method);
    const operation = this.resolve({ name: this.namer.nameOf(type, handler), options, owner });
    this.add({ ...member, handler, operation: { ...operation, isImplicit: true } });
  }

  /** Does for a route with no decorator what `@Idempotent` would have done. */
  private enhance(target: object, method: string): object {
    const handler = ownHandlerOf(target, method);
    const filter = new IdempotencyExceptionFilter(this.defaults);
    bindEnhancersLast(handler, new RouteInterceptor(), filter);
    return handler;
  }

  private add(endpoint: Endpoint): void {
    this.endpoints.push(endpoint);
    const { type, handler, operation } = endpoint;
    if (operation.handlerKind !== 'route') return;
    documentOperation(type, handler, operation, () => this.nameOf(endpoint));
  }

  private checkNames(options: IdempotentOptions, owner: string): void {
    for (const warning of unknownOptions(options, DECORATOR_OPTIONS, owner))
      this.logger.warn(warning);
  }

  private resolve(source: OperationSource): Operation {
    const operation = resolveOperation(source, this.defaults);
    if (this.database.has(IdempotencyRecord)) return operation;
    throw new Error(
      `${source.owner} is @Idempotent, but data source "${this.database.name}" has no ` +
        `IdempotencyRecord entity, so no key can be stored. Add ...idempotencyEntities to its entities.`,
    );
  }

  private register(operation: Operation, handler: object, owner: string): void {
    assertConsistent(operation, this.registry.named(operation.name), owner);
    this.registry.add(operation, handler);
  }

  private registerMounted(endpoint: Endpoint, handler = endpoint.handler): void {
    const [name, mount] = [this.nameOf(endpoint), this.mountOf(endpoint)];
    this.register({ ...endpoint.operation, name, mount }, handler, endpoint.owner);
  }

  private nameOf({ type, handler, declaration }: Endpoint): string {
    return declaration?.named?.name ?? this.namer.nameOf(type, handler);
  }

  private mountOf(endpoint: Endpoint): Mount | undefined {
    const id = this.mountIdOf(endpoint);
    const siblings = this.endpoints
      .filter((other) => isSameMethod(endpoint, other))
      .map((other) => this.mountIdOf(other))
      .filter((other) => other !== id);
    const isRepeated = this.namer.routerPrefixesOf(endpoint.type).length > 1;
    const hasSeveralHosts = this.namer.hasSeveralHosts(endpoint.type);
    if (siblings.length === 0 && !isRepeated && !hasSeveralHosts) return undefined;
    return { id, siblings, isRepeated, hasSeveralHosts };
  }

  /** It is stored, so it holds no class's name, which a minifier changes. */
  private mountIdOf(endpoint: Endpoint): string {
    const { type, handler, operation } = endpoint;
    if (operation.handlerKind === 'route') return tagOf(this.namer.nameOf(type, handler));
    const address = addressOf(handler);
    if (!isEventHandler(handler)) return tagOf(address);
    // An event goes to every handler of its pattern, so only their order tells those apart.
    const position = this.endpoints
      .filter((other) => isSameMethod(endpoint, other) && addressOf(other.handler) === address)
      .indexOf(endpoint);
    return tagOf(address, String(position));
  }
}

/** A skipped controller would otherwise serve the very functions of a parent that is protected. */
function separateIfSkipped(controller: Type): void {
  if (classDeclarationOf(controller) !== SKIPPED) return;
  const prototype = controller.prototype as Record<string, object>;
  for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
    const isInherited = !Object.hasOwn(prototype, method);
    if (isInherited && verbOf(prototype[method] as object)) ownHandlerOf(prototype, method);
  }
}

/** A function that makes base classes gives each subclass its own copy of one method's source. */
function isSameMethod(one: Endpoint, other: Endpoint): boolean {
  const [first, second] = [one.declaration, other.declaration];
  if (!first?.named || first.named.name !== second?.named?.name) return false;
  if (first === second) return true;
  const areInherited = first.declaredIn !== one.type && second.declaredIn !== other.type;
  return (
    areInherited &&
    one.method === other.method &&
    String(first.declaredIn) === String(second.declaredIn)
  );
}

function recordableKindOf(
  { handler, owner }: Member,
  { named, options }: Declaration,
): HandlerKind {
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
  if (receivesStream(handler) && !options.key) {
    throw new Error(
      `${owner} is @Idempotent, but receives a stream, so a retry could not be told from another ` +
        `call with its key. Call IdempotencyService.run() for each message instead.`,
    );
  }
  if (kind !== 'route' && !named) {
    throw new Error(
      `${owner} is @Idempotent with no name, and has no path to take one from. Give it one, as in ` +
        `@Idempotent('orders.create').`,
    );
  }
  return kind;
}
