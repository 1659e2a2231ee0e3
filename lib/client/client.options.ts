import type { Duration } from './duration.js';
import type { Instruction } from './instruction.js';

/** Anything that `new Headers()` accepts. */
export type RequestHeaders = ConstructorParameters<typeof Headers>[0];

export interface IdempotentClientOptions {
  /** Every path is under it, and no request goes to another origin. A page may give a relative one. */
  baseUrl: string | URL;
  /**
   * The path of the published contract, `<routes.path>/contract`. The status route is beside it.
   *
   * The contract is kept for a minute. Without it, the 4xx of a route with `ledger.external` is
   * taken for `failed`, although the provider may have acted.
   */
  contract?: string;
  /** How long the server remembers a key, where no contract says. */
  window?: Duration;
  /** The header that the server reads the key from, where no contract says. Default `'Idempotency-Key'`. */
  header?: string;
  /** The server's `keyPattern`, if it has one. `prepare` refuses any other key. */
  keyPattern?: RegExp;
  /** Called for every request, so credentials are always fresh and never stored. */
  headers?: (instruction: Instruction) => RequestHeaders | Promise<RequestHeaders>;
  /** How long one call keeps trying. Default `'1m'`. */
  deadline?: Duration;
  /** How long one request may take before its reply counts as lost. Default `'20s'`. */
  timeout?: Duration;
  /**
   * Default the global one. Wrap it to add cookies, tracing or a dispatcher, and pass `init` on.
   * Only with the default, in Node, does a refused connection or an unknown host count as never
   * sent.
   */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface DeliverOptions extends Pick<IdempotentClientOptions, 'deadline'> {
  /** Stops the call, which still resolves with an outcome. It does not stop the server. */
  signal?: AbortSignal;
}
