import type { ExecutionContext } from '@nestjs/common';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { rawOf } from '../core/transports/http/platform.js';

const MAX_FORM_BYTES = 16 * 1024;

export type ConsoleRequest = (IncomingMessage | { raw: IncomingMessage }) & {
  readonly headers: IncomingHttpHeaders;
  readonly params: Record<string, string | undefined>;
  readonly query?: unknown;
  readonly body?: unknown;
};

export function requestOf(context: ExecutionContext): ConsoleRequest {
  return context.switchToHttp().getRequest<ConsoleRequest>();
}

/** A field of a query or form, trimmed since it may have been pasted. Empty counts as absent. */
export function field(fields: unknown, name: string): string | undefined {
  const value = (fields as Record<string, unknown> | undefined)?.[name];
  return (typeof value === 'string' && value.replaceAll('\0', '').trim()) || undefined;
}

/**
 * Relies on headers that the browser sets and no page can forge, so it needs no session or secret.
 * Browsers send `Sec-Fetch-Site` only over HTTPS and to localhost, and `Origin` with every POST.
 */
export function isSameOrigin({ headers }: ConsoleRequest): boolean {
  const { 'sec-fetch-site': site, origin = '', host } = headers;
  if (site !== undefined) return site === 'same-origin';
  return URL.canParse(origin) && new URL(origin).host === host;
}

/**
 * The console's forms are `text/plain`, a line to each field, since that needs no parser of the
 * app's: Fastify always reads it, and Express leaves it unread unless the app has asked for it.
 */
export async function readForm(request: ConsoleRequest): Promise<unknown> {
  const stream = rawOf<IncomingMessage>(request);
  const body = stream.readableEnded ? request.body : await readWhole(stream);
  if (typeof body !== 'string' && !Buffer.isBuffer(body)) return body;
  const lines = body.toString().matchAll(/(\w+)=([^\r\n]*)/g);
  return Object.fromEntries([...lines].map(([, name = '', value]) => [name, value]));
}

/** `undefined` if it is larger than any of the console's forms. */
async function readWhole(stream: AsyncIterable<Buffer>): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size <= MAX_FORM_BYTES) chunks.push(chunk);
  }
  return size <= MAX_FORM_BYTES ? Buffer.concat(chunks) : undefined;
}
