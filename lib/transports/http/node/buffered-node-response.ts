import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { finished, type Readable } from 'node:stream';
import type { StoredResponse } from '../../../operation/delivery.js';
import type { BodyBuffer, BufferedResponse } from '../buffered-response.js';
import { headersFor } from '../response-headers.js';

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
 * Buffers a Node response, which is what Express hands to a handler. It wraps the response after all
 * middleware has, so it sees the body before compression and leaves that to each request.
 */
export class BufferedNodeResponse implements BufferedResponse {
  private state: 'buffering' | 'passing' | 'replaced' = 'buffering';
  private completed?: { status: number; headers: OutgoingHttpHeaders; body: Buffer };
  private readonly end: Method;
  private readonly sources: Readable[] = [];

  constructor(
    private readonly response: ServerResponse,
    readonly bodyBuffer: BodyBuffer,
    private readonly before: OutgoingHttpHeaders,
    private readonly headersNow = (): OutgoingHttpHeaders => response.getHeaders(),
  ) {
    makeCheapToExtend(response);
    this.end = this.intercept('end', (args) => this.onEnd(args));
    this.intercept('write', (args) => this.onWrite(args));
    this.intercept('writeHead', (args) => this.onWriteHead(args));
    this.intercept('flushHeaders', () => undefined);
    // `pipeline()` calls this when its source fails. The connection stays open for the error response.
    this.intercept('destroy', ([error]) => {
      bodyBuffer.abort(error);
      return response;
    });
    response.on('pipe', (source: Readable) => this.watch(source));

    // Nest's filters read this, and would otherwise add an error to a response that has begun.
    const prototype = Object.getPrototypeOf(response) as object;
    Object.defineProperty(response, 'headersSent', {
      configurable: true,
      get: () =>
        (this.state === 'buffering' && bodyBuffer.hasBegun) ||
        (Reflect.get(prototype, 'headersSent', response) as boolean),
    });
  }

  get isComplete(): boolean {
    return this.completed !== undefined;
  }

  discardBody(): void {
    this.bodyBuffer.clear();
    this.dropSources();
  }

  stopBuffering(): void {
    this.state = 'passing';
    this.dropSources();
  }

  flush(): void {
    this.stopBuffering();
    if (!this.completed) return;
    setHead(this.response, this.completed.status, this.completed.headers);
    this.end.call(this.response, this.completed.body);
  }

  replace(stored: StoredResponse): void {
    this.bodyBuffer.stop();
    this.stopBuffering();
    this.response.statusMessage = '';
    setHead(this.response, stored.status, headersFor(stored, this.before));
    this.end.call(this.response, stored.body);
    this.ignoreLateWrites();
  }

  /** A handler that is still running may set headers later, which would make Node throw. */
  ignoreLateWrites(): void {
    this.state = 'replaced';
    for (const name of HEADER_METHODS) this.intercept(name, () => this.response);
  }

  private intercept(name: Intercepted, whileBuffering: (args: unknown[]) => unknown): Method {
    const methods = this.response as unknown as Record<Intercepted, Method>;
    const original = methods[name];
    // Middleware such as a session store writes the head some time after it is given the body.
    const concernsHead = name !== 'write' && name !== 'end' && name !== 'destroy';
    methods[name] = (...args) =>
      this.state === 'passing' ||
      (this.state === 'replaced' && concernsHead && !this.response.headersSent)
        ? original.apply(this.response, args)
        : whileBuffering(args);
    return original;
  }

  private onWrite(args: unknown[]): boolean {
    const { wanted, callback } = this.bufferChunk(args);
    if (callback) process.nextTick(callback);
    return wanted;
  }

  private onEnd(args: unknown[]): ServerResponse {
    const { callback } = this.bufferChunk(args);
    if (callback) finished(this.response, () => callback());
    const status = this.response.statusCode;
    const headers = this.headersNow();
    const body = this.bodyBuffer.complete(status, headers);
    if (body) this.completed = { status, headers, body };
    return this.response;
  }

  private bufferChunk(args: unknown[]): { wanted: boolean; callback?: () => void } {
    const [chunk, second] = args;
    const encoding = typeof second === 'string' ? (second as BufferEncoding) : undefined;
    const hasData = typeof chunk === 'string' || ArrayBuffer.isView(chunk);
    return {
      wanted: !hasData || this.bodyBuffer.add(chunk as string | Uint8Array, encoding),
      callback: args.find((arg) => typeof arg === 'function') as () => void,
    };
  }

  private onWriteHead([status, ...rest]: unknown[]): ServerResponse {
    const { response } = this;
    if (this.bodyBuffer.isOver) return response;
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
    const abort = (error?: unknown): void => {
      if (this.sources.includes(source)) this.bodyBuffer.abort(error);
    };
    this.sources.push(source);
    source.prependOnceListener('error', abort);
    finished(source, { writable: false }, (error) => error && abort(error));
    this.response.on('unpipe', (unpiped) => {
      if (unpiped === source && !source.readableEnded) abort();
    });
    if (this.bodyBuffer.isOver) this.dropSources();
  }

  /** `pipe()` leaves a source open when nothing takes from it any more. */
  private dropSources(): void {
    for (const source of this.sources.splice(0)) if (!source.readableEnded) source.destroy();
  }
}
