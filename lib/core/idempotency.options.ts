import type { CanActivate, ExecutionContext, Type } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import type { AfterWindow } from '../protocol/contract.js';
import type { IdempotencyProblem } from '../protocol/problems.js';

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

/** What a callback returns when the request may lack the id. */
export type MaybeIdentifier = Identifier | null | undefined;

/** The options of an operation's ledger. */
export interface LedgerOptions {
  /**
   * The request's business id. Once it is known, no other key acts on it without an intent.
   *
   * It runs before pipes, and gives 1 to 255 printable characters or a whole number. A unique index
   * keeps two attempts with one id from both committing.
   */
  id?: (request: AppValue) => MaybeIdentifier;
  /**
   * A short line that says which operation it is, such as "Order 1, Alice, 20.00 EUR". The console
   * shows its first 200 characters as the title. A search finds its words. No status shows it.
   *
   * It lasts as long as the entry, is encrypted if `encryption` is set, and goes with
   * `eraseResponses()`. It runs before pipes, and if it throws the request goes on without it.
   */
  describe?: (request: AppValue) => string | null | undefined;
  /** The id of the resource that the handler made, read from its result. */
  reference?: (result: AppValue) => MaybeIdentifier;
  /** How long an entry is kept: from its acceptance, or from `release()`. Default `'400d'`. */
  retention?: Duration | { afterRelease: Duration };
  /**
   * For a handler that calls another system in line. `window` is that provider's; 0 if none.
   *
   * The entry commits before the handler starts. If a pipe refuses the request, or
   * `providerRefused()` is followed by an error that is not recorded, the status stays as it was:
   * `not_found`, or `unknown` on a retry. `reference` also becomes the reference of the call.
   *
   * `keyed: true` promises that the handler asks for `downstreamKey()` before every call. An attempt
   * that ends in an error without having asked has then not acted.
   */
  external?: { authority: string; window: Duration; keyed?: boolean };
  /**
   * Lets a business id run again under a new key once other systems have refused all its effects.
   *
   * The entry must have at least one such effect, and their `settled` calls must have committed.
   * The handler then runs beside the rows that its first run wrote. Default `false`.
   */
  freeOnRefusal?: boolean;
}

