import type { INestApplication } from '@nestjs/common';
import type { IncomingHttpHeaders, IncomingMessage, Server, ServerResponse } from 'node:http';
import { isForm } from '../../core/transports/http/uploads/form.js';
import { HEADERS } from '../../protocol/headers.js';

/** A response as it left the app. */
export interface SentAnswer {
  readonly status: number;
  readonly isReplay: boolean;
  /** Absent if it is compressed, which can turn one body into different bytes. */
  readonly body?: Buffer;
}

type Listener = (request: IncomingMessage, response: ServerResponse) => void;
type Method = (...args: unknown[]) => unknown;

/** A request as it arrived, before any middleware changed it, and then its answer. */
export class RequestCopy {
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly chunks: Buffer[] = [];
  /** Each is called just before the end of the answer leaves. */
  readonly onAnswer: ((answer: SentAnswer) => void)[] = [];

  constructor(
    readonly request: IncomingMessage & { originalUrl?: string },
    response: ServerResponse,
  ) {
    this.url = request.originalUrl ?? request.url ?? '/';
    this.headers = { ...request.headers };
    this.copyBody();
    this.copyAnswer(response);
  }

  /** Reading the body would take it from the app. An upload's reader puts its own `push` in place. */
  private copyBody(): void {
    let isPushing = false;
    const copying =
      (push: Method): Method =>
      (...args) => {
        if (isPushing) return push.apply(this.request, args);
        this.chunks.push(bytesOf(args));
        isPushing = true;
        try {
          return push.apply(this.request, args);
        } finally {
          isPushing = false;
        }
      };
    let current = copying(Reflect.get(this.request, 'push') as Method);
    Object.defineProperty(this.request, 'push', {
      configurable: true,
      get: () => current,
      set: (push: Method) => void (current = copying(push)),
    });
  }

  private copyAnswer(response: ServerResponse): void {
    const chunks: Buffer[] = [];
    const methods = response as unknown as Record<'writeHead' | 'write' | 'end', Method>;
    const { writeHead, write, end } = methods;
    let head: unknown;
    methods.writeHead = (...args) => {
      // Fastify gives its headers here, where `getHeader` does not see them.
      head = args.at(-1);
      return writeHead.apply(response, args);
    };
    methods.write = (...args) => {
      chunks.push(bytesOf(args));
      return write.apply(response, args);
    };
    methods.end = (...args) => {
      const has = (name: string): boolean => response.hasHeader(name) || name in Object(head);
      const answer = {
        status: response.statusCode,
        isReplay: has(HEADERS.replayed.toLowerCase()),
        body: has('content-encoding') ? undefined : Buffer.concat([...chunks, bytesOf(args)]),
      };
      for (const listener of this.onAnswer.splice(0)) listener(answer);
      return end.apply(response, args);
    };
  }
}

/** Copies each request that reaches the app, over a socket or by Fastify's `inject()`. */
export function copyRequests(
  app: INestApplication,
  keyHeaders: () => string[],
): (request: IncomingMessage) => RequestCopy | undefined {
  const copies = new WeakMap<IncomingMessage, RequestCopy>();
  const copy: Listener = (request, response) => {
    if (!copies.has(request)) copies.set(request, new RequestCopy(request, response));
  };
  (app.getHttpServer() as Server).prependListener('request', copy);

  const adapter = app.getHttpAdapter();
  if (adapter.getType() === 'fastify') {
    (adapter.getInstance() as { addHook(name: string, hook: unknown): void }).addHook(
      'onRequest',
      ({ raw }: { raw: IncomingMessage }, reply: { raw: ServerResponse }, done: () => void) => {
        copy(raw, reply.raw);
        // A form's files are hashed as they are parsed, but only if a key's header is present.
        if (isForm(raw.headers)) for (const name of keyHeaders()) raw.headers[name] ??= undefined;
        done();
      },
    );
  } else {
    // For a suite that gives supertest the Express instance, which then gets a server of its own.
    adapter.use((request: IncomingMessage, response: ServerResponse, next: () => void) => {
      if (!request.readableDidRead) copy(request, response);
      next();
    });
  }
  return (request) => copies.get(request);
}

function bytesOf([chunk, encoding]: unknown[]): Buffer {
  if (typeof chunk !== 'string')
    return Buffer.from(ArrayBuffer.isView(chunk) ? (chunk as Buffer) : []);
  return Buffer.from(chunk, typeof encoding === 'string' ? (encoding as BufferEncoding) : 'utf8');
}
