import { AsyncLocalStorage } from 'node:async_hooks';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { Duplex } from 'node:stream';
import { detached } from '../../core/dialects/detached.js';
import { within } from '../../core/dialects/within.js';
import type { IdempotencyProblemCode } from '../../protocol/problems.js';
import { RequestCopy, type SentAnswer } from './request-copy.js';

/** The first answer waits meanwhile, and its test may be holding what the second send needs. */
const PATIENCE = 2000;
/** They describe the first request's connection, or are HTTP/2's. */
const LEFT_OUT = /^(?::|(?:content-length|transfer-encoding|connection|expect)$)/;
const FORWARDED = ['x-forwarded-for', 'x-real-ip'];

/** How far a second send got, if it was not replayed. */
export type Reception = 'turned-away' | 'would-run' | 'error' | IdempotencyProblemCode;

export interface SecondSend {
  reception: Reception;
  /** It is as like the first request as can be, since one that was less so was not replayed. */
  readonly isLastTry: boolean;
}

/** Sends requests again, through all of the app's middleware and guards. It opens no socket. */
export class SecondSends {
  private readonly sending = new AsyncLocalStorage<SecondSend>();
  private readonly byRequest = new WeakMap<IncomingMessage, SecondSend>();
  private count = 0;

  constructor(private readonly server: Server) {}

  /** The second send that the calling code works for. Middleware can lose that, but not `of`. */
  get current(): SecondSend | undefined {
    return this.sending.getStore();
  }

  of(request: IncomingMessage): SecondSend | undefined {
    return this.byRequest.get(request);
  }

  /** `undefined` if no answer comes in time. */
  async send(first: RequestCopy): Promise<(SentAnswer & SecondSend) | undefined> {
    // A rate limiter counts by address, and must not count this against the suite.
    const number = ++this.count;
    const address = `127.${1 + ((number >> 16) % 254)}.${(number >> 8) & 255}.${number & 255}`;
    const answer = await this.sendFrom(address, first);
    // The app may admit only the first address, or bind a session to it.
    return !answer || answer.isReplay ? answer : this.sendFrom(undefined, first);
  }

  stop(): void {
    this.sending.disable();
  }

  private async sendFrom(
    address: string | undefined,
    first: RequestCopy,
  ): Promise<(SentAnswer & SecondSend) | undefined> {
    const socket = socketLike(first.request.socket, address);
    const send: SecondSend = { reception: 'turned-away', isLastTry: address === undefined };
    const answered = new Promise<SentAnswer>((resolve) => {
      const parser = createServer({ requireHostHeader: false }, (request, response) => {
        this.byRequest.set(request, send);
        new RequestCopy(request, response).onAnswer.push(resolve);
        this.server.emit('request', request, response);
      });
      detached(() =>
        this.sending.run(send, () => {
          parser.emit('connection', socket);
          socket.push(bytesOf(first, address));
        }),
      );
    });
    const answer = await within(PATIENCE, answered);
    if (!answer) socket.destroy();
    return answer && { ...answer, ...send };
  }
}

/** It drops what is written to it, and has those parts of a socket that apps use. */
function socketLike(original: IncomingMessage['socket'], address: string | undefined): Duplex {
  const socket = new Duplex({
    read: () => undefined,
    write: (_chunk, _encoding, done) => done(),
  });
  const itself = (): Duplex => socket;
  return Object.assign(socket, {
    remoteAddress: address ?? original.remoteAddress,
    encrypted: Reflect.get(original, 'encrypted') as unknown,
    getPeerCertificate: (Reflect.get(original, 'getPeerCertificate') as typeof itself)?.bind(
      original,
    ),
    destroySoon: () => socket.end(() => socket.destroy()),
    setTimeout: itself,
    setNoDelay: itself,
    setKeepAlive: itself,
  });
}

function bytesOf({ request, url, headers, chunks }: RequestCopy, address?: string): Buffer {
  const body = Buffer.concat(chunks);
  const lines = Object.entries({ host: headers[':authority'], ...headers })
    .filter(([name, value]) => value !== undefined && !LEFT_OUT.test(name))
    .map(([name, value]) => `${name}: ${String((FORWARDED.includes(name) && address) || value)}`);
  // Body parsers tell a request with no body from one with an empty body.
  if (body.length > 0 || headers['content-length']) lines.push(`content-length: ${body.length}`);
  const head = [`${request.method} ${url} HTTP/1.1`, ...lines, 'connection: close', '', ''];
  return Buffer.concat([Buffer.from(head.join('\r\n'), 'latin1'), body]);
}