/** The options of one operation, as given to `@Idempotent`. */
export interface IdempotentOptions {
  /** How long a record is replayed, from its commit. Default `'24h'`. */
  window?: Duration;
  /** Refuse a request that has no key. A ledger implies it. */
  required?: boolean;
  /**
   * Whose key it is. Runs after guards. Default the first of `id`, `sub`, `userId`, `uid` and `_id` in
   * `request.user`. On an unnamed route, a key with no account is a guest's.
   *
   * The status routes call it too, with their own request, so their guards must check what it reads.
   *
   * `'anonymous'` is for callers with no account, as on sign-up. They all share one scope, apart from
   * every account's, so a key must be random and have 22 characters or more, a business id must be
   * unique among all guests, and `fingerprint` cannot be set. `OperationLedger` and `expireKey` take
   * `'anonymous'` as the account of such an operation.
   */
  account?:
    | 'anonymous'
    | ((
        request: AppValue,
        context: ExecutionContext,
      ) => MaybeIdentifier | Promise<MaybeIdentifier>);
  /**
   * Replaces what a key is bound to besides its content. A request with another origin gets 422.
   *
   * By default that is the host name, the path, the signed-in user on a guests' route, and the
   * headers and fields of `request.user` whose names say tenant, organization, account, workspace,
   * on behalf of, dry run and the like.
   *
   * It must be synchronous. If it gives a plain object, the 422 names the members that differ. The
   * status route calls it with its own request, and compares every member but `path`.
   */
  origin?: (request: AppValue, context: ExecutionContext) => unknown;
  /**
   * The request or message header that carries the key. Default `'Idempotency-Key'`.
   *
   * With any other, no error status is recorded unless `record` is set.
   */
  header?: string;
  /**
   * What the whole of a header's key must match. Default letters, digits, hyphens and underscores.
   *
   * Whatever it allows, a key has 1 to 255 printable ASCII characters. It cannot start with a double
   * quote, which encloses a key, or hold a comma and a space, which join a repeated header.
   */
  keyPattern?: RegExp;
  /**
   * How long a duplicate waits for the running attempt before it gets 409. Default 0.
   *
   * It then gets the replay, or runs if that attempt rolled back. It holds no pooled connection
   * meanwhile, and asks again at least four times a second. Once `maxWaiting` duplicates wait in a
   * process, a further request gets its 409 at once.
   */
  wait?: Duration;
  /**
   * Takes the key from somewhere other than the header, such as a webhook's event id.
   *
   * The header is then ignored, and no error status is recorded unless `record` is set. A key that
   * is made from a JSON number of 2^53 or more is read exactly with `rawBody: true`, where the
   * function is called again and sees a `bigint`. Otherwise it is refused.
   */
  key?: (request: AppValue, context: ExecutionContext) => MaybeIdentifier;
  /**
   * Selects what counts of the body and query. Method, route parameters and files always count.
   *
   * It must be synchronous, and runs before pipes. With `rawBody: true`, it sees an integer past
   * 2^53 as a `bigint`. A body that no parser has read always counts too. In a form, fields appear
   * under their names as sent, as a string or, if the name is repeated, an array. A message's
   * payload is seen as guards left it, so leave out anything that a guard adds and that varies.
   */
  fingerprint?: (request: AppValue) => unknown;
  /**
   * Which error statuses are recorded and replayed. A success always is.
   *
   * Default every 4xx but 401, 403, 408, 425 and 429. With `key` or another `header`, and in jobs
   * and messages, none is recorded unless this is set.
   */
  record?: (status: number) => boolean;
  /**
   * Which recorded, thrown errors commit the handler's writes. Default none.
   *
   * Such writes do not count as an effect: the operation's status is still `failed`.
   */
  keepWrites?: (status: number) => boolean;
  /** The attempt's isolation level. Default the data source's. */
  isolation?: IsolationLevel;
  /**
   * Whether the handler runs as one transaction. Default `true`, but `false` under `everyRoute`.
   *
   * With `false`, only what goes through `IdempotencyService.current().manager` commits with the
   * record. Any other write spends the key, so that no retry repeats it.
   */
  ambient?: boolean;
  /**
   * How long an attempt may run before it is rolled back. Default 60 seconds from its first write.
   *
   * If the commit has already been sent by then, the answer is `idempotency_outcome_unknown`.
   */
  timeout?: Duration;
  /** The largest response body that is recorded. The retry of a larger one gets 410. Default 4 MiB. */
  maxResponseBytes?: number;
  /**
   * The largest upload, or other body that no parser has read, that is received. Default 100 MiB.
   *
   * It does not apply to a form that middleware, or `attachFieldsToBody`, has already parsed. Such
   * a form has the same fingerprint, unless the parser has reshaped a part, as it does with `a[b]`
   * names, JSON fields, and file names that have a path or are not ASCII. A form's boundary, its
   * files' types and the order of differently named parts never count.
   *
   * A request with a key gets a 500 if its contents are gone before the route is reached:
   * - If middleware stored a file with neither `buffer` nor `path`, use its engine through
   *   `FileInterceptor`.
   * - If `onFile` consumed a file and the key comes from the `key` option, send the header, or read
   *   the form in the handler.
   * - If another multipart parser ran as middleware, run it in an interceptor or the handler.
   * - If middleware read another type of body, set `request.body`, or give a `fingerprint`.
   */
  maxUploadBytes?: number;
  /**
   * Keeps a compact entry for each operation, long after its record has expired.
   *
   * An object given here is merged with the module's.
   */
  ledger?: boolean | LedgerOptions;
  /** What a delivery past the window gets. Default `'reject'` with a ledger, else `'execute'`. */
  afterWindow?: AfterWindow;
  /**
   * Says that RabbitMQ is consumed with `noAck: false`, so the module acks or requeues each
   * message.
   *
   * Nest does not tell an interceptor how it consumes. With `noAck: false` and without this option,
   * the module acks only once a handler has acked on the channel, and an earlier failure stays
   * unacked. With `noAck: true`, this option makes the broker close the channel.
   *
   * The handler need not ack. If it does, the ack waits for the commit and is dropped on a
   * rollback. If it nacks or rejects, the attempt rolls back and the message is settled as it said.
   * A message whose error is recorded is acked. A failed one is rejected or requeued after one
   * second, unless an exception filter or Nest's `nackOnInternalError` settles it first.
   */
  manualAck?: boolean;
}

/** Where the module's own routes are mounted, and who may call them. */
export interface RoutesOptions {
  path: string;
  /**
   * They run after the app's global guards. List a guard that has dependencies in the providers of
   * a module.
   */
  guards: (CanActivate | Type<CanActivate>)[];
}

export interface ConsoleOptions extends RoutesOptions {
  /**
   * Whether this person is staff: to see every account's operations (`read`), or to change them
   * (`decide`). Guards only say who someone is. Anything but `true` gets 403.
   */
  authorize: (request: AppValue, action: 'read' | 'decide') => boolean | Promise<boolean>;
  /** What staff call the business id, as in `'Order number'`: for all operations, or for each. */
  businessIdLabel?: string | ((operation: string) => string | undefined);
  /** Who is deciding. It is stored with each decision. */
  actor: (request: AppValue, context: ExecutionContext) => Identifier | Promise<Identifier>;
}

