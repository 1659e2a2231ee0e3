import type { IdempotentOptions, IsolationLevel, LedgerOptions } from '../idempotency.options.js';
import {
  callback,
  count,
  delay,
  duration,
  headerName,
  label,
  oneOf,
  wholePattern,
} from './option-values.js';
import type { OriginParts } from './origin.js';
import type { AfterWindow } from '../../protocol/contract.js';
import { HEADERS } from '../../protocol/headers.js';
import { KEY_PATTERN } from '../../protocol/key.js';

/** From weakest to strongest. */
export const ISOLATION_LEVELS: readonly IsolationLevel[] = [
  'READ UNCOMMITTED',
  'READ COMMITTED',
  'REPEATABLE READ',
  'SERIALIZABLE',
];

/** These refusals are often temporary, so a retry under the same key must be able to run. */
const TRANSIENT_REFUSALS = new Set([401, 403, 408, 425, 429]);

/** `payload` stands for jobs and messages, which are always retried under the same key. */
export type HandlerKind = 'route' | 'mutation' | 'payload';

export interface LedgerTerms extends Pick<LedgerOptions, 'id' | 'describe' | 'reference'> {
  readonly afterWindow: Exclude<AfterWindow, 'execute'>;
  readonly retention: { startsAt: 'acceptance' | 'release'; duration: number };
  readonly external?: { authority: string; window: number; keyed: boolean };
  readonly freeOnRefusal: boolean;
}

/** An operation with its options resolved and checked. Durations are milliseconds. */
export interface Operation extends Pick<
  IdempotentOptions,
  'account' | 'key' | 'fingerprint' | 'origin' | 'isolation'
> {
  readonly name: string;
  readonly window: number;
  readonly required: boolean;
  readonly header: string;
  readonly keyPattern: RegExp;
  readonly wait: number;
  readonly handlerKind: HandlerKind;
  readonly record: (status: number) => boolean;
  readonly keepWrites?: (status: number) => boolean;
  readonly ambient: boolean;
  readonly timeout: number;
  /** Whether the app set `timeout`, on the operation or on the module. */
  readonly hasOwnTimeout: boolean;
  readonly maxResponseBytes: number;
  readonly maxUploadBytes: number;
  readonly ledger?: LedgerTerms;
  readonly manualAck?: boolean;
  /** It is a route with no decorator of its own, which its class or `everyRoute` protects. */
  readonly isImplicit?: boolean;
  /** It is a route that only `everyRoute` protects: neither it nor its class has a decorator. */
  readonly isFromEveryRoute: boolean;
  /**
   * What stands for the operation in the ids of its keys and business ids. It stores under the
   * first, and also reads the others: those that its route had under another name or path.
   */
  readonly scopes: readonly [string, ...string[]];
  /** The name of a mutation or the pattern of a message handler, as a part of an origin. */
  readonly address?: OriginParts;
  /** The tag by which format 2 told its method from others of the same operation. */
  readonly formerAddress?: string;
  /** The `host` of its controller. */
  readonly hosts?: readonly (string | RegExp)[];
  /** On an unnamed route: its terms for a key that has no account. */
  readonly forGuests?: Operation;
  /** These are those terms. */
  readonly isForGuests?: boolean;
}

export interface OperationSource {
  name: string;
  options: IdempotentOptions;
  /** Where it was declared, for errors. */
  owner: string;
  /** Default `'route'`. */
  handlerKind?: HandlerKind;
  isFromEveryRoute?: boolean;
}

export function resolveOperation(source: OperationSource, defaults: IdempotentOptions): Operation {
  const { options, owner, handlerKind = 'route', isFromEveryRoute = false } = source;
  const isPayload = handlerKind === 'payload';
  const option = <K extends keyof IdempotentOptions>(name: K): IdempotentOptions[K] =>
    options[name] ?? defaults[name];
  const window = duration(option('window') ?? '24h', `"window" of ${owner}`);
  const ledger = resolveLedger(source, defaults, window);
  const isolation = option('isolation') ?? undefined;
  const required = oneOf(option('required') ?? false, [true, false], `"required" of ${owner}`);
  const record = callback(option('record'), `"record" of ${owner}`);
  const keyPattern = option('keyPattern');
  // The module's defaults are written for HTTP requests, and would find nothing in a payload.
  const fingerprint = isPayload ? options.fingerprint : option('fingerprint');
  const name = label(source.name, `The operation of ${owner}`);
  const header = headerName(option('header') ?? HEADERS.key, `"header" of ${owner}`);
  // The sender of any other key, such as a webhook's id, cannot change it to get past an error.
  const canChangeKey =
    !isPayload && !options.key && header.toLowerCase() === HEADERS.key.toLowerCase();
  return {
    name,
    scopes: [name],
    window,
    required: ledger !== undefined || required,
    handlerKind,
    isFromEveryRoute,
    key: callback(options.key, `"key" of ${owner}`),
    header,
    keyPattern:
      keyPattern === undefined ? KEY_PATTERN : wholePattern(keyPattern, `"keyPattern" of ${owner}`),
    wait: duration(option('wait') ?? 0, `"wait" of ${owner}`, { min: 0 }),
    fingerprint: callback(fingerprint, `"fingerprint" of ${owner}`),
    origin: callback(isPayload ? options.origin : option('origin'), `"origin" of ${owner}`),
    account: resolveAccount(option('account'), fingerprint !== undefined, owner),
    record: record ?? (canChangeKey ? isRecordedByDefault : () => false),
    keepWrites: callback(option('keepWrites'), `"keepWrites" of ${owner}`),
    isolation:
      isolation === undefined
        ? undefined
        : oneOf(isolation, ISOLATION_LEVELS, `"isolation" of ${owner}`),
    ambient: oneOf(option('ambient') ?? !isFromEveryRoute, [true, false], `"ambient" of ${owner}`),
    timeout: delay(option('timeout') ?? '60s', `"timeout" of ${owner}`),
    hasOwnTimeout: (option('timeout') ?? undefined) !== undefined,
    maxResponseBytes: count(
      option('maxResponseBytes') ?? 4 * 1024 * 1024,
      `"maxResponseBytes" of ${owner}`,
    ),
    maxUploadBytes: count(
      option('maxUploadBytes') ?? 100 * 1024 * 1024,
      `"maxUploadBytes" of ${owner}`,
    ),
    ledger,
    manualAck: oneOf(option('manualAck') ?? false, [true, false], `"manualAck" of ${owner}`),
  };
}

