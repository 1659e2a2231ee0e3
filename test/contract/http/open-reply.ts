import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import type { TestApp } from '../../support/index.js';

/** Sends a POST, and shows its reply while that is still coming in. */
export class OpenReply {
  head?: IncomingMessage;
  text = '';
  state: 'open' | 'complete' | 'cut' = 'open';
  private readonly request;

  constructor(app: TestApp, path: string, key: string | null, headers = {}) {
    this.request = httpRequest(app.url + path, {
      method: 'POST',
      agent: false,
      headers: { ...(key && { 'idempotency-key': key }), 'x-account': 'alice', ...headers },
    });
    this.request.on('error', () => (this.state = 'cut'));
    this.request.on('response', (response: IncomingMessage) => {
      this.head = response;
      response.on('data', (chunk) => (this.text += chunk));
      response.on('close', () => (this.state = response.complete ? 'complete' : 'cut'));
    });
    this.request.end();
  }

  async ended() {
    if (this.state === 'open') await new Promise((resolve) => this.request.on('close', resolve));
    if (this.state === 'open') await once(this.head!, 'close').catch(() => undefined);
    return { status: this.head?.statusCode, text: this.text, state: this.state };
  }

  /** Resolves once the server has seen it: a later request has been answered. */
  async hangUp(app: TestApp, how: 'close' | 'reset' = 'close'): Promise<void> {
    if (how === 'reset') this.request.socket.resetAndDestroy();
    this.request.destroy();
    await app.get('/');
  }
}
