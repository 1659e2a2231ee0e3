import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { rawOf } from '../transports/http/platform.js';
import { isAction, needsReason, type Command } from './actions.js';
import type { EntryDetails } from './entry-search.js';

export const MAX_REASON = 2000;
export const MAX_REFERENCE = 255;
const MAX_FORM_BYTES = 16 * 1024;

export type ConsoleRequest = (IncomingMessage | { raw: IncomingMessage }) & {
  readonly headers: IncomingHttpHeaders;
  readonly params: Record<string, string | undefined>;
  readonly query?: unknown;
  readonly body?: unknown;
};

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

/** Parses a form into a command, or returns what is wrong with it. */
export function commandOf(
  form: unknown,
  { entry, effects }: EntryDetails,
  by: string,
): Command | string {
  const text = (name: string): string => field(form, name) ?? '';
  const [action, reason, effect, intent] = [
    text('action'),
    text('reason'),
    text('effect'),
    text('intent'),
  ];
  const incomplete =
    'The form did not arrive whole. Open the operation again, and use its buttons.';
  if (!isAction(action) || !/^\d{1,9}$/.test(text('version'))) return incomplete;

  const isOnEffect = ['check', 'retry', 'confirm', 'fail'].includes(action);
  if (isOnEffect && !effects.some(({ id }) => id === effect)) return incomplete;
  if (needsReason(action) && !(reason && reason.length <= MAX_REASON)) {
    return 'This decision is kept with its reason. Give one, of up to 2,000 characters.';
  }
  if (action === 'authorize') {
    if (!/^[0-9a-f]{48}$/.test(intent)) return incomplete;
    if (text('confirmed') !== 'yes') return 'Confirm that you know this may cause a second effect.';
  }
  const reference = field(form, 'reference');
  if (reference && reference.length > MAX_REFERENCE) {
    return `A reference has at most ${MAX_REFERENCE} characters.`;
  }
  return {
    action,
    entryId: entry.id,
    version: Number(text('version')),
    states: text('states'),
    by,
    reason,
    effect,
    reference,
    intent,
  };
}
