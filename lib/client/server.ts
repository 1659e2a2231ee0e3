import type { IdempotencyContract, OperationContract } from '../protocol/contract.js';
import { parseHttpDate } from '../protocol/http-date.js';
import { scopeOfRoute } from '../protocol/route-scope.js';
import type { IdempotentClientOptions } from './client.options.js';
import type { Instruction } from './instruction.js';
import type { Reply } from './outcome.js';
import { ServerClock } from './server-clock.js';

/** A deploy can shorten a window, so the contract is not kept for long. */
const CONTRACT_LIFETIME = 60_000;

/** The one origin that a client talks to, and what it has learnt of it. */
export class Server {
  readonly clock = new ServerClock();
  readonly contractUrl?: string;
  private readonly base: URL;
  private cached?: { contract: IdempotencyContract; readAt: number };

  constructor(private readonly options: IdempotentClientOptions) {
    this.base = baseOf(options.baseUrl);
    this.contractUrl = options.contract && this.url(options.contract);
  }

  url(path: string): string {
    const { origin, pathname } = this.base;
    const isAbsolute = /^([a-z][a-z\d+.-]*:)?\/\//i.test(path);
    const prefix = origin + pathname.replace(/\/?$/, '/');
    const { href } = new URL(isAbsolute ? path : prefix + path.replace(/^\//, ''), origin);
    if (href.startsWith(`${origin}/`)) return href;
    throw new TypeError(`Credentials go only to ${origin}. Give a path under baseUrl.`);
  }

  statusUrl({ operation, key }: Instruction): string {
    const beside = this.contractUrl?.replace(/\/?([?#].*)?$/, '');
    return new URL(['operations', operation, key].map(encodeURIComponent).join('/'), beside).href;
  }

  /** `undefined` if the server publishes none. It throws if that has no such operation. */
  async contractOf(
    operation: string,
    read: (url: string) => Promise<unknown>,
  ): Promise<OperationContract | undefined> {
    const { cached } = this;
    const isFresh = cached && Math.abs(Date.now() - cached.readAt) < CONTRACT_LIFETIME;
    // A deploy may have added the operation since, so only a new copy can say that it is missing.
    const known = isFresh && findOperation(cached.contract, operation);
    if (known) return known;

    const contract = (this.contractUrl && (await read(this.contractUrl))) as IdempotencyContract;
    this.cached = contract?.operations ? { contract, readAt: Date.now() } : undefined;
    const found = this.cached && findOperation(contract, operation);
    if (found || !this.cached) return found;
    throw new TypeError(
      `The server publishes no operation "${operation}", so nothing was sent. Give a name from ${this.contractUrl}.`,
    );
  }

  /** Rejects if the reply is lost, or breaks off. */
  async request(url: string, init: RequestInit): Promise<Reply> {
    const { fetch = globalThis.fetch } = this.options;
    // A redirect would take the credentials with it, and a cached status would be a stale one.
    const policy = { redirect: 'manual', cache: 'no-store' } as const;
    const sentAt = Date.now();
    const response = await fetch(url, { ...init, ...policy });
    const { status, headers } = response;
    this.clock.observe(headers.get('Date'), sentAt);
    const bytes = new Uint8Array(await response.arrayBuffer());
    return { status, headers, bytes, body: bodyOf(bytes, headers) };
  }

  /** A custom `fetch` may have retried and report only its last error, so only Node's own is trusted. */
  wasNotReached(error: unknown): boolean {
    const code = (error as { cause?: { code?: string } } | undefined)?.cause?.code ?? '';
    return !this.options.fetch && ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'].includes(code);
  }

  retryAfter({ headers }: Reply): number | undefined {
    const value = headers.get('Retry-After') ?? '';
    if (/^\d+$/.test(value)) return Number(value) * 1000;
    const time = parseHttpDate(value);
    return time && Math.max(0, time - this.clock.now());
  }
}

/** A saved instruction may have the name that its route had before a deploy. */
function findOperation(
  { operations, aliases }: IdempotencyContract,
  name: string,
): OperationContract | undefined {
  const names = [name, aliases?.[scopeOfRoute(name)] ?? '', aliases?.[name] ?? ''];
  return names.map((each) => operations[each]).find((contract) => contract?.window);
}

function baseOf(baseUrl: string | URL): URL {
  try {
    const base = new URL(baseUrl, (globalThis as { location?: { href: string } }).location?.href);
    if (baseUrl !== undefined && /^https?:$/.test(base.protocol) && !base.username) return base;
  } catch {
    // The platform's own error does not name the option.
  }
  throw new TypeError('"baseUrl" must be an http(s) URL. Credentials belong in "headers".');
}

function bodyOf(bytes: Uint8Array, headers: Headers): unknown {
  const text = new TextDecoder().decode(bytes);
  try {
    return /json/i.test(headers.get('Content-Type') ?? '') ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}
