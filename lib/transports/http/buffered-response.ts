import { Logger } from '@nestjs/common';
import type { OutgoingHttpHeaders } from 'node:http';
import type { StoredResponse } from '../../operation/delivery.js';
import { IdempotencyError } from '../../idempotency.error.js';
import { storedHeaders } from './response-headers.js';

const logger = new Logger('Idempotency');

/** By its tag, since a `Response` may come from another copy of undici than Node's. */
export function isWebResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === '[object Response]';
}

/** Is told how the app's response ended. Only the first call counts. */
export interface ResponseListener {
  onResponse(response: StoredResponse): void;
  onFailure(error: IdempotencyError): void;
}

/** Keeps what the app sends off the wire until its attempt has ended. */
export interface BufferedResponse {
  readonly bodyBuffer: BodyBuffer;
  /** Forgets a body that was begun but not finished, since an error is about to replace it. */
  discardBody(): void;
  /** Sends the app's response as it was when it was complete, including its cookies. */
  flush(): void;
  /** Sends another response instead. Whatever the app sends from now on is dropped. */
  replace(response: StoredResponse): void;
}

/** A response body as it is being written, up to a limit. */
export class BodyBuffer {
  private chunks: Buffer[] = [];
  private length = 0;
  private over = false;

  constructor(
    private readonly limit: number,
    private readonly before: OutgoingHttpHeaders,
    private readonly listener: ResponseListener,
  ) {}

  get isOver(): boolean {
    return this.over;
  }

  get hasBegun(): boolean {
    return this.over || this.length > 0;
  }

  /** False once nothing more is wanted. */
  add(chunk: string | Uint8Array, encoding?: BufferEncoding): boolean {
    if (this.over) return false;
    this.length += Buffer.byteLength(chunk, encoding);
    if (this.length > this.limit) {
      const detail = `The response is larger than ${this.limit} bytes, so it cannot be recorded. The attempt was rolled back.`;
      this.fail(new IdempotencyError('idempotency_response_too_large', detail));
      return false;
    }
    // A copy, since the writer may reuse its buffer.
    this.chunks.push(typeof chunk === 'string' ? Buffer.from(chunk, encoding) : Buffer.from(chunk));
    return true;
  }

  clear(): void {
    this.chunks = [];
    this.length = 0;
  }

  /** The whole body, or `undefined` if it had already ended. */
  complete(status: number, headers: OutgoingHttpHeaders): Buffer | undefined {
    if (this.over) return undefined;
    const [first] = this.chunks;
    const body = first && this.chunks.length === 1 ? first : Buffer.concat(this.chunks);
    this.stop();
    this.listener.onResponse({ status, headers: storedHeaders(headers, this.before), body });
    return body;
  }

  /** Fails the attempt because the body's stream has failed: part of a body must not be recorded. */
  abort(cause?: unknown): void {
    if (this.over) return;
    // Express and Fastify never see this error, so nothing else would log it.
    const { code, message, stack } = (cause ?? {}) as NodeJS.ErrnoException;
    if (cause && code !== 'ERR_STREAM_PREMATURE_CLOSE') {
      logger.error(`A response broke off: ${message}`, stack);
    }
    const detail = 'The response broke off before its end, so the attempt was rolled back.';
    this.fail(new IdempotencyError('idempotency_rolled_back', detail));
  }

  stop(): void {
    this.over = true;
    this.clear();
  }

  private fail(error: IdempotencyError): void {
    this.stop();
    this.listener.onFailure(error);
  }
}
