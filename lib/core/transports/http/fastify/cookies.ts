import type { OutgoingHttpHeaders } from 'node:http';
import { cookiesIn } from '../response-headers.js';

interface PendingCookie {
  name: string;
  value: string;
  opts: object;
}

/** What `@fastify/cookie` adds to a reply. */
interface ReplyWithCookies {
  server: { serializeCookie(name: string, value: string, options: object): string };
  header(name: string, value: string): unknown;
  [key: symbol]: unknown;
}

/**
 * `@fastify/cookie` keeps cookies aside until its own `onSend` hook, when those of the handler can no
 * longer be told from those of guards. This moves the ones so far into the header, and has the
 * plugin put later ones there at once, as it does after that hook.
 */
export function sendCookiesToHeader(reply: object): void {
  if (!('setCookie' in reply)) return;
  const symbols = [reply, Object.getPrototypeOf(reply) as object].flatMap((each) =>
    Object.getOwnPropertySymbols(each),
  );
  const [pendingKey, hookRanKey] = ['setCookies', 'setCookiesHookRan'].map((name) =>
    symbols.find(({ description }) => description === `fastify.reply.${name}`),
  );
  if (!pendingKey || !hookRanKey) return;

  const plugin = reply as unknown as ReplyWithCookies;
  const pending = plugin[pendingKey] as Map<string, PendingCookie> | null;
  for (const { name, value, opts } of pending?.values() ?? []) {
    plugin.header('set-cookie', plugin.server.serializeCookie(name, value, opts));
  }
  pending?.clear();
  plugin[hookRanKey] = true;
}

/** The cookies of a replay after the app's earlier `onSend` hooks, whose own replace the stored ones. */
export function withFreshCookies(replayed: readonly string[], now: OutgoingHttpHeaders): string[] {
  const nameOf = (cookie: string): string => cookie.slice(0, cookie.indexOf('='));
  const fresh = cookiesIn(now).filter((cookie) => !replayed.includes(cookie));
  const names = fresh.map(nameOf);
  return [...replayed.filter((cookie) => !names.includes(nameOf(cookie))), ...fresh];
}
