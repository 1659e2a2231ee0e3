import { isMap, isSet } from 'node:util/types';

/** A private field in a class's source: as written, or as TypeScript, SWC, Babel or esbuild emit it. */
const PRIVATE_FIELD =
  /\bthis\.#[\w$]+(?![\w$(])|\.set\(this,|private_field_init\(this|PrivateFieldInitSpec\(this|privateAdd\d*\(this/;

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
    found =
      PRIVATE_FIELD.test(String(prototype.constructor)) ||
      hasPrivateFields(Object.getPrototypeOf(prototype) as object | null);
    privateFieldsOf.set(prototype, found);
  }
  return found;
}
