import type { INestApplication } from '@nestjs/common';
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Server } from 'node:http';
import { HEADERS } from '../protocol/headers.js';
import { controlOf } from './control-of.js';

export interface RouteCheck {
  path: string;
  /** Default `'POST'`. */
  method?: string;
  /** Such as the credentials. */
  headers?: Record<string, string>;
  /** A new one, for a route whose `keyPattern` refuses a UUID. It goes in the route's own `header`. */
  key?: string;
  /** Sent as JSON, unless it is a `FormData`. */
  body?: unknown;
  /** Measures what the route changes, such as the number of orders. */
  count: () => number | Promise<number>;
}

interface Reply {
  status: number;
  replayed: boolean;
  body: Buffer;
}

/**
 * Sends a request under a new key and then retries it, alone and in parallel. Throws an
 * `AssertionError` unless the first changes `count`, and each retry is a replay that does not.
 *
 * An app that is not listening gets a loopback port until `app.close()`.
 */
export async function assertIdempotent(app: INestApplication, check: RouteCheck): Promise<void> {
  const { path, method = 'POST', count } = check;
  const route = `${method} ${path}`;
  const send = createSender(await urlOf(app), { ...check, method }, controlOf(app).keyHeaders());

  const before = await count();
  const first = await send();
  assert(
    first.status < 400,
    `${route} answered ${first.status}, so there is no success to retry: ${first.body.toString()}`,
  );
  const after = await count();
  assert(
    after !== before,
    `count() is still ${before} after ${route}, so it could not show a second effect. ` +
      `Count something that the route changes.`,
  );

  const retries = [await send(), ...(await Promise.all([send(), send()]))];
  const last = await count();
  assert(last === after, `Retries of ${route} acted again: count() went from ${after} to ${last}.`);
  for (const retry of retries) {
    assert(
      retry.replayed,
      `A retry of ${route} got ${retry.status} without ${HEADERS.replayed}. Is it @Idempotent?`,
    );
    assert(
      retry.status === first.status && retry.body.equals(first.body),
      `A replay of ${route} differs from the first answer.`,
    );
  }
}

async function urlOf(app: INestApplication): Promise<string> {
  if (!(app.getHttpServer() as Server).listening) await app.listen(0, '127.0.0.1');
  return app.getUrl();
}

function createSender(
  url: string,
  { path, method, headers, key = randomUUID(), body }: RouteCheck,
  keyHeaders: string[],
): () => Promise<Reply> {
  const sent = new Headers(headers);
  for (const name of keyHeaders) sent.set(name, key);
  const content = body instanceof FormData ? body : JSON.stringify(body);
  if (typeof content === 'string' && !sent.has('content-type')) {
    sent.set('content-type', 'application/json');
  }
  return async () => {
    const response = await fetch(`${url}/${path.replace(/^\//, '')}`, {
      method,
      headers: sent,
      body: content,
      redirect: 'manual',
    });
    return {
      status: response.status,
      replayed: response.headers.get(HEADERS.replayed) === 'true',
      body: Buffer.from(await response.arrayBuffer()),
    };
  };
}
