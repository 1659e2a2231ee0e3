import type { ExceptionFilter, NestInterceptor, Type } from '@nestjs/common';
import { EXCEPTION_FILTERS_METADATA, INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import type { ApplicationConfig } from '@nestjs/core';

/** The classes that `@Idempotent` binds to a method, from whichever copy of the package. */
export interface Enhancers {
  readonly interceptor: Type;
  readonly controllerInterceptor: Type;
  readonly filter: Type;
}

/**
 * `APP_INTERCEPTOR` would not be outermost: Nest adds those later, and the root module's before a
 * library's. Early Nest 10 has no `config` in a standalone app, such as a worker.
 */
export function addOutermostInterceptor(
  config: ApplicationConfig | undefined,
  interceptor: NestInterceptor,
): void {
  config?.addGlobalInterceptor(interceptor);
}

export function bindInterceptorFirst(controller: Type, interceptor: Type): void {
  const others = boundTo(controller, INTERCEPTORS_METADATA).filter(
    (other) => other !== interceptor,
  );
  Reflect.defineMetadata(INTERCEPTORS_METADATA, [interceptor, ...others], controller);
}

/**
 * Moves our interceptor and filter to the end of their lists, whatever the order of the decorators.
 * The last interceptor is the innermost, and the last filter is asked first.
 */
export function moveEnhancersLast(handler: object, enhancers: Enhancers, owner: string): void {
  const lists = [
    [INTERCEPTORS_METADATA, enhancers.interceptor],
    [EXCEPTION_FILTERS_METADATA, enhancers.filter],
  ] as const;
  for (const [key, ours] of lists) {
    const bound = boundTo(handler, key);
    if (!bound.includes(ours)) {
      throw new Error(
        `A decorator above @Idempotent replaces ${owner} and drops its metadata, so the method ` +
          `cannot be protected. Move @Idempotent above that decorator. If you call Idempotent() ` +
          `by hand, pass the descriptor on to Object.defineProperty() afterwards.`,
      );
    }
    // The controller's interceptor was bound to the method only so that Nest would instantiate it.
    const others = bound.filter(
      (other) => other !== ours && other !== enhancers.controllerInterceptor,
    );
    Reflect.defineMetadata(key, [...others, ours], handler);
  }
}

/** Binds instances, since Nest has already made the enhancers that it found on the class. */
export function bindEnhancersLast(
  handler: object,
  interceptor: NestInterceptor,
  filter: ExceptionFilter,
): void {
  const lists = [
    [INTERCEPTORS_METADATA, interceptor],
    [EXCEPTION_FILTERS_METADATA, filter],
  ] as const;
  for (const [key, ours] of lists) {
    // An earlier app in this process has left its own.
    const others = boundTo(handler, key).filter((other) => !(other instanceof ours.constructor));
    Reflect.defineMetadata(key, [...others, ours], handler);
  }
}

function boundTo(target: object, key: string): unknown[] {
  return (Reflect.getMetadata(key, target) ?? []) as unknown[];
}
