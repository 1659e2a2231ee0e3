import { Controller, Param, Post, Res, StreamableFile } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { once } from 'node:events';
import { pipeline, Readable } from 'node:stream';
import { nestIsAtLeast } from '../../support/index.js';

type Chunks = AsyncIterable<Buffer>;

export function takeOver(response) {
  response.hijack?.();
  return response.raw ?? response;
}

const readable = (chunks: Chunks) => Readable.from(chunks, { objectMode: false });

/** The ways to stream a body by returning it. */
export const returnedStreams = {
  file: (chunks: Chunks) => new StreamableFile(readable(chunks)),
  ...(nestIsAtLeast('12.7') && {
    generator: (chunks: Chunks) => chunks,
    response: (chunks: Chunks) => new Response(ReadableStream.from(chunks), { status: 201 }),
  }),
};

/** The ways to stream a body with `@Res()`. */
export const writtenStreams = {
  async write(chunks: Chunks, response) {
    const raw = takeOver(response);
    for await (const chunk of chunks) if (!raw.write(chunk)) await once(raw, 'drain');
    raw.end();
  },
  pipe(chunks: Chunks, response) {
    const raw = takeOver(response);
    readable(chunks)
      .on('error', () => raw.end())
      .pipe(raw);
  },
  pipeline(chunks: Chunks, response) {
    pipeline(readable(chunks), takeOver(response), () => undefined);
  },
};

export const streamPaths = [
  ...Object.keys(returnedStreams).map((how) => `returned/${how}`),
  ...Object.keys(writtenStreams).map((how) => `written/${how}`),
];

/** Routes under `prefix` that stream what `body` gives, in each of `streamPaths`. */
export function streamingController(
  prefix: string,
  options: object | undefined,
  body: (response) => AsyncIterable<Buffer> | Promise<AsyncIterable<Buffer>>,
) {
  const protect = options ? Idempotent(prefix, options) : () => undefined;
  @Controller(prefix)
  class StreamingController {
    @Post('returned/:how')
    @protect
    async returned(@Param('how') how: string, @Res({ passthrough: true }) response) {
      return returnedStreams[how](await body(response));
    }

    @Post('written/:how')
    @protect
    async written(@Param('how') how: string, @Res() response) {
      await writtenStreams[how](await body(response), response);
    }
  }
  return StreamingController;
}
