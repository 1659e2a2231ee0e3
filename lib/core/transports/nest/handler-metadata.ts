import { RequestMethod } from '@nestjs/common';
import {
  HEADERS_METADATA,
  HTTP_CODE_METADATA,
  METHOD_METADATA,
  SSE_METADATA,
} from '@nestjs/common/constants.js';
import type { HandlerKind } from '../../operation/operation.js';

// The keys of @nestjs/microservices and @nestjs/graphql are written out, since an app may have neither.
const PATTERN_METADATA = 'microservices:pattern';
const PATTERN_HANDLER_METADATA = 'microservices:handler_type';
const EVENT_HANDLER = 2;
const RESOLVER_TYPE_METADATA = 'graphql:resolver_type';
const RESOLVER_NAME_METADATA = 'graphql:resolver_name';

const headerNames = new WeakMap<object, string[]>();

/** The names of a route's `@Header`s, in lower case. */
export function declaredHeaders(handler: object): readonly string[] {
  let names = headerNames.get(handler);
  if (!names) {
    const headers = (Reflect.getMetadata(HEADERS_METADATA, handler) ?? []) as { name: string }[];
    headerNames.set(handler, (names = headers.map(({ name }) => name.toLowerCase())));
  }
  return names;
}

/** `undefined` for a method that is not a route, a mutation or a message handler. */
export function kindOf(handler: object): HandlerKind | undefined {
  if (Reflect.hasMetadata(PATTERN_METADATA, handler)) return 'payload';
  if (isRoute(handler)) return 'route';
  return Reflect.getMetadata(RESOLVER_TYPE_METADATA, handler) === 'Mutation'
    ? 'mutation'
    : undefined;
}

/** The name by which callers reach a mutation, or the patterns of a message handler. */
export function addressOf(handler: object): string {
  const key = kindOf(handler) === 'mutation' ? RESOLVER_NAME_METADATA : PATTERN_METADATA;
  return JSON.stringify(Reflect.getMetadata(key, handler) ?? null);
}

export function isRoute(handler: object): boolean {
  return Reflect.hasMetadata(METHOD_METADATA, handler);
}

/** A route's HTTP method, or `ALL`. */
export function verbOf(handler: object): string | undefined {
  return RequestMethod[Reflect.getMetadata(METHOD_METADATA, handler) as RequestMethod];
}

export function isSse(handler: object): boolean {
  return Boolean(Reflect.getMetadata(SSE_METADATA, handler));
}

/** Whether it is a gRPC method whose caller streams its messages. */
export function receivesStream(handler: object): boolean {
  const patterns = [Reflect.getMetadata(PATTERN_METADATA, handler)].flat() as (
    { streaming?: unknown } | undefined
  )[];
  return patterns.some(
    (each) => each?.streaming === 'rx_stream' || each?.streaming === 'pt_stream',
  );
}

export function isEventHandler(handler: object): boolean {
  return Reflect.getMetadata(PATTERN_HANDLER_METADATA, handler) === EVENT_HANDLER;
}

export function successStatusOf(handler: object): number {
  const isPost = Reflect.getMetadata(METHOD_METADATA, handler) === RequestMethod.POST;
  const declared = Reflect.getMetadata(HTTP_CODE_METADATA, handler) as number | undefined;
  return declared ?? (isPost ? 201 : 200);
}