export interface DispatchOptions {
  /** How many effects of one name this process delivers at a time. Default 16. */
  concurrency?: number;
  /**
   * How often it looks for retries and for effects that other processes enqueued. Default `'1s'`.
   *
   * A process starts on its own effects as soon as they commit.
   */
  interval?: Duration;
}

/** The route options given here are defaults for every operation. */
export interface IdempotencyModuleOptions extends Omit<IdempotentOptions, 'key'> {
  /**
   * Protects every POST and PATCH route. Its handler gets no transaction, unless `ambient` is set,
   * and a request with no key is left alone.
   */
  everyRoute?: boolean;
  /** The data source, or its name in `TypeOrmModule`. Default the unnamed one. */
  dataSource?: string | DataSource;
  /** Makes each problem's `type` the link `<docsUrl>#<code>`. */
  docsUrl?: string;
  /**
   * Gives the JSON body of an HTTP problem, for an app that has an error format of its own. Default
   * RFC 9457.
   *
   * It must be synchronous. The status and `Retry-After` stay, and `Idempotency-Problem` carries the
   * code. If it throws or gives no object, that is logged and the default is sent.
   */
  formatProblem?: (problem: IdempotencyProblem, request: AppValue) => object;
  /**
   * How many attempts this process runs at once. Others wait. Default 500.
   *
   * Those under `ambient: false` are not counted, since they hold no connection.
   */
  maxRunning?: number;
  /** How long a request waits to start, or for a connection, before it gets a 503. Default `'10s'`. */
  connectionTimeout?: Duration;
  /** How many requests may wait to start before more are refused at once. Default no limit. */
  maxWaiting?: number;
  /**
   * How often expired rows are deleted, or `false` to leave it to other instances. Default `'1m'`.
   *
   * Rows are deleted in batches of 500, with pauses. An expired record counts as absent whether or
   * not it has been deleted.
   */
  sweepInterval?: Duration | false;
  /**
   * Encrypts responses, payloads, reasons and titles. The first secret writes, all read, and each
   * has 32 bytes or more. Without it only responses are encrypted, from the caller's key.
   *
   * Use random bytes, since a passphrase is not stretched. A response is bound to its row's id,
   * status and fingerprint, so one that was changed or moved gets `idempotency_record_unreadable`.
   * The fingerprint becomes an HMAC, against which guesses cannot be tested. Status, state and
   * expiry stay readable. An effect whose secret is missing is not sent, and in the end waits for a
   * person.
   */
  encryption?: { keys: (string | Uint8Array)[] };
  /**
   * Keys fingerprints and commitments where no other secret does; list old secrets after the new one.
   *
   * Without a secret they are keyed from the caller's key, which helps only if that cannot be
   * guessed. Each secret has 32 bytes or more. An instance that lacks the secret neither replays nor runs a request that was stored
   * under it: that gets `idempotency_record_unreadable`. Rotate it like `commitmentSecret`.
   */
  fingerprintSecret?: string | Uint8Array | (string | Uint8Array)[];
  /**
   * Keys the ledger's commitments; list old secrets after the new one. Default `encryption.keys`.
   *
   * A commitment is an entry's hash of its parameters. Without a secret it is keyed from the
   * caller's key, and has a salted part for intents, which leaves out passwords. Each secret has 32 bytes or more. To rotate, add the new one
   * last on every instance, and then move it to the front. Keep the old one for as long as its
   * entries: without it, a late request is rejected or held, and never reconciled or run.
   */
  commitmentSecret?: string | Uint8Array | (string | Uint8Array)[];
  /**
   * Mounts the contract and status routes.
   *
   * They take the global prefix but no version, and interceptors do not wrap them. A status is sent
   * with 200 whatever its state, and another account's operation looks like one that never existed.
   */
  routes?: RoutesOptions;
  /**
   * Mounts the page for support staff. It needs at least one guard.
   *
   * It is mounted under the global prefix, which must have no parameter. It is not versioned, and
   * is not in the OpenAPI document.
   *
   * A form is accepted if `Sec-Fetch-Site` is `same-origin` or, where the browser omits that
   * header, if `Origin` matches `Host`. Any other gets 403. Forms are posted as `text/plain`, so
   * they need no body parser, but a firewall must allow that type. The console sets its own
   * `Content-Security-Policy` and `Referrer-Policy`, which allow only its own script and no framing,
   * and interceptors do not change its pages. On MySQL and MariaDB, a search ignores the case of an
   * operation's name.
   */
  console?: ConsoleOptions;
  /**
   * Tunes the dispatcher of effects, or leaves them to another process with `false`.
   *
   * On shutdown, a worker waits for its tries in flight to answer or time out. While the database
   * is down, results wait in memory, and one that is lost leaves its effect `unknown`. A result
   * that comes after another worker has taken over is discarded. A worker that freezes inside one
   * of its own transactions keeps its row locks for six seconds.
   */
  dispatch?: DispatchOptions | false;
}
