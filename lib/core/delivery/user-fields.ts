// What `request.user` says of who is asking, and for whom.
import type { OriginParts } from '../operation/origin.js';
import { hexOfObjectId, userIdOf } from './account.js';
import { kindOfUserField } from './origin-names.js';

/** What tells one user or tenant from another where it has none of the usual ids. */
const OTHER_IDS = [
  'uuid',
  'oid',
  'value',
  'slug',
  'key',
  'code',
  'email',
  'username',
  'login',
  'name',
];
/** The path of a field that tells one user from all others. */
const USER_ID =
  /^(?:(?:user|data|claims|payload|profile)\.)*(?:(?:user)?_?(?:id|uid|uuid)|user_?name|sub|oid|email|login)$/i;
/** A renewed token has other values for these. */
const TOKEN_CLAIM = /(?:^|\.)(?:iat|exp|nbf|jti)$/;
const MAX_DEPTH = 2;

/** If no field is known to be its id, all of them count: two users must never look alike. */
export function identityOfUser(user: unknown): string | undefined {
  const id = textOf(user) ?? textOf(userIdOf(user));
  if (id !== undefined || !isObject(user)) return id;
  const fields = textFieldsOf(user).filter(([path]) => !TOKEN_CLAIM.test(path));
  const ids = fields.filter(([path]) => USER_ID.test(path));
  return JSON.stringify((ids.length > 0 ? ids : fields).sort());
}

/** The fields whose names say tenant or the like, by their paths. */
export function tenantsOfUser(fields: unknown, path = 'user', depth = 0): OriginParts {
  const parts: OriginParts = {};
  if (!isObject(fields) || depth > MAX_DEPTH) return parts;
  for (const name of [...Object.keys(fields), ...inheritedIdsOf(fields)]) {
    const kind = kindOfUserField(name);
    if (kind === 'other') continue;
    const value = fieldOf(fields, name);
    // Of an entity only its id counts, since the request may change the rest. Of a list nothing does.
    const id = kind === 'subject' ? (textOf(value) ?? textOf(userIdOf(value))) : undefined;
    if (!id) Object.assign(parts, tenantsOfUser(value, `${path}.${name}`, depth + 1));
    const identity = id ?? (kind === 'subject' ? otherIdOf(value) : undefined);
    if (identity) parts[`${path}.${name}`] = identity;
  }
  return parts;
}

export function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'bigint' || value === true)
    return String(value);
  if (Buffer.isBuffer(value)) return value.toString('hex');
  return value ? hexOfObjectId(value) : undefined;
}

function otherIdOf(value: unknown): string | undefined {
  return isObject(value)
    ? OTHER_IDS.map((name) => textOf(fieldOf(value, name))).find(Boolean)
    : undefined;
}

function textFieldsOf(fields: object, prefix = '', depth = 0): [path: string, text: string][] {
  return [...Object.keys(fields), ...inheritedIdsOf(fields)].flatMap((name) => {
    const value = fieldOf(fields, name);
    const text = textOf(value);
    if (text !== undefined) return [[prefix + name, text]];
    return isObject(value) && depth < MAX_DEPTH
      ? textFieldsOf(value, `${prefix}${name}.`, depth + 1)
      : [];
  });
}

/** A class may have `tenantId` as a getter. One named `tenant` may be a lazy relation, and query. */
function inheritedIdsOf(value: object): string[] {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (!prototype || prototype === Object.prototype) return [];
  const ids = Object.getOwnPropertyNames(prototype).filter((name) =>
    /(?:id|email|username|login)$/i.test(name),
  );
  return [...ids, ...inheritedIdsOf(prototype)];
}

/** A getter may throw where its relation was not loaded. */
function fieldOf(fields: object, name: string): unknown {
  try {
    return Reflect.get(fields, name);
  } catch {
    return undefined;
  }
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
