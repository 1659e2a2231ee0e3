import { HEADERS } from '../protocol/headers.js';
import type { IdempotentClientOptions } from './client.options.js';
import type { Instruction } from './instruction.js';
import { isPassing, isUnauthorized } from './reply-kind.js';
import type { Evidence, Reply } from './outcome.js';
import { GivingUp, type Deadline } from './deadline.js';
import type { Server } from './server.js';

export interface ConversationSettings extends Pick<IdempotentClientOptions, 'headers'> {
  readonly timeout: number;
}

/** The requests of one call. It notes what they show, and decides nothing about the instruction. */
export class Conversation {
  readonly evidence: Evidence = {};

  constructor(
    readonly server: Server,
    readonly instruction: Instruction,
    private readonly patience: Deadline,
    private readonly settings: ConversationSettings,
  ) {}

  async credentials(): Promise<Headers> {
    const { patience, settings, instruction } = this;
    patience.require();
    const headers = await patience
      .within(Infinity, async () => new Headers(await settings.headers?.(instruction)))
      .catch((cause: unknown) => {
        this.evidence.cause = cause;
        throw new GivingUp('unauthorized');
      });
    patience.require(headers ? 0 : Infinity);
    return headers as Headers;
  }

  /** `undefined` if the reply is lost, and `unsent` if no connection was made. */
  async send(headers: Headers, firstSent: number): Promise<Reply | 'unsent' | undefined> {
    const { key, method, path, body, contentType, intent } = this.instruction;
    headers.set(HEADERS.key, key);
    headers.set(HEADERS.firstSent, new Date(firstSent).toUTCString());
    if (intent) headers.set(HEADERS.intent, intent);
    if (contentType) headers.set('Content-Type', contentType);
    delete this.evidence.status;
    delete this.evidence.cause;
    const reply = await this.request(this.server.url(path), { method, headers, body });
    if (reply) this.evidence.response = reply;
    return this.server.wasNotReached(this.evidence.cause) ? 'unsent' : reply;
  }

  /** Keeps asking through passing faults. `undefined` if the server has no such route. */
  async read(url: string): Promise<unknown> {
    for (;;) {
      const reply = await this.request(url, { headers: await this.credentials() });
      if (reply && isUnauthorized(reply)) {
        this.evidence.response ??= reply;
        throw new GivingUp('unauthorized');
      }
      if (reply && !isPassing(reply)) return reply.status === 200 ? reply.body : undefined;
      await this.pause();
    }
  }

  pause(): Promise<void> {
    return this.patience.pause(this.evidence.retryAfter);
  }

  private async request(url: string, init: RequestInit): Promise<Reply | undefined> {
    const { server, patience, evidence } = this;
    const reply = await patience
      .within(this.settings.timeout, (signal) => server.request(url, { ...init, signal }))
      .catch((cause: unknown) => void (evidence.cause = cause));
    evidence.retryAfter = reply && server.retryAfter(reply);
    return reply;
  }
}
