import { BadRequestException } from '@nestjs/common';
import type { FileHandle } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { finished, Readable } from 'node:stream';
import { IdempotencyError } from '../../../idempotency.error.js';
import { openTemporaryFile } from './temporary-file.js';

const CHUNK_BYTES = 64 * 1024;
/** How long after its response the app may go on reading a body. */
const READ_WITHIN = 10 * 60_000;

export interface PreloadedBody {
  readonly length: number;
  /** Reads it from its start, as often as it is called. */
  open(): Readable;
}

/**
 * Receives the whole of a body that nothing has read, and leaves the request as it found it: whoever
 * reads it next gets every byte, and waits for no client.
 */
export async function preloadBody(
  request: IncomingMessage,
  response: ServerResponse,
  limit: number,
): Promise<PreloadedBody> {
  if (request.destroyed) throw incomplete();
  if (Math.max(Number(request.headers['content-length'] ?? 0), request.readableLength) > limit) {
    throw tooLarge(limit);
  }
  if (hasArrived(request)) return readBuffered(request);

  const file = await openTemporaryFile();
  const stopWatching = finished(response, () => discardOnceRead(request, file));
  try {
    // The rest may have come while the file was opened.
    if (request.destroyed) throw incomplete();
    if (hasArrived(request)) {
      if (request.readableLength > limit) throw tooLarge(limit);
      return readBuffered(request);
    }
    const length = await store(divertIncoming(request), file, limit);
    refill(request, read(file));
    return { length, open: () => read(file) };
  } catch (error) {
    stopWatching();
    await file.close();
    throw error;
  }
}

/** Not `complete`, which serverless adapters set on a request that has yet to be given its body. */
function hasArrived(request: Readable): boolean {
  return (request as Readable & { _readableState: { ended: boolean } })._readableState.ended;
}

/** A body that fitted in the stream's own buffer. */
function readBuffered(request: Readable): PreloadedBody {
  if (request.readableLength === 0) return { length: 0, open: () => Readable.from([]) };
  const bytes = request.read() as Buffer;
  request.unshift(bytes);
  return { length: bytes.length, open: () => Readable.from([bytes]) };
}

/** A stream that has ended cannot be read again, so the request must not see the client's bytes yet. */
function divertIncoming(request: IncomingMessage): Readable {
  const incoming = new Readable({ read: request._read.bind(request) });
  request._read = () => undefined;
  if (request.readableLength > 0) incoming.push(request.read());
  request.push = (chunk) => incoming.push(chunk);
  request.once('close', () => incoming.destroy(incomplete()));
  return incoming.on('error', () => undefined);
}

async function store(incoming: Readable, file: FileHandle, limit: number): Promise<number> {
  let length = 0;
  try {
    for await (const chunk of incoming.iterator({
      destroyOnReturn: false,
    }) as AsyncIterable<Buffer>) {
      length += chunk.length;
      if (length > limit) throw tooLarge(limit);
      await file.appendFile(chunk);
    }
    return length;
  } finally {
    // Drain the rest, since many clients read no response until they have sent the whole body.
    incoming.resume();
  }
}

function read(file: FileHandle): Readable {
  async function* chunks(): AsyncGenerator<Buffer> {
    for (let position = 0; ;) {
      const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
      const { bytesRead } = await file
        .read(buffer, 0, CHUNK_BYTES, position)
        .catch((error: unknown) => {
          // It has been discarded.
          throw file.fd === -1 ? incomplete() : error;
        });
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }
  return Readable.from(chunks(), { objectMode: false });
}

function refill(request: IncomingMessage, source: Readable): void {
  const push = (chunk: Buffer | null): boolean => Readable.prototype.push.call(request, chunk);
  request._read = () => void source.resume();
  source.on('data', (chunk: Buffer) => push(chunk) || source.pause());
  source.on('end', () => push(null));
  source.on('error', (error) => request.destroy(error));
}

/** A handler may answer while it is still reading. */
function discardOnceRead(request: IncomingMessage, file: FileHandle): void {
  const isBeingRead = request.listenerCount('data') + request.listenerCount('readable') > 0;
  if (!isBeingRead || hasArrived(request)) return discard(request, file);
  const timer = setTimeout(discard, READ_WITHIN, request, file).unref();
  finished(request, () => {
    clearTimeout(timer);
    discard(request, file);
  });
}

function discard(request: IncomingMessage, file: FileHandle): void {
  file.close().catch(() => undefined);
  if (hasArrived(request)) return;
  // Destroy the request, so that a reader does not mistake part of the body for all of it. Node's
  // own `_destroy` would also close the connection, which may be serving its next request.
  request._destroy = (_error, done) => done();
  request.destroy();
}

function incomplete(): Error {
  return new BadRequestException('The connection closed before the request body was read.');
}

function tooLarge(limit: number): Error {
  const detail = `The request body is larger than ${limit} bytes, the most that this operation accepts.`;
  return new IdempotencyError('idempotency_upload_too_large', detail);
}
