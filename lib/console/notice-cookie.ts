import type { ExecutionContext } from '@nestjs/common';
import type { PlatformResponse } from '../transports/http/platform.js';
import { requestOf } from './console-request.js';

// A notice crosses a redirect in a cookie, which the page that shows it deletes. In the URL, it
// would return with each reload, and anyone could write one into a link.

const NAME = 'idempotency_notice';

/** Browsers drop a cookie of more than 4,096 bytes. */
const MAX_BYTES = 2400;

export function leaveNotice(context: ExecutionContext, path: string, text: string): void {
  const value = Buffer.from(`${path}\n${text}`).subarray(0, MAX_BYTES).toString('base64url');
  setCookie(context, path, value, 60);
}

/** The notice that was left for this page. A browser also sends those of the pages above it. */
export function takeNotice(context: ExecutionContext, path: string): string | undefined {
  const { cookie = '' } = requestOf(context).headers;
  const notice = [...cookie.matchAll(new RegExp(`${NAME}=([\\w-]+)`, 'g'))]
    .map(([, value = '']) => Buffer.from(value, 'base64url').toString())
    .find((each) => each.startsWith(`${path}\n`));
  if (notice) setCookie(context, path, '', 0);
  return notice?.slice(path.length + 1);
}

/** Adds to the cookies that the app has set, such as a renewed session's. */
function setCookie(context: ExecutionContext, path: string, value: string, seconds: number): void {
  const cookie = `${NAME}=${value}; Path=${path}; Max-Age=${seconds}; HttpOnly; SameSite=Strict`;
  const response = context.switchToHttp().getResponse<PlatformResponse>();
  if ('raw' in response) response.header('set-cookie', cookie);
  else response.appendHeader('set-cookie', cookie);
}
