import { types } from 'node:util';
import { visibleKeys } from './class-transformer/excluded-properties.js';
import { hasMethod } from './has-method.js';

const ORDINARY = { enumerable: true, writable: true, configurable: true };

/**
 * A result as text: JSON, in which what JSON lacks is `{ "$": kind, "v": content }`. Records outlive
 * a release, so this format is fixed for good.
 */
type Tagged =
  | { $: 'undefined' }
  | { $: 'number' | 'bigint' | 'buffer' | 'bytes'; v: string }
  | { $: 'date'; v: number | null }
  | { $: 'set'; v: unknown[] }
  /** `object` is one that has a `$` of its own. */
  | { $: 'map' | 'object'; v: [unknown, unknown][] }
  | { $: 'instance'; of: string; v: [string, unknown][] }
  /** A reference to the nth container, since entities often point back at their parents. */
  | { $: 'seen'; v: number };

/** An object as its members, and a name for what they are to become again. */
export interface Instance {
  readonly type: string;
  readonly members: [string, unknown][];
}

/** Lets a transport keep more of an object than its data. */
export interface InstanceCodec {
  /** `undefined` for an object that is to be stored as data. */
  describe(value: object): Instance | undefined;
  revive(type: string, members: Record<string, unknown>): unknown;
}

export function encodeValue(root: unknown, codec?: InstanceCodec): string {
  const seen = new Map<object, number>();

  function encode(value: unknown): unknown {
    if (value === undefined || typeof value === 'function' || typeof value === 'symbol') {
      return { $: 'undefined' };
    }
    if (typeof value === 'bigint') return { $: 'bigint', v: String(value) };
    if (typeof value === 'number' && !Number.isFinite(value)) return { $: 'number', v: `${value}` };
    if (typeof value !== 'object' || value === null) return value;

    if (types.isDate(value)) return { $: 'date', v: value.getTime() };
    if (types.isUint8Array(value)) {
      const bytes = Buffer.from(value.buffer, value.byteOffset, value.byteLength);
      return { $: Buffer.isBuffer(value) ? 'buffer' : 'bytes', v: bytes.toString('base64') };
    }
    if (seen.has(value)) return { $: 'seen', v: seen.get(value) };
    const instance = codec?.describe(value);
    if (instance) return encodeInstance(value, instance);
    const plain = hasMethod(value, 'toJSON') ? value.toJSON() : value;
    return plain === value ? encodeContainer(value) : encode(plain);
  }

  function encodeInstance(value: object, { type, members }: Instance): unknown {
    seen.set(value, seen.size);
    return { $: 'instance', of: type, v: members.map(([name, member]) => [name, encode(member)]) };
  }

  function encodeContainer(value: object): unknown {
    seen.set(value, seen.size);

    if (Array.isArray(value)) return Array.from(value, encode);
    if (types.isSet(value)) return { $: 'set', v: Array.from(value, encode) };
    if (types.isMap(value)) return { $: 'map', v: Array.from(value, (pair) => pair.map(encode)) };
    assertStorable(value);
    const members = visibleKeys(value).map((name) => [name, encode(Reflect.get(value, name))]);
    return Object.hasOwn(value, '$') ? { $: 'object', v: members } : Object.fromEntries(members);
  }

  return JSON.stringify(encode(root));
}

export function decodeValue(text: string, codec?: InstanceCodec): unknown {
  const seen: unknown[] = [];
  const remember = <T extends object>(container: T): T => (seen.push(container), container);

  function decode(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) {
      const array = remember<unknown[]>([]);
      for (const member of value) array.push(decode(member));
      return array;
    }
    return '$' in value ? decodeTagged(value as Tagged) : decodeObject(Object.entries(value));
  }

  function decodeObject(members: [unknown, unknown][]): Record<string, unknown> {
    const object = remember({});
    for (const [name, member] of members) {
      // Not by assignment, which would take a member named `__proto__` for the prototype.
      Object.defineProperty(object, name as string, { ...ORDINARY, value: decode(member) });
    }
    return object;
  }

  function decodeTagged(tagged: Tagged): unknown {
    switch (tagged.$) {
      case 'undefined':
        return undefined;
      case 'number':
        return Number(tagged.v);
      case 'bigint':
        return BigInt(tagged.v);
      case 'date':
        return new Date(tagged.v ?? NaN);
      case 'buffer':
        return Buffer.from(tagged.v, 'base64');
      case 'bytes':
        return new Uint8Array(Buffer.from(tagged.v, 'base64'));
      case 'seen':
        return seen[tagged.v];
      case 'object':
        return decodeObject(tagged.v);
      case 'instance': {
        const position = seen.length;
        const members = decodeObject(tagged.v);
        return (seen[position] = codec ? codec.revive(tagged.of, members) : members);
      }
      case 'set': {
        const set = remember(new Set());
        for (const member of tagged.v) set.add(decode(member));
        return set;
      }
      case 'map': {
        const map = remember(new Map());
        for (const [key, member] of tagged.v) map.set(decode(key), decode(member));
        return map;
      }
    }
  }

  return decode(JSON.parse(text));
}

/** Stored by their own properties, these would silently come back empty. */
export function isOpaque(value: object): boolean {
  return (
    hasMethod(value, 'then') ||
    Symbol.asyncIterator in value ||
    Symbol.iterator in value ||
    ArrayBuffer.isView(value) ||
    types.isAnyArrayBuffer(value) ||
    types.isRegExp(value)
  );
}

function assertStorable(value: object): void {
  if (!isOpaque(value)) return;
  throw new TypeError(
    `The result holds a ${value.constructor?.name || 'generator'}, which cannot be recorded, so ` +
      `the attempt was rolled back. Await it, or turn it into plain data or a Buffer.`,
  );
}
