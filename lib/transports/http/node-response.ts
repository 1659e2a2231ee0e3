import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { finished, type Readable } from 'node:stream';
import type { StoredResponse } from '../../operation/delivery.js';
import type { BodyCapture, HeldResponse } from './held-response.js';
import { headersFor } from './response-headers.js';

type Method = (...args: unknown[]) => unknown;
type Intercepted =
  'write' | 'end' | 'destroy' | 'writeHead' | 'flushHeaders' | (typeof HEADER_METHODS)[number];

const HEADER_METHODS = ['setHeader', 'appendHeader', 'removeHeader'] as const;

export function sendOnNode(response: ServerResponse, stored: StoredResponse): void {
  setHead(response, stored.status, headersFor(stored, response.getHeaders()));
  response.end(stored.body);
}

function setHead(response: ServerResponse, status: number, headers: OutgoingHttpHeaders): void {
  response.statusCode = status;
  const current = response.getHeaders();
  for (const name in current) if (!(name in headers)) response.removeHeader(name);
  for (const name in headers) {
    const value = headers[name];
    if (value !== undefined && current[name] !== value) response.setHeader(name, value);
  }
}

/**
 * Express changes each response's prototype, after which V8 builds a new hidden class for every
 * property that is added to it. Deleting a property turns it into a hash table, which is cheap to add to.
 */
function makeCheapToExtend(response: Partial<ServerResponse>): void {
  const { sendDate } = response;
  delete response.sendDate;
  response.sendDate = sendDate;
}

/**
 * Holds a Node response, which is what Express hands to a handler. It wraps the response after all
 * middleware has, so it sees the body before compression and leaves that to each request.
 */
export class HeldNodeResponse implements HeldResponse {
  private state: 'holding' | 'passing' | 'replaced' = 'holding';
  private held?: { status: number; headers: OutgoingHttpHeaders; body: Buffer };
  private readonly end: Method;
  private readonly sources: Readable[] = [];

  constructor(
    private readonly response: ServerResponse,
    private readonly capture: BodyCapture,
    private readonly before: OutgoingHttpHeaders,
    private readonly headersNow = (): OutgoingHttpHeaders => response.getHeaders(),
  ) {
    makeCheapToExtend(response);
    this.end = this.intercept('end', (args) => this.onEnd(args));
    this.intercept('write', (args) => this.onWrite(args));
    this.intercept('writeHead', (args) => this.onWriteHead(args));
    this.intercept('flushHeaders', () => undefined);
    // As `pipeline()` does when its source fails. The connection is kept, to say what became of it.
    this.intercept('destroy', ([error]) => {
      capture.breakOff(error);
      return response;
    });
    response.on('pipe', (source: Readable) => this.watch(source));

    // An app that has begun its response must not be told to send another.
    const prototype = Object.getPrototypeOf(response) as object;
    Object.defineProperty(response, 'headersSent', {
      configurable: true,
      get: () =>
        (this.state === 'holding' && capture.hasBegun) ||
        (Reflect.get(prototype, 'headersSent', response) as boolean),
    });
  }

  get isComplete(): boolean {
    return this.held !== undefined;
  }

  restart(): void {
    this.capture.clear();
    this.dropSources();
  }

  breakOff(cause: unknown): void {
    this.capture.breakOff(cause);
  }

  /** Lets everything through from now on. */
  pass(): void {
    this.state = 'passing';
    this.dropSources();
  }

  release(): void {
    this.pass();
    if (!this.held) return;
    setHead(this.response, this.held.status, this.held.headers);
    this.end.call(this.response, this.held.body);
  }

  replace(stored: StoredResponse): void {
    this.capture.stop();
    this.pass();
    this.response.statusMessage = '';
    setHead(this.response, stored.status, headersFor(stored, this.before));
    this.end.call(this.response, stored.body);
    this.ignoreTheApp();
  }

  /** A handler that is still running may yet answer, and Node would throw at it. */
  ignoreTheApp(): void {
    this.state = 'replaced';
    for (const name of HEADER_METHODS) this.intercept(name, () => this.response);
  }

  private intercept(name: Intercepted, hold: (args: unknown[]) => unknown): Method {
    const methods = this.response as unknown as Record<Intercepted, Method>;
    const original = methods[name];
    // Middleware beneath may write the head later than it is given the body, as a session store does.
    const concernsHead = name !== 'write' && name !== 'end' && name !== 'destroy';
    methods[name] = (...args) =>
      this.state === 'passing' ||
      (this.state === 'replaced' && concernsHead && !this.response.headersSent)
        ? original.apply(this.response, args)
        : hold(args);
    return original;
  }

  private onWrite(args: unknown[]): boolean {
    const { wanted, callback } = this.take(args);
    if (callback) process.nextTick(callback);
    return wanted;
  }

  private onEnd(args: unknown[]): ServerResponse {
    const { callback } = this.take(args);
    if (callback) finished(this.response, () => callback());
    const status = this.response.statusCode;
    const headers = this.headersNow();
    const body = this.capture.complete(status, headers);
    if (body) this.held = { status, headers, body };
    return this.response;
  }

  private take(args: unknown[]): { wanted: boolean; callback?: () => void } {
    const [chunk, second] = args;
    const encoding = typeof second === 'string' ? (second as BufferEncoding) : undefined;
    const hasData = typeof chunk === 'string' || ArrayBuffer.isView(chunk);
    return {
      wanted: !hasData || this.capture.add(chunk as string | Uint8Array, encoding),
      callback: args.find((arg) => typeof arg === 'function') as () => void,
    };
  }

  private onWriteHead([status, ...rest]: unknown[]): ServerResponse {
    const { response } = this;
    if (this.capture.isOver) return response;
    response.statusCode = status as number;
    if (typeof rest[0] === 'string') response.statusMessage = rest.shift() as string;

    const headers = rest.find(Boolean) ?? {};
    const flat = (Array.isArray(headers) ? headers : Object.entries(headers)).flat(
      Array.isArray(headers) && !Array.isArray(headers[0]) ? 0 : 1,
    ) as string[];
    for (let at = 0; at < flat.length; at += 2) response.removeHeader(flat[at] as string);
    for (let at = 0; at < flat.length; at += 2) {
      response.appendHeader(flat[at] as string, flat[at + 1] as string);
    }
    return response;
  }

  /** A source that fails, or is cut off when the client hangs up, never ends the response. */
  private watch(source: Readable): void {
    if (this.state === 'passing') return;
    const breakOff = (error?: unknown): void => {
      if (this.sources.includes(source)) this.capture.breakOff(error);
    };
    this.sources.push(source);
    source.prependOnceListener('error', breakOff);
    finished(source, { writable: false }, (error) => error && breakOff(error));
    this.response.on('unpipe', (unpiped) => {
      if (unpiped === source && !source.readableEnded) breakOff();
    });
    if (this.capture.isOver) this.dropSources();
  }

  /** `pipe()` leaves a source open when nothing takes from it any more. */
  private dropSources(): void {
    for (const source of this.sources.splice(0)) if (!source.readableEnded) source.destroy();
  }
}
