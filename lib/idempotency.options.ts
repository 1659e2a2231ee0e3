import type { CanActivate, ExecutionContext, Type } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import type { AfterWindow } from './protocol/contract.js';

/** Milliseconds, or a string with a unit such as `'30s'`, `'24h'` or `'400d'`. */
export type Duration = number | string;

export type IsolationLevel =
  'READ UNCOMMITTED' | 'READ COMMITTED' | 'REPEATABLE READ' | 'SERIALIZABLE';

/**
 * A request or result, whose shape only the app knows. Annotate the callback's parameter to have it
 * checked; left bare, `(request) => request.user.accountId` compiles as it stands.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type AppValue = any;

/** An account, key, business id or reference, as the app holds it. */
export type Identifier = string | number | bigint;

type MaybeIdentifier = Identifier | null | undefined;

export interface LedgerOptions {
  /** The request's business id. Once it is known, no other key acts on it without an intent. */
  id?: (request: AppValue) => MaybeIdentifier;
  /** The id of the resource that the handler made, read from its result. */
  reference?: (result: AppValue) => MaybeIdentifier;
  /** How long an entry is kept: from its acceptance, or from `release()`. Default `'400d'`. */
  retention?: Duration | { afterRelease: Duration };
  /** For a handler that calls another system in line. `window` is that provider's; 0 if none. */
  external?: { authority: string; window: Duration };
}

export interface IdempotentOptions {
  /** How long a record is replayed, from its commit. Default `'24h'`. */
  window?: Duration;
  /** Refuse a request that has no key. A ledger implies it. */
  required?: boolean;
  /** Takes the key from somewhere other than the header, such as a webhook's event id. */
  key?: (request: AppValue, context: ExecutionContext) => MaybeIdentifier;
  /** Selects what counts of the body and query. Method, route parameters and files always count. */
  fingerprint?: (request: AppValue) => unknown;
  /** Which error statuses are recorded and replayed. A success always is. */
  record?: (status: number) => boolean;
  /** Which recorded, thrown errors commit the handler's writes. Default none. */
  keepWrites?: (status: number) => boolean;
  /** The attempt's isolation level. Default the data source's. */
  isolation?: IsolationLevel;
  /**
   * With `false`, the handler's work does not join the attempt's transaction by itself. Only what
   * goes through `IdempotencyService.current().manager` commits with the record. Default `true`.
   */
  ambient?: boolean;
  /** How long an attempt may run before it is rolled back. Default `'60s'`. */
  timeout?: Duration;
  /** The largest response body that is held and recorded. Default 4 MiB. */
  maxResponseBytes?: number;
  /** The largest upload, or other body that no parser has read, that is received. Default 100 MiB. */
  maxUploadBytes?: number;
  /** Keeps a compact entry for each operation, long after its record has expired. */
  ledger?: boolean | LedgerOptions;
  /** What a delivery past the window gets. Default `'reject'` with a ledger, else `'execute'`. */
  afterWindow?: AfterWindow;
  /** Says that RabbitMQ is consumed with `noAck: false`, so the module acks or requeues each message. */
  manualAck?: boolean;
}

export interface RoutesOptions {
  path: string;
  guards: (CanActivate | Type<CanActivate>)[];
}

export interface ConsoleOptions extends RoutesOptions {
  /** Who is deciding. It is stored with each decision. */
  actor: (request: AppValue, context: ExecutionContext) => Identifier | Promise<Identifier>;
}

export interface DispatchOptions {
  /** How many effects of one name this process delivers at a time. Default 16. */
  concurrency?: number;
  /** How often it looks for retries and for effects that other processes enqueued. Default `'1s'`. */
  interval?: Duration;
}

/** The route options given here are defaults for every operation. */
export interface IdempotencyModuleOptions extends Omit<IdempotentOptions, 'key'> {
  /** Whose key it is. Runs after guards. Default `request.user.id`, else `request.user.sub`. */
  account?: (
    request: AppValue,
    context: ExecutionContext,
  ) => MaybeIdentifier | Promise<MaybeIdentifier>;
  /** The data source, or its name in `TypeOrmModule`. Default the unnamed one. */
  dataSource?: string | DataSource;
  /** Makes each problem's `type` the link `<docsUrl>#<code>`. */
  docsUrl?: string;
  /** How many attempts this process runs at once. Others wait, as for a connection. Default 500. */
  maxRunning?: number;
  /**
   * How long an attempt waits for a connection before it gets a 503. By default that is 750 ms
   * while its handler has not started, and 10 seconds once it has.
   */
  connectionTimeout?: Duration;
  /** How many attempts may wait to start before more are refused at once. Default 1000. */
  maxWaiting?: number;
  /** How often expired rows are deleted, or `false` to leave it to other instances. Default `'1m'`. */
  sweepInterval?: Duration | false;
  /** Encrypts responses and payloads. The first secret writes, all read, and each has 32 bytes or more. */
  encryption?: { keys: (string | Uint8Array)[] };
  /** Keys the ledger's commitments; list old secrets after the new one. Default `encryption.keys`. */
  commitmentSecret?: string | Uint8Array | (string | Uint8Array)[];
  /** Mounts the contract and status routes. */
  routes?: RoutesOptions;
  /** Mounts the page for support staff. It needs at least one guard. */
  console?: ConsoleOptions;

  /** Tunes the dispatcher of effects, or leaves them to another process with `false`. */
  dispatch?: DispatchOptions | false;
}
