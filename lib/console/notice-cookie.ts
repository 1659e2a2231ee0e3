import type { ExecutionContext } from '@nestjs/common';
import type { PlatformResponse } from '../core/transports/http/platform.js';
import { requestOf } from './console-request.js';

const COOKIE = /(?:^|;\s*)idempotency_notice=([\w-]+)/;

/** Browsers drop a cookie of more than 4,096 bytes. */
const MAX_BYTES = 2400;

/**
 * The next page deletes this value. Chrome restores even a `no-store` page on Back, notice and
 * all, unless a cookie has changed since it was loaded.
 */
const SHOWN = 'shown';

/**
 * Carries a notice across a redirect. In the URL it would return with each reload, and anyone
 * could write one into a link.
 */
export class NoticeCookie {
  /** `path` is that of the console's first page. */
  constructor(
    private readonly context: ExecutionContext,
    private readonly path: string,
  ) {}

  leave(page: string, notice: string): void {
    this.set(Buffer.from(`${page}\n${notice}`).subarray(0, MAX_BYTES).toString('base64url'), 60);
  }

  /** Gives the notice that was left for this page, once. */
  take(page: string): string | undefined {
    const [, value = ''] = COOKIE.exec(requestOf(this.context).headers.cookie ?? '') ?? [];
    if (value === SHOWN) this.set('', 0);
    const text = Buffer.from(value, 'base64url').toString();
    if (!text.startsWith(`${page}\n`)) return undefined;
    this.set(SHOWN, 3600);
    return text.slice(page.length + 1);
  }

  /** Adds to the cookies that the app has set, such as a renewed session's. */
  private set(value: string, seconds: number): void {
    const cookie = `idempotency_notice=${value}; Path=${this.path}; Max-Age=${seconds}; HttpOnly; SameSite=Strict`;
    const response = this.context.switchToHttp().getResponse<PlatformResponse>();
    if ('raw' in response) response.header('set-cookie', cookie);
    else response.appendHeader('set-cookie', cookie);
  }
}
