import type { ExecutionContext } from '@nestjs/common';
import { isIP } from 'node:net';
import { isPromise } from 'node:util/types';
import { digestContent } from '../../protocol/fingerprint.js';
import { tagOf } from '../../protocol/identity.js';
import type { Operation } from '../operation/operation.js';
import { COOKIE_PART, type OriginParts } from '../operation/origin.js';
import { userOf } from './account.js';
import { headerOf, type HeaderFields } from './header-fields.js';
import { isCredentialCookie, isCredentialHeader, isSubjectHeader } from './origin-names.js';
import { identityOfUser, tenantsOfUser, textOf } from './user-fields.js';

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
  if (terms.isForGuests) {
    add(parts, 'user', identityOfUser(userOf(request)));
    addHeaders(parts, terms, headers, isCredentialHeader);
    Object.assign(parts, credentialCookiesIn(headers));
  }
  return parts;
}

export function hasCredentials(headers: HeaderFields): boolean {
  const cookies = Object.keys(credentialCookiesIn(headers));
  return cookies.length > 0 || Object.keys(headers).some(isCredentialHeader);
}

function defaultParts(terms: OriginTerms, request: unknown, headers: HeaderFields): OriginParts {
  const parts: OriginParts = { ...terms.address };
  if (terms.handlerKind !== 'payload') addHttpAddress(parts, request as HttpAddress, headers);
  addHeaders(parts, terms, headers, isSubjectHeader);

  const user = userOf(request);
  if (terms.account === 'anonymous') add(parts, 'user', identityOfUser(user));
  return Object.assign(parts, tenantsOfUser(user));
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

/** A part's name is stored readable, and a cookie's can hold a user's. */
function credentialCookiesIn(headers: HeaderFields): OriginParts {
  const parts: OriginParts = {};
  for (const cookie of headerOf(headers, 'cookie')?.split(';') ?? []) {
    const [name = '', ...value] = cookie.trim().split('=');
    if (isCredentialCookie(name)) add(parts, COOKIE_PART + tagOf(name).slice(-4), value.join('='));
  }
  return parts;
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
