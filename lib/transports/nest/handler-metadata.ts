import { HEADERS_METADATA } from '@nestjs/common/constants.js';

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
