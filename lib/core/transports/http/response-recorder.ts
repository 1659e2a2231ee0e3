import { Logger } from '@nestjs/common';
import type { OutgoingHttpHeaders } from 'node:http';
import type { StoredResponse } from '../../operation/delivery.js';
import { BodyFile } from './node/body-file.js';
import { storedHeaders, type Head } from './response-headers.js';

/** The most of one response that waits on disk for its commit. */
export const MAX_HELD_BYTES = 1024 ** 3;

const logger = new Logger('Idempotency');

/** Is told how the app's response ended. Only the first call counts. */
export interface ResponseListener {
  onResponse(response: StoredResponse): void;
  /** It will never be whole. */
  onBrokenOff(): void;
  /** It has passed `MAX_HELD_BYTES`, or the disk has no room for it. */
  onUnholdable(): void;
}

/** Collects a response as it is written. At most `limit` bytes of a stream stay in memory. */
export class ResponseRecorder {
  /** A stream failed before any of it had left, so an error response is about that failure. */
  hasStreamFailed = false;
  private state: 'open' | 'complete' | 'stopped' = 'open';
  private chunks: Buffer[] = [];
  private length = 0;
  private file?: BodyFile;

  constructor(
    private readonly limit: number,
    /** The headers that middleware had set before the attempt. */
    readonly before: OutgoingHttpHeaders,
    private readonly listener: ResponseListener,
  ) {}

  get isOver(): boolean {
    return this.state !== 'open';
  }

  get isComplete(): boolean {
    return this.state === 'complete';
  }

  get hasBegun(): boolean {
    return this.isOver || this.length > 0;
  }

  /** Notes a chunk that the client gets at once. */
  record(chunk: Buffer): void {
    if (this.isOver) return;
    this.length += chunk.length;
    if (this.length > this.limit) this.chunks = [];
    else this.chunks.push(chunk);
  }

  /** Keeps a chunk that the client gets after the commit. After `false`, await `drained()`. */
  hold(chunk: Buffer): boolean {
    if (this.isOver) return false;
    this.length += chunk.length;
    this.chunks.push(chunk);
    if (this.length <= this.limit) return true;
    if (this.length > MAX_HELD_BYTES) {
      this.giveUp(`It is larger than ${MAX_HELD_BYTES} bytes. Set "ambient: false" to stream it.`);
      return false;
    }
    this.file ??= new BodyFile((error) => this.giveUp(error.message));
    return this.file.write(this.takeChunks());
  }

  async drained(): Promise<void> {
    await this.file?.drained();
  }

  /** Gives the whole of a held body, or `undefined` if the response had already ended. */
  complete({ status, headers }: Head, lastChunk?: Buffer): Buffer | BodyFile | undefined {
    if (this.isOver) return undefined;
    this.state = 'complete';
    if (lastChunk) this.chunks.push(lastChunk);
    const isTooLarge = this.length + (lastChunk?.length ?? 0) > this.limit;
    const rest = this.takeChunks();
    const response: StoredResponse = {
      status,
      headers: storedHeaders(headers, this.before),
      body: isTooLarge ? Buffer.alloc(0) : rest,
      isTooLarge,
    };
    // A full disk must show before the commit.
    if (this.file) this.file.end(rest, () => this.listener.onResponse(response));
    else this.listener.onResponse(response);
    return this.file ?? rest;
  }

  /** Part of a body must not be recorded. Pass a `cause` that nothing else will log. */
  breakOff(cause?: unknown): void {
    if (this.isOver) return;
    const { code, message, stack } = (cause ?? {}) as NodeJS.ErrnoException;
    if (cause && code !== 'ERR_STREAM_PREMATURE_CLOSE') {
      logger.error(`A response broke off: ${message}`, stack);
    }
    this.stop();
    this.listener.onBrokenOff();
  }

  /** Forgets the body so far, since another is about to take its place. */
  clear(): void {
    this.chunks = [];
    this.length = 0;
    this.file?.discard();
    this.file = undefined;
  }

  stop(): void {
    this.state = 'stopped';
    this.clear();
  }

  private takeChunks(): Buffer {
    const chunks = this.chunks.splice(0);
    return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
  }

  private giveUp(reason: string): void {
    logger.error(`A response could not be held until its commit. ${reason}`);
    this.stop();
    this.listener.onUnholdable();
  }
}

/** A copy, since the writer may reuse its buffer. */
export function bytesOf(chunk: string | Uint8Array, encoding?: BufferEncoding): Buffer {
  return typeof chunk === 'string' ? Buffer.from(chunk, encoding) : Buffer.from(chunk);
}
