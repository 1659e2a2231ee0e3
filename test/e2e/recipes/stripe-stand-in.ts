import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

interface Answer {
  status: number;
  body: object;
}

/**
 * Stripe's PaymentIntents on loopback, as its documentation describes them. The payment method says
 * how a payment goes. A key's first answer is replayed, even a 500, and a 429 comes before that.
 */
export class StripeStandIn {
  port = 0;
  readonly intents: Record<string, unknown>[] = [];
  /** The idempotency key of each POST. */
  readonly keys: string[] = [];
  /** What happens to the next POSTs, in turn. */
  readonly faults: ('rate limit' | 'lost reply' | 'key in use' | 'invalid')[] = [];
  searches = 0;
  searchLags = false;
  private readonly answers = new Map<string, Answer>();
  private readonly server = createServer((request, response) => {
    this.serve(request, response).catch(() => response.destroy());
  });

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
    return this;
  }

  async stop(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  intentsOf(key: string) {
    return this.intents.filter(({ metadata }) => metadata.effect === key);
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const send = ({ status, body }: Answer) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const url = new URL(request.url!, 'http://127.0.0.1');
    if (url.pathname === '/v1/payment_intents/search') return send(this.search(url));
    if (url.pathname !== '/v1/payment_intents') return send(error(404, 'invalid_request_error'));

    const form = new URLSearchParams(await text(request));
    const key = request.headers['idempotency-key'] as string;
    this.keys.push(key);
    const fault = this.faults.shift();
    if (fault === 'rate limit') {
      return send(error(429, 'invalid_request_error', { code: 'rate_limit' }));
    }
    if (fault === 'key in use') {
      return send(error(409, 'invalid_request_error', { code: 'idempotency_key_in_use' }));
    }
    if (fault === 'invalid') return send(error(400, 'invalid_request_error'));
    if (this.answers.has(key)) response.setHeader('idempotent-replayed', 'true');
    const answer = this.answers.get(key) ?? structuredClone(this.create(form));
    this.answers.set(key, answer);
    return fault === 'lost reply' ? response.destroy() : send(answer);
  }

  private search({ searchParams }: URL): Answer {
    this.searches++;
    const [, key] = /^metadata\['effect'\]:'(\w+)'$/.exec(searchParams.get('query')!)!;
    const data = this.searchLags ? [] : this.intentsOf(key);
    return { status: 200, body: { object: 'search_result', data, has_more: false } };
  }

  private create(form: URLSearchParams): Answer {
    const method = form.get('payment_method');
    if (method === 'pm_missing') {
      const message = "No such PaymentMethod: 'pm_missing'";
      return error(400, 'invalid_request_error', { code: 'resource_missing', message });
    }
    const intent: Record<string, unknown> = {
      id: `pi_${this.intents.length}`,
      object: 'payment_intent',
      amount: Number(form.get('amount')),
      status: form.get('confirm') === 'true' ? 'succeeded' : 'requires_confirmation',
      metadata: { effect: form.get('metadata[effect]') },
      last_payment_error: null,
    };
    this.intents.push(intent);

    const isAbsent = form.get('off_session') === 'true';
    if (method === 'pm_action' || (method === 'pm_3ds' && !isAbsent)) {
      intent.status = 'requires_action';
    } else if (method?.startsWith('pm_declined') || method === 'pm_3ds') {
      const code = method === 'pm_3ds' ? 'authentication_required' : 'card_declined';
      intent.status = 'requires_payment_method';
      intent.last_payment_error = { type: 'card_error', code, message: 'Your card was declined.' };
    }
    if (method?.endsWith('_500')) return error(500, 'api_error');
    if (!intent.last_payment_error) return { status: 200, body: intent };
    return error(402, 'card_error', { ...intent.last_payment_error, payment_intent: intent });
  }
}

function error(status: number, type: string, details = {}): Answer {
  return { status, body: { error: { type, message: 'Something went wrong.', ...details } } };
}
