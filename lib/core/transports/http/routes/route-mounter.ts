import {
  Get,
  Inject,
  Injectable,
  Post,
  UseFilters,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
  type Type,
} from '@nestjs/common';
import { ApplicationConfig, ContextIdFactory, ModuleRef } from '@nestjs/core';
import { isObservable, lastValueFrom } from 'rxjs';
import type { RoutesOptions } from '../../../idempotency.options.js';
import type { StoredResponse } from '../../../operation/delivery.js';
import { addRoute, globalPrefixOf } from '../../nest/late-routes.js';
import { joinPath } from '../../nest/route-namer.js';
import { IdempotencyExceptionFilter } from '../idempotency-exception.filter.js';
import { documentPath, leaveUndocumented } from '../swagger/swagger-metadata.js';
import { send, type PlatformResponse } from '../platform.js';

export const CONTROLLER = Symbol('controller');

export interface Route {
  /** The handler's name, as guards and logs see it. */
  readonly name: string;
  readonly method: 'GET' | 'POST';
  readonly path: string;
  /** A page for people is no part of the app's API, and stays out of its OpenAPI document. */
  readonly isPage?: boolean;
  /** Its response is sent as it is, so that the app's interceptors cannot change its format. */
  handle(context: ExecutionContext): StoredResponse | Promise<StoredResponse>;
}

/**
 * Adds the module's optional routes to its controller, behind the app's global guards as well as
 * their own. Options may come from an async factory, so they cannot be declared with the module.
 */
@Injectable()
export class RouteMounter {
  constructor(
    @Inject(CONTROLLER) private readonly controller: { prototype: object },
    private readonly moduleRef: ModuleRef,
    private readonly config: ApplicationConfig,
  ) {}

  /** `option` names the module's option that `options` came from, for errors. */
  async mount(option: string, { path, guards }: RoutesOptions, routes: Route[]): Promise<void> {
    if (typeof path !== 'string' || !Array.isArray(guards)) {
      throw new Error(`"${option}" of IdempotencyModule needs a "path" and a list of "guards".`);
    }
    const instances = await Promise.all(guards.map((guard) => this.instanceOf(guard, option)));
    const { prototype } = this.controller;
    for (const route of routes) {
      const verb = route.method === 'GET' ? Get : Post;
      const decorators = [
        verb(joinPath(path, route.path)),
        UseGuards(...instances),
        UseFilters(await this.moduleRef.create(IdempotencyExceptionFilter)),
      ];
      const handler = addRoute<PlatformResponse>(
        prototype,
        route.name,
        decorators,
        async (context, response) => send(response, await route.handle(context)),
      );
      if (route.isPage) leaveUndocumented(handler);
      else documentPath(handler, route.path);
    }
  }

  /** The path under which callers reach a mounted route, with the app's global prefix. */
  urlOf(...parts: string[]): string {
    const path = joinPath(...parts);
    return joinPath(globalPrefixOf(this.config, path), path);
  }

  /** The app's own instance where it has one, since the guard's dependencies may be private to it. */
  private async instanceOf(
    guard: RoutesOptions['guards'][number],
    option: string,
  ): Promise<CanActivate> {
    if (typeof guard !== 'function') return guard;
    if (this.isProvided(guard)) return { canActivate: (context) => this.runGuard(guard, context) };
    return this.moduleRef.create(guard).catch((cause: unknown) => {
      throw new Error(
        `${guard.name}, a guard in "${option}" of IdempotencyModule, has dependencies that the ` +
          `module cannot reach. List it in the providers of a module that has them.`,
        { cause },
      );
    });
  }

  private isProvided(guard: Type<CanActivate>): boolean {
    try {
      this.moduleRef.introspect(guard);
      return true;
    } catch {
      return false;
    }
  }

  /** Resolved for each request, since the guard or one of its dependencies may be scoped to it. */
  private async runGuard(guard: Type<CanActivate>, context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<Record<string, unknown>>();
    const contextId = ContextIdFactory.getByRequest(request);
    this.moduleRef.registerRequestByContextId(request, contextId);
    const instance = await this.moduleRef.resolve(guard, contextId, { strict: false });
    const answer = await instance.canActivate(context);
    return isObservable(answer) ? lastValueFrom(answer) : answer;
  }
}
