import { errorMonitor } from 'node:events';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { finished, type Readable } from 'node:stream';
import type { StoredResponse } from '../../../operation/delivery.js';
import type { InterceptedResponse } from '../intercepted-response.js';
import { headersFor, type Head } from '../response-headers.js';
import { bytesOf, type ResponseRecorder } from '../response-recorder.js';

export type Method = (...args: unknown[]) => unknown;
type BodyMethod = 'write' | 'end' | 'destroy' | 'on';
type HeadMethod = 'writeHead' | 'flushHeaders' | (typeof HEADER_METHODS)[number];

const HEADER_METHODS = ['setHeader', 'appendHeader', 'removeHeader'] as const;

/**
 * Intercepts a Node response, which is what Express hands to a handler. It wraps the response after
 * all middleware has, so it sees the body before compression and leaves that to each request.
 */
export abstract class NodeResponse implements InterceptedResponse {
  protected state: 'intercepting' | 'passing' | 'replaced' = 'intercepting';
  private readonly sources = new Set<Readable>();
  private readonly end: Method;

  constructor(
    protected readonly response: ServerResponse,
    readonly recorder: ResponseRecorder,
  ) {
    // Our listeners must not push an app's own pipeline into Node's warning of a leak.
    response.setMaxListeners(response.getMaxListeners() * 2);
    this.end = this.intercept('end', (args, end) => {
      const callback = callbackIn(args);
      if (this.state === 'intercepting') this.onEnd(chunkIn(args), end);
      if (callback) finished(response, () => callback());
      return response;
    });
    response.on('pipe', (source: Readable) => this.state === 'passing' || this.watch(source));
  }

  abstract get isAnswering(): boolean;
  abstract onHandlerError(): void;
  abstract onStreamError(error: unknown): void;
  abstract flush(): void;
  protected abstract onEnd(chunk: Buffer | undefined, end: Method): void;

  stopIntercepting(): void {
    this.state = 'passing';
  }

  replace(stored: StoredResponse): void {
    this.recorder.stop();
    this.stopIntercepting();
    this.dropSources();
    if (this.response.headersSent) {
      cutConnection(this.response);
    } else {
      this.response.statusMessage = '';
      const headers = headersFor(stored, this.recorder.before);
      setHead(this.response, { status: stored.status, headers });
      this.end(stored.body);
    }
    this.ignoreLateWrites();
  }

  /** A handler that is still running may set headers later, which would make Node throw. */
  ignoreLateWrites(): void {
    this.state = 'replaced';
    for (const name of HEADER_METHODS) this.interceptHead(name, () => this.response);
  }

  /** Gives the method as it was. */
  protected intercept(
    name: BodyMethod | HeadMethod,
    instead: (args: unknown[], original: Method) => unknown,
  ): Method {
    const methods = this.response as unknown as Record<typeof name, Method>;
    const original = methods[name].bind(this.response);
    methods[name] = (...args) =>
      this.state === 'passing' ? original(...args) : instead(args, original);
    return original;
  }

  /** Middleware such as a session store writes the head some time after it is given the body. */
  protected interceptHead(
    name: HeadMethod,
    instead: (args: unknown[], original: Method) => unknown,
  ): void {
    this.intercept(name, (args, original) => {
      if (this.state === 'intercepting') return instead(args, original);
      return this.response.headersSent ? this.response : original(...args);
    });
  }

  /** Nest's filters read these, and would otherwise add an error to a response that is held. */
  protected report(flag: 'headersSent' | 'writableEnded', isSet: () => boolean): void {
    const { response } = this;
    const prototype = Object.getPrototypeOf(response) as object;
    Object.defineProperty(response, flag, {
      configurable: true,
      get: () =>
        (this.state === 'intercepting' && isSet()) ||
        (Reflect.get(prototype, flag, response) as boolean),
    });
  }

  /** A source that fails never ends the response. Its error is still the app's to handle. */
  protected watch(source: Readable): void {
    const onFailure = (error?: unknown): void => {
      if (this.sources.has(source)) this.onStreamError(error);
    };
    this.sources.add(source);
    source.once(errorMonitor, onFailure).once('close', () => onFailure(source.errored));
    source.prependOnceListener('end', () => this.sources.delete(source));
    if (source.readableEnded) this.sources.delete(source);
    else if (source.destroyed) onFailure(source.errored);
    if (this.state === 'replaced') this.dropSources();
  }

  protected forget(source: Readable): boolean {
    return this.sources.delete(source);
  }

  /** `pipe()` leaves a source open when nothing takes from it any more. */
  protected dropSources(): void {
    const sources = [...this.sources];
    this.sources.clear();
    for (const source of sources) source.destroy?.();
  }
}

export function sendOnNode(response: ServerResponse, stored: StoredResponse): void {
  setHead(response, { status: stored.status, headers: headersFor(stored, response.getHeaders()) });
  response.end(stored.body);
}

export function setHead(response: ServerResponse, { status, headers }: Head): void {
  response.statusCode = status;
  const current = response.getHeaders();
  for (const name in current) if (!(name in headers)) response.removeHeader(name);
  for (const name in headers) {
    const value = headers[name];
    if (value !== undefined && current[name] !== value) response.setHeader(name, value);
  }
}

/** The data among the arguments of `write` or `end`. As in Node, data of another type throws. */
export function chunkIn([chunk, encoding]: unknown[]): Buffer | undefined {
  if (typeof chunk === 'string' || ArrayBuffer.isView(chunk)) {
    const name = typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined;
    return bytesOf(chunk as string | Uint8Array, name);
  }
  if (!chunk || typeof chunk === 'function') return undefined;
  throw new TypeError(`A response takes a string, a Buffer or a Uint8Array, not ${typeof chunk}.`);
}

export function callbackIn(args: unknown[]): (() => void) | undefined {
  return args.find((arg) => typeof arg === 'function') as (() => void) | undefined;
}

/** The headers among the arguments of `writeHead`: an object, a list of pairs or a flat list. */
export function headersIn(args: unknown[]): OutgoingHttpHeaders {
  const given = args.find((arg) => typeof arg === 'object' && arg !== null) ?? {};
  const isFlat = Array.isArray(given) && !Array.isArray(given[0]);
  const pairs: unknown[] = Array.isArray(given) ? given : Object.entries(given);
  const flat = (isFlat ? pairs : pairs.flat()) as string[];
  const headers = new Map<string, string | string[]>();
  for (let at = 0; at < flat.length; at += 2) {
    const [name, value] = [String(flat[at]).toLowerCase(), flat[at + 1] as string];
    const earlier = headers.get(name);
    headers.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(headers);
}

/** A body with no length and no chunks ends with its connection, so only a reset shows a failure. */
function cutConnection(response: ServerResponse): void {
  try {
    if (response.req.httpVersion === '1.0') response.socket?.resetAndDestroy();
  } catch {
    // Only a plain TCP socket can be reset.
  }
  response.destroy();
}
