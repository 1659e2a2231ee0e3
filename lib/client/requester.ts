import { HEADERS } from '../protocol/headers.js';
import type { IdempotentClientOptions } from './client.options.js';
import { requestBodyOf, type Instruction } from './instruction.js';
import { isTransient, isUnauthorized } from './reply-kind.js';
import type { OutcomeEvidence, Reply } from './outcome.js';
import { GiveUp, type Deadline } from './deadline.js';
import type { Server } from './server.js';

export interface RequesterSettings extends Pick<IdempotentClientOptions, 'headers'> {
  readonly timeout: number;
}

/** Makes the requests of one call, and collects the evidence. `Delivery` decides what it means. */
export class Requester {
  readonly evidence: OutcomeEvidence = {};

  constructor(
    readonly server: Server,
    readonly instruction: Instruction,
    private readonly deadline: Deadline,
    private readonly settings: RequesterSettings,
  ) {}

  async credentials(): Promise<Headers> {
    const { deadline, settings, instruction } = this;
    deadline.assertTimeLeft();
    const headers = await deadline
      .within(Infinity, async () => new Headers(await settings.headers?.(instruction)))
      .catch((cause: unknown) => {
        this.evidence.cause = cause;
        throw new GiveUp('unauthorized');
      });
    deadline.assertTimeLeft(headers ? 0 : Infinity);
    return headers as Headers;
  }

  /** `undefined` if the reply is lost, and `unsent` if no connection was made. */
  async send(headers: Headers, firstSent: number): Promise<Reply | 'unsent' | undefined> {
    const { method, path, contentType, form, intent } = this.instruction;
    headers.set(HEADERS.firstSent, new Date(firstSent).toUTCString());
    if (intent) headers.set(HEADERS.intent, intent);
    if (contentType) headers.set('Content-Type', contentType);
    // Only `fetch` knows the boundary.
    if (form) headers.delete('Content-Type');
    const body = requestBodyOf(this.instruction);
    delete this.evidence.status;
    delete this.evidence.cause;
    const reply = await this.request(this.server.url(path), { method, headers, body });
    if (reply) this.evidence.response = reply;
    return this.server.wasNotReached(this.evidence.cause) ? 'unsent' : reply;
  }

  /** Retries after transient failures. `undefined` if the server has no such route. */
  async read(url: string): Promise<unknown> {
    for (;;) {
      const reply = await this.request(url, { headers: await this.credentials() });
      if (reply && isUnauthorized(reply)) {
        this.evidence.response ??= reply;
        throw new GiveUp('unauthorized');
      }
      if (reply && !isTransient(reply)) return reply.status === 200 ? reply.body : undefined;
      await this.pause();
    }
  }

  pause(): Promise<void> {
    return this.deadline.pause(this.evidence.retryAfter);
  }

  private async request(url: string, init: RequestInit): Promise<Reply | undefined> {
    const { server, deadline, evidence } = this;
    const reply = await deadline
      .within(this.settings.timeout, (signal) => server.request(url, { ...init, signal }))
      .catch((cause: unknown) => void (evidence.cause = cause));
    evidence.retryAfter = reply && server.retryAfter(reply);
    return reply;
  }
}
