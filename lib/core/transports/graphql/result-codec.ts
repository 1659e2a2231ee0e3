import { visibleKeys } from '../class-transformer/excluded-properties.js';
import { hasMethod } from '../has-method.js';
import { isOpaque, type Instance, type InstanceCodec } from '../stored-value.js';
import type { ResultClasses } from './result-classes.js';
import {
  FailedRead,
  readProperty,
  SerializedScalar,
  type Schema,
  type SchemaFields,
} from './schema-fields.js';

/** The stored types that are not the app's classes, whose names all have a colon. */
const PLAIN = 'plain';
const ERROR = 'error';
const FAILED_READ = 'failed-read';
const SCALAR = 'scalar';

/** Stores a mutation's result so that GraphQL and the field resolvers find it as it was. */
export class ResultCodec implements InstanceCodec {
  constructor(
    private readonly classes: ResultClasses,
    private readonly fields: SchemaFields,
    private readonly schema: Schema,
  ) {}

  describe(value: object): Instance | undefined {
    if (value instanceof FailedRead) return { type: FAILED_READ, members: shown(value.error) };
    if (value instanceof SerializedScalar) return { type: SCALAR, members: Object.entries(value) };

    const fields = this.fields.of(value);
    // GraphQL ignores toJSON, and so does a field resolver that reads an entity.
    if (!fields && !this.classes.isDeclared(value)) {
      if (value instanceof Error) return { type: ERROR, members: shown(value) };
      if (hasMethod(value, 'toJSON') || isOpaque(value)) return undefined;
    }
    const members = new Map(fields);
    for (const name of visibleKeys(value)) {
      if (!members.has(name)) members.set(name, readProperty(value, name));
    }
    return { type: this.classes.nameOf(value) ?? PLAIN, members: inOwnOrder(value, members) };
  }

  revive(type: string, members: Record<string, unknown>): unknown {
    if (type === ERROR) return errorFrom(members);
    if (type === FAILED_READ) return new FailedRead(errorFrom(members));
    if (type === SCALAR) {
      const scalar = this.schema.getType(members.type as string);
      return scalar?.parseValue ? scalar.parseValue(members.value) : members.value;
    }
    const prototype = this.classes.prototypeOf(type);
    if (prototype) Object.setPrototypeOf(members, prototype);
    for (const [name, member] of Object.entries(members)) {
      if (member instanceof FailedRead) restoreFailure(members, name, member);
    }
    return members;
  }
}

/** A JSON scalar is sent as it is, so the order of its members shows in the answer. */
function inOwnOrder(value: object, members: Map<string, unknown>): [string, unknown][] {
  const names = new Set([...Object.keys(value), ...members.keys()]);
  return [...names].filter((name) => members.has(name)).map((name) => [name, members.get(name)]);
}

/** What GraphQL shows of an error. Its other properties may contain a query and its parameters. */
function shown(thrown: unknown): [string, unknown][] {
  const { message = String(thrown), extensions } = Object(thrown) as Record<string, unknown>;
  return Object.entries({ message, extensions });
}

function errorFrom({ message, extensions }: Record<string, unknown>): Error {
  return Object.assign(new Error(message as string), { extensions });
}

/** The class's own getter or method comes first: a field resolver may load what it lacked. */
function restoreFailure(object: Record<string, unknown>, name: string, failed: FailedRead): void {
  delete object[name];
  if (name in object) return;
  Object.defineProperty(object, name, {
    configurable: true,
    get() {
      throw failed.error;
    },
    set(value: unknown) {
      Object.defineProperty(object, name, { value, enumerable: true, writable: true });
    },
  });
}
