import { Inject, Injectable, Logger, type Type } from '@nestjs/common';
import { DiscoveryService, MetadataScanner } from '@nestjs/core';
import { isSafeMethod } from '../../protocol/methods.js';
import type { Operation } from '../operation/operation.js';
import { CONTROLLER } from '../transports/http/routes/route-mounter.js';
import { isSse, verbOf } from '../transports/nest/handler-metadata.js';
import { RouteNamer } from '../transports/nest/route-namer.js';
import { classDeclarationOf, declarationOf, SKIPPED } from './declarations.js';
import { OperationExplorer } from './operation.explorer.js';
import type { RouteInfo } from './route-info.js';

const REASONS = {
  skipped: 'It has @SkipIdempotency().',
  undeclared: 'It has no @Idempotent, and everyRoute is off.',
  otherMethod: 'Only a POST or PATCH route is protected without an @Idempotent of its own.',
  all: 'It is declared with @All, which also serves reads.',
  sse: 'It is declared with @Sse, which has no single response to record.',
  replaced: 'Its instance replaces the method with one that is no route.',
};
/** The app has asked for these routes to be protected, and cannot have it. */
const UNEXPECTED = [REASONS.all, REASONS.sse, REASONS.replaced];

/** Says of each of the app's write routes how it is protected, or why it is not. */
@Injectable()
export class RouteList {
  private readonly logger = new Logger('Idempotency');

  constructor(
    @Inject(CONTROLLER) private readonly ownController: { prototype: object },
    private readonly discovery: DiscoveryService,
    private readonly explorer: OperationExplorer,
    private readonly namer: RouteNamer,
  ) {}

  list(): RouteInfo[] {
    const controllers = new Map(
      this.discovery.getControllers().map(({ metatype, instance }) => [metatype, instance]),
    ) as Map<Type, object | null>;
    return [...controllers]
      .filter(([type]) => type.prototype !== this.ownController.prototype)
      .flatMap(([type, instance]) =>
        new MetadataScanner()
          .getAllMethodNames(type.prototype as object)
          .flatMap((method) => this.describe(type, instance, method) ?? []),
      );
  }

  logSummary(): void {
    const routes = this.list();
    if (routes.length === 0) return;
    const unprotected = routes.filter(({ reason }) => reason);
    const inTransaction = routes.filter(({ mode }) => mode === 'transaction');
    const summary =
      `${areOf(routes.length - unprotected.length)} protected, ${inTransaction.length} with a ` +
      `transaction. ${areOf(unprotected.length, 'write ')} not. listRoutes(app) gives each.`;
    const names = unprotected
      .filter(({ reason = '' }) => UNEXPECTED.includes(reason))
      .map(({ route, handler }) => `${route} (${handler})`);
    if (names.length === 0) return this.logger.log(summary);
    this.logger.warn(
      `${summary} These cannot be, as @All, @Sse or a method that its instance replaces: ` +
        `${names.join(', ')}. Declare each as a plain @Post or @Patch, or add @SkipIdempotency().`,
    );
  }

  private describe(type: Type, instance: object | null, method: string): RouteInfo | undefined {
    const declared = Reflect.get(type.prototype as object, method) as object;
    const verb = verbOf(declared);
    if (!verb) return undefined;
    const endpoint = this.explorer.routeAt(type, method);
    if (!endpoint && isSafeMethod(verb)) return undefined;

    const names = { route: this.namer.nameOf(type, declared), handler: `${type.name}.${method}` };
    if (!endpoint) return { ...names, reason: this.whyUnprotected(type, method, declared) };
    if (instance && !verbOf(Reflect.get(instance, method) as object)) {
      return { ...names, reason: REASONS.replaced };
    }
    const { isNamed, operation } = endpoint;
    return {
      ...names,
      operation: isNamed ? operation.name : names.route,
      declaredBy: operation.isFromEveryRoute ? 'everyRoute' : '@Idempotent',
      mode: operation.ambient ? 'transaction' : 'no-transaction',
      account: accountSourceOf(operation),
    };
  }

  private whyUnprotected(type: Type, method: string, handler: object): string {
    const declarations = [
      declarationOf(type.prototype as object, method),
      classDeclarationOf(type),
    ];
    if (declarations.includes(SKIPPED)) return REASONS.skipped;
    if (this.explorer.cannotProtect(type, method))
      return isSse(handler) ? REASONS.sse : REASONS.all;
    return ['POST', 'PATCH'].includes(verbOf(handler) as string)
      ? REASONS.undeclared
      : REASONS.otherMethod;
  }
}

function accountSourceOf({ account }: Operation): RouteInfo['account'] {
  if (!account) return 'request.user';
  return account === 'anonymous' ? account : 'function';
}

function areOf(count: number, adjective = ''): string {
  return `${count} ${adjective}${count === 1 ? 'route is' : 'routes are'}`;
}
