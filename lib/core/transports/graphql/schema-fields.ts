import { isDeepStrictEqual, types } from 'node:util';
import { hasMethod } from '../has-method.js';
import type { ResultClasses } from './result-classes.js';

/** The little that is needed of `graphql`, which an app may not have installed. */
export interface OutputType {
  name?: string;
  /** Of a list or a non-null type. */
  ofType?: OutputType;
  getFields?(): Record<string, { type: OutputType }>;
  /** Of a union or an interface. */
  resolveType?(value: unknown, context: unknown, info: unknown, type: unknown): unknown;
  /** Of a scalar or an enum. */
  serialize?(value: unknown): unknown;
  parseValue?(value: unknown): unknown;
}

export interface Schema {
  getType(name: string): OutputType | undefined;
}

export interface ResolveInfo {
  fieldName: string;
  path: { key: string | number };
  returnType: OutputType;
  schema: Schema;
}

/** Stands for a property that threw when it was read. */
export class FailedRead {
  constructor(readonly error: unknown) {}
}

/** Stands for a scalar that is an object, such as a decimal, as its type would send it. */
export class SerializedScalar {
  constructor(
    readonly type: string,
    readonly value: unknown,
  ) {}
}

type Members = Record<string, unknown>;

/** A getter may make a new object with the same getter, without end. */
const MAX_NESTED_GETTERS = 4;

/**
 * Reads what GraphQL could select from a result, and changes nothing in it. A getter's value is
 * stored, since it may come from state that the record lacks.
 */
export class SchemaFields {
  private readonly fields = new Map<object, Map<string, unknown>>();

  constructor(
    private readonly classes: ResultClasses,
    private readonly context: unknown,
    private readonly info: ResolveInfo,
  ) {}

  /** Resolves to the value to store. */
  read(result: unknown): Promise<unknown> {
    this.fields.clear();
    return this.readValue(result, this.info.returnType, 0);
  }

  /** `undefined` for an object that the schema does not lead to. */
  of(value: object): ReadonlyMap<string, unknown> | undefined {
    return this.fields.get(value);
  }

  private async readValue(value: unknown, type: OutputType, getters: number): Promise<unknown> {
    if (typeof value !== 'object' || value === null || value instanceof Error) return value;
    if (isThenable(value)) {
      return this.readValue(await Promise.resolve(value).catch(toError), type, getters);
    }
    if (Array.isArray(value) || (type.ofType && types.isSet(value))) {
      const members: unknown[] = [];
      for (const member of value) members.push(await this.readValue(member, type, getters));
      return Array.isArray(value) ? members : new Set(members);
    }
    if (type.ofType) return this.readValue(value, type.ofType, getters);
    if (type.serialize) return serializedScalar(value, type) ?? value;
    if (!this.fields.has(value)) await this.readObject(value as Members, type, getters);
    return value;
  }

  private async readObject(value: Members, type: OutputType, getters: number): Promise<void> {
    const fields = new Map<string, unknown>();
    this.fields.set(value, fields);

    const member = await this.memberOf(type, value);
    const objectType = member ? this.info.schema.getType(member) : type;
    for (const [name, field] of Object.entries(objectType?.getFields?.() ?? {})) {
      const content = await this.readField(value, name, field.type, getters);
      if (content !== undefined) fields.set(name, content);
    }
    if (member) {
      fields.set('__typename', member);
      await this.assertStillResolves(type, value, member);
    }
  }

  /** `undefined` for a field that is absent, or that a replay takes from the restored class. */
  private async readField(
    value: Members,
    name: string,
    type: OutputType,
    getters: number,
  ): Promise<unknown> {
    const isData = 'value' in (Object.getOwnPropertyDescriptor(value, name) ?? {});
    if (!isData && !(name in value)) return undefined;
    if (!isData && this.classes.isLazyRelation(value, name)) return undefined;
    if (!isData && getters >= MAX_NESTED_GETTERS) return notRecorded(name);

    const content = readProperty(value, name);
    if (content instanceof FailedRead) return content;
    if (typeof content === 'function') return notRecorded(name);
    if (!isData && isThenable(content)) {
      // Following it could load the whole database. It is awaited so as not to outlive the attempt.
      await Promise.allSettled([content]);
      return notRecorded(name);
    }
    return this.readValue(content, type, isData ? getters : getters + 1);
  }

  private async memberOf(type: OutputType, value: Members): Promise<string | undefined> {
    if (!type.resolveType) return value.__typename as string | undefined;
    return (await type.resolveType(value, this.context, this.info, type)) as string | undefined;
  }

  /** After the commit it would be too late to find this out. */
  private async assertStillResolves(type: OutputType, value: object, name: string): Promise<void> {
    if (this.classes.isDeclared(value)) return;
    const own = Object.keys(value).map((key) => [key, readProperty(value, key)] as const);
    const plain = Object.fromEntries([...own, ...(this.fields.get(value) ?? [])]);
    if ((await this.memberOf(type, plain).catch(() => undefined)) === name) return;
    throw new TypeError(
      `resolveType of ${type.name} would not recognize a stored ${name}, whose class is neither an ` +
        `entity nor an @ObjectType, so the attempt was rolled back. Have it return ` +
        `value.__typename where there is one.`,
    );
  }
}

export function readProperty(value: object, name: string): unknown {
  try {
    return Reflect.get(value, name);
  } catch (error) {
    return new FailedRead(error);
  }
}

function notRecorded(name: string): FailedRead {
  const message = `"${name}" is computed on demand, so a replay does not have it. Give it a @ResolveField.`;
  return new FailedRead(new Error(message));
}

/** `undefined` where the stored data will do, or where the type cannot read its own output. */
function serializedScalar(value: object, type: OutputType): SerializedScalar | undefined {
  const isData = types.isDate(value) || types.isUint8Array(value) || value.constructor === Object;
  if (isData || !type.name) return undefined;
  try {
    const sent = type.serialize?.(value);
    const sentAgain = type.serialize?.(type.parseValue?.(sent));
    const isFaithful = sent !== value && isDeepStrictEqual(sentAgain, sent);
    return isFaithful ? new SerializedScalar(type.name, sent) : undefined;
  } catch {
    return undefined;
  }
}

function toError(reason: unknown): Error {
  return reason instanceof Error ? reason : new Error(String(reason));
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return hasMethod(value, 'then');
}
