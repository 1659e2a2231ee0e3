import type { ServerResponse } from 'node:http';
import type { StoredResponse } from '../../operation/delivery.js';
import { cookiesIn } from '../http/response-headers.js';

type Headers = StoredResponse['headers'];

/** The cookies that a resolver sets on Express's response, as a login's does. */
export class MutationCookies {
  /** Those of middleware, guards and the request's earlier mutations. */
  private readonly before: string[];

  constructor(private readonly response: ServerResponse | undefined) {
    this.before = this.all();
  }

  toStored(): Headers {
    const added = this.all().filter((cookie) => !this.before.includes(cookie));
    return added.length > 0 ? { 'set-cookie': added } : {};
  }

  replay(stored: Headers | undefined): void {
    const cookies = stored?.['set-cookie'];
    if (cookies && !this.response?.headersSent) this.response?.appendHeader('set-cookie', cookies);
  }

  private all(): string[] {
    return cookiesIn({ 'set-cookie': this.response?.getHeader('set-cookie') });
  }
}
