import {
  Controller,
  createParamDecorator,
  RequestMethod,
  Res,
  VERSION_NEUTRAL,
  type ExecutionContext,
  type Type,
} from '@nestjs/common';
import type { ApplicationConfig } from '@nestjs/core';

const Context = createParamDecorator((_data, context: ExecutionContext) => ({ context }));

/** A controller with no routes yet. Each app gets its own, since routes are metadata on the class. */
export function createController(): Type {
  @Controller({ version: VERSION_NEUTRAL })
  class IdempotencyController {}
  return IdempotencyController;
}

/** Adds a decorated method to a controller. It must be called before Nest reads the routes. */
export function addRoute<Response>(
  prototype: object,
  name: string,
  decorators: MethodDecorator[],
  handle: (context: ExecutionContext, response: Response) => Promise<void>,
): object {
  const value = ({ context }: { context: ExecutionContext }, response: Response): Promise<void> =>
    handle(context, response);
  const descriptor = { value: Object.defineProperty(value, 'name', { value: name }) };
  Object.defineProperty(prototype, name, descriptor);
  Reflect.defineMetadata('design:paramtypes', [Object, Object], prototype, name);
  Context()(prototype, name, 0);
  Res()(prototype, name, 1);
  for (const decorate of decorators) decorate(prototype, name, descriptor);
  return value;
}

/** The app's global prefix, or nothing if the route is excluded from it. */
export function globalPrefixOf(
  config: ApplicationConfig,
  path: string,
  method = RequestMethod.GET,
): string {
  const isExcluded = config
    .getGlobalPrefixOptions()
    .exclude?.some(
      ({ pathRegex, requestMethod }) =>
        [method, RequestMethod.ALL].includes(requestMethod) && pathRegex.test(path),
    );
  return isExcluded ? '' : config.getGlobalPrefix();
}
