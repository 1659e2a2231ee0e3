import { isMap, isSet } from 'node:util/types';

/** A private field as SWC, Babel or esbuild emit it for a target that has none. */
const COMPILED_FIELD = /private_field_init\(this|PrivateFieldInitSpec\(this|privateAdd\d*\(this/;

/** A string, a spread, a bracket or a comma. */
const ARGUMENT_TOKEN = /(["'`])(?:\\.|(?!\1)[^\\])*\1|\.\.\.|[()[\]{}]|,(?!\s*\))/g;

const NAMED_VALUES = /^\[object (FormData|Headers|URLSearchParams)\]$/;

const privateFieldsOf = new WeakMap<object, boolean>();

/** Whether an object has state that its enumerable properties do not show. */
export function hasHiddenState(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  // A plain object, from any realm.
  if (!prototype || !Object.getPrototypeOf(prototype)) return false;
  return (
    Object.prototype.toString.call(value) !== '[object Object]' ||
    Reflect.ownKeys(value).length > Object.keys(value).length ||
    hasPrivateFields(prototype)
  );
}

/** Whether an iterable is known to hold nothing but its members, in an order that means nothing. */
export function isOnlyItsMembers(value: object): boolean {
  if (!isSet(value) && !isMap(value))
    return NAMED_VALUES.test(Object.prototype.toString.call(value));
  return (
    Object.keys(value).length === 0 && !hasPrivateFields(Object.getPrototypeOf(value) as object)
  );
}

/** JavaScript has no way to list them, so this reads the source of each class in the chain. */
function hasPrivateFields(prototype: object | null): boolean {
  if (!prototype) return false;
  let found = privateFieldsOf.get(prototype);
  if (found === undefined) {
    const source = String(prototype.constructor);
    found =
      declaresPrivateField(source) ||
      COMPILED_FIELD.test(source) ||
      keepsStateInMap(source) ||
      hasPrivateFields(Object.getPrototypeOf(prototype) as object | null);
    privateFieldsOf.set(prototype, found);
  }
  return found;
}

/** A private method holds no state, and a comment that names a field does not declare it. */
function declaresPrivateField(source: string): boolean {
  const namesIn = (pattern: RegExp): string[] => source.match(pattern) ?? [];
  const declared = namesIn(/(?<!\.|static\s+)#[\p{ID_Continue}$]+(?![\p{ID_Continue}$]|\s*\()/gu);
  const used = namesIn(/(?<=\.)#[\p{ID_Continue}$]+(?![\p{ID_Continue}$(])/gu);
  return used.some((name) => declared.includes(name));
}

/**
 * `map.set(this, value)` is how TypeScript emits a private field, and how one is written by hand.
 * With one more argument, as in `Reflect.set` or lodash's, the call sets an ordinary property.
 */
function keepsStateInMap(source: string): boolean {
  const calls = source.split(/\.set\(\s*this\s*,/).slice(1);
  return calls.some(endsAfterOneArgument);
}

function endsAfterOneArgument(call: string): boolean {
  let depth = 0;
  for (const [token] of call.matchAll(ARGUMENT_TOKEN)) {
    if (depth === 0 && (token === ',' || token === '...')) return false;
    if ('([{'.includes(token)) depth++;
    if (')]}'.includes(token) && --depth < 0) break;
  }
  return true;
}