export function withTermsForGuests(operation: Operation): Operation {
  if (operation.account === 'anonymous') return operation;
  const forGuests: Operation = {
    ...operation,
    account: 'anonymous',
    isForGuests: true,
    // A rollback would undo the count of failed logins.
    ambient: false,
    // Whoever had another's key could otherwise get that answer without the whole request.
    fingerprint: undefined,
  };
  return { ...operation, forGuests };
}

function isRecordedByDefault(status: number): boolean {
  return status < 500 && !TRANSIENT_REFUSALS.has(status);
}

function resolveAccount(
  account: Operation['account'],
  isNarrowed: boolean,
  owner: string,
): Operation['account'] {
  if (account !== 'anonymous') return callback(account, `"account" of ${owner}`);
  if (!isNarrowed) return account;
  throw new Error(
    `${owner} has a "fingerprint", its own or the module's, and its account is 'anonymous'. A guest ` +
      `who had another's key could then get that answer without the whole request. Remove ` +
      `"fingerprint", or set it only on routes that have accounts.`,
  );
}

function resolveLedger(
  { options, owner }: OperationSource,
  defaults: IdempotentOptions,
  window: number,
): LedgerTerms | undefined {
  const wanted = wantsLedger(options, owner) ?? wantsLedger(defaults, 'IdempotencyModule');
  if (!wanted) return undefined;

  const given: LedgerOptions = { ...asObject(defaults.ledger), ...asObject(options.ledger) };
  const policy = options.afterWindow ?? defaults.afterWindow;
  return {
    id: callback(given.id, `"ledger.id" of ${owner}`),
    describe: callback(given.describe, `"ledger.describe" of ${owner}`),
    reference: callback(given.reference, `"ledger.reference" of ${owner}`),
    afterWindow: policy === undefined || policy === 'execute' ? 'reject' : policy,
    retention: resolveRetention(given.retention ?? '400d', window, owner),
    external: given.external && {
      authority: label(given.external.authority, `"ledger.external.authority" of ${owner}`),
      window: duration(given.external.window, `"ledger.external.window" of ${owner}`, { min: 0 }),
      keyed: oneOf(
        given.external.keyed ?? false,
        [true, false],
        `"ledger.external.keyed" of ${owner}`,
      ),
    },
    freeOnRefusal: oneOf(
      given.freeOnRefusal ?? false,
      [true, false],
      `"ledger.freeOnRefusal" of ${owner}`,
    ),
  };
}

function wantsLedger(options: IdempotentOptions, owner: string): boolean | undefined {
  const { ledger } = options;
  const byLedger = typeof ledger === 'object' && ledger !== null ? true : ledger;
  if (byLedger !== undefined) oneOf(byLedger, [true, false], `"ledger" of ${owner}`);
  if (options.afterWindow === undefined) return byLedger;

  const policies: AfterWindow[] = ['execute', 'reject', 'hold', 'reconcile'];
  const byPolicy = oneOf(options.afterWindow, policies, `"afterWindow" of ${owner}`) !== 'execute';
  if (byLedger === !byPolicy) {
    throw new Error(
      `"ledger" and "afterWindow" of ${owner} disagree: 'execute' means no ledger, and every ` +
        `other policy needs one. Remove one of the two options.`,
    );
  }
  return byPolicy;
}

function asObject(ledger: IdempotentOptions['ledger']): LedgerOptions {
  return typeof ledger === 'object' ? ledger : {};
}

function resolveRetention(
  retention: NonNullable<LedgerOptions['retention']>,
  window: number,
  owner: string,
): LedgerTerms['retention'] {
  const name = `"ledger.retention" of ${owner}`;
  if (typeof retention === 'object') {
    return { startsAt: 'release', duration: duration(retention.afterRelease, name, { min: 0 }) };
  }
  const kept = duration(retention, name);
  if (kept < window) {
    throw new Error(
      `${name} is shorter than its window, so the ledger would forget an operation before its ` +
        `key expires. Lengthen the retention or shorten the window.`,
    );
  }
  return { startsAt: 'acceptance', duration: kept };
}
