import { visibleEntries } from '../class-transformer/excluded-properties.js';
import { hasMethod } from '../has-method.js';
import { decodeValue, encodeValue } from '../stored-value.js';

/** The little that is needed of `graphql`, which an app may not have installed. */
interface OutputType {
  name?: string;
  /** Of a list or a non-null type. */
  ofType?: OutputType;
  getFields?(): Record<string, { type: OutputType }>;
  /** Of a union or an interface. */
  resolveType?(value: unknown, context: unknown, info: unknown, type: unknown): unknown;
}

export interface ResolveInfo {
  fieldName: string;
  path: { key: string | number };
  returnType: OutputType;
  schema: { getType(name: string): OutputType | undefined };
}

type Members = Record<string, unknown>;

/**
 * A replay has no classes, so this copies into the result what GraphQL would have read from them:
 * the fields that are getters, and which member of a union or interface an object is.
 */
export function toPlainResult(
  result: unknown,
  context: unknown,
  info: ResolveInfo,
): Promise<unknown> {
  const copies = new Map<object, Members>();

  async function toPlain(value: unknown, type: OutputType): Promise<unknown> {
    if (typeof value !== 'object' || value === null) return value;
    if (isThenable(value)) return toPlain(await value, type);
    if (type.ofType && !Array.isArray(value)) return toPlain(value, type.ofType);
    if (Array.isArray(value)) {
      const members: unknown[] = [];
      for (const member of value) members.push(await toPlain(member, type));
      return members;
    }
    if (!type.getFields && !type.resolveType) return value;
    return copies.get(value) ?? toPlainObject(value as Members, type);
  }

  async function toPlainObject(value: Members, type: OutputType): Promise<Members> {
    const copy = Object.fromEntries(visibleEntries(value));
    // GraphQL ignores toJSON, so storing the result must ignore it too.
    delete copy.toJSON;
    copies.set(value, copy);

    const member = await memberOf(type, value);
    const fields = (member ? info.schema.getType(member) : type)?.getFields?.() ?? {};
    for (const [name, field] of Object.entries(fields)) {
      const content = value[name];
      if (content === undefined) continue;
      // Following a lazy relation could load the whole database.
      if (!Object.hasOwn(value, name) && isThenable(content)) await content;
      else copy[name] = await toPlain(content, field.type);
    }
    if (member) {
      copy.__typename = member;
      await assertStillResolves(type, copy, member);
    }
    return copy;
  }

  async function memberOf(type: OutputType, value: unknown): Promise<string | undefined> {
    return (await type.resolveType?.(value, context, info, type)) as string | undefined;
  }

  /** After the commit it would be too late to find this out. */
  async function assertStillResolves(type: OutputType, copy: Members, name: string): Promise<void> {
    const stored = decodeValue(encodeValue(copy));
    if ((await memberOf(type, stored).catch(() => undefined)) === name) return;
    throw new TypeError(
      `resolveType of ${type.name} does not recognize a stored ${name}, which is a plain object, ` +
        `so the attempt was rolled back. Have it return value.__typename where there is one.`,
    );
  }

  return toPlain(result, info.returnType);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return hasMethod(value, 'then');
}
