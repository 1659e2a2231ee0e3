import type { ExecutionContext } from '@nestjs/common';
import { isIP } from 'node:net';
import { isPromise } from 'node:util/types';
import { digestContent } from '../../protocol/fingerprint.js';
import type { Operation } from '../operation/operation.js';
import type { OriginParts } from '../operation/origin.js';
import { hexOfObjectId, userIdOf, userOf } from './account.js';
import { headerOf, type HeaderFields } from './header-fields.js';
import { isCredentialHeader, isSubjectHeader, kindOfUserField } from './origin-names.js';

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

export type OriginTerms = Pick<Operation, 'origin' | 'account' | 'address' | 'isForGuests'> &
  Partial<Pick<Operation, 'handlerKind' | 'header'>>;

interface HttpAddress {
  hostname?: string;
  originalUrl?: string;
  url?: string;
}

/** `request` is what the options are given: an HTTP request, or a message's payload. */
export function originPartsOf(
  terms: OriginTerms,
  request: unknown,
  headers: HeaderFields,
  context: ExecutionContext,
): OriginParts {
  const parts = terms.origin
    ? partsFromOption(terms.origin(request, context))
    : defaultParts(terms, request, headers);
  // These stand in for the account that the request lacks, so no option replaces them.
  if (terms.isForGuests) addHeaders(parts, terms, headers, isCredentialHeader);
  return parts;
}

function defaultParts(terms: OriginTerms, request: unknown, headers: HeaderFields): OriginParts {
  const parts: OriginParts = { ...terms.address };
  if (terms.handlerKind !== 'payload') addHttpAddress(parts, request as HttpAddress, headers);
  addHeaders(parts, terms, headers, isSubjectHeader);

  const user = userOf(request);
  if (terms.account === 'anonymous') add(parts, 'user', identityOf(user));
  addUserFields(parts, 'user', user);
  return parts;
}

function addHttpAddress(parts: OriginParts, request: HttpAddress, headers: HeaderFields): void {
  const host = hostNameOf(request.hostname ?? headerOf(headers, 'host'));
  add(parts, 'host', host);
  // An app may find its tenant here without trusting the proxy, and then `hostname` ignores it.
  const forwarded = hostNameOf(headerOf(headers, 'x-forwarded-host')?.split(',')[0]);
  if (forwarded !== host) add(parts, 'header x-forwarded-host', forwarded);
  add(parts, 'path', pathOf(request.originalUrl ?? request.url ?? ''));
}

/** An address is no name: it stands for one instance, and a retry may go to another. */
function hostNameOf(host = ''): string | undefined {
  const name = host
    .trim()
    .toLowerCase()
    .replace(/\.?(?::\d+)?$/, '');
  return name === 'localhost' || name.startsWith('[') || isIP(name) ? undefined : name;
}

/** One path may be sent with or without a closing slash, and with more or fewer escapes. */
function pathOf(url: string): string {
  const [sent = ''] = url.split('?', 1);
  const path = sent.length > 1 && sent.endsWith('/') ? sent.slice(0, -1) : sent;
  if (!path.includes('%')) return path;
  try {
    return path
      .split('/')
      .map((segment) => decodeURIComponent(segment).replace(/[%/]/g, encodeURIComponent))
      .join('/');
  } catch {
    return path;
  }
}

function addHeaders(
  parts: OriginParts,
  terms: OriginTerms,
  headers: HeaderFields,
  counts: (name: string) => boolean,
): void {
  for (const name in headers) {
    // The key's own header may have any name, and a status request does not carry it.
    if (!counts(name) || name === terms.header?.toLowerCase()) continue;
    add(parts, `header ${name}`, headerOf(headers, name));
  }
}

function addUserFields(parts: OriginParts, path: string, fields: unknown, depth = 0): void {
  if (typeof fields !== 'object' || fields === null || depth > 2) return;
  for (const name of [...Object.keys(fields), ...inheritedIdsOf(fields)]) {
    const kind = kindOfUserField(name);
    if (kind === 'other') continue;
    const value = fieldOf(fields, name);
    const identity = kind === 'subject' ? identityOf(value) : undefined;
    if (identity) add(parts, `${path}.${name}`, identity);
    else addUserFields(parts, `${path}.${name}`, value, depth + 1);
  }
}

/** A class may have `tenantId` as a getter. One named `tenant` may be a lazy relation, and query. */
function inheritedIdsOf(value: object): string[] {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (!prototype || prototype === Object.prototype) return [];
  const ids = Object.getOwnPropertyNames(prototype).filter((name) => /id$/i.test(name));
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

/** Of an entity only its id counts, since the request may change the rest. Of a list nothing does. */
function identityOf(value: unknown): string | undefined {
  const own = textOf(value);
  if (own !== undefined || typeof value !== 'object' || value === null) return own;
  const others = OTHER_IDS.map((name) => fieldOf(value, name));
  return [userIdOf(value), ...others].map(textOf).find(Boolean);
}

function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'bigint' || value === true)
    return String(value);
  if (Buffer.isBuffer(value)) return value.toString('hex');
  return value ? hexOfObjectId(value) : undefined;
}

/** Each member of a plain object is a part, so that a refusal can name it. */
function partsFromOption(value: unknown): OriginParts {
  if (isPromise(value)) {
    // Its rejection would otherwise end the process.
    value.catch(() => undefined);
    throw new TypeError('The "origin" option gave a promise. Make it synchronous.');
  }
  const isPlain = typeof value === 'object' && value?.constructor === Object;
  const parts: OriginParts = {};
  for (const [name, member] of Object.entries(isPlain ? value : { origin: value })) {
    if (member === undefined || member === null) continue;
    add(parts, name, textOf(member) ?? digestContent({ body: member }).toString('hex'));
  }
  return parts;
}

function add(parts: OriginParts, name: string, value: string | undefined): void {
  if (value) parts[name] = value;
}
