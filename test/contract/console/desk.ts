import { Body, Controller, type ExecutionContext, NotFoundException, Post } from '@nestjs/common';
import {
  type Effect,
  EffectHandler,
  type EffectLookup,
  EffectOutbox,
  EffectRefusedError,
  IdempotencyService,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import {
  type AppOptions,
  type AppTarget,
  type Gate,
  type Reply,
  until,
  useApp,
} from '../../support/index.js';
import { isDeciding, markDecisions } from './lookups.js';

/** A provider that acts once for each key, and loses or refuses what a payload tells it to. */
class Provider {
  readonly sent: string[] = [];
  readonly lookups = new Map<string, EffectLookup>();

  async deliver({ key, payload }: Effect) {
    const isFirst = !this.sent.includes(key);
    this.sent.push(key);
    if (payload.fate === 'refused')
      throw new EffectRefusedError('No funds', { reference: `re_${payload.id}` });
    if (payload.fate === 'lost' && isFirst) throw new Error('The reply was lost.');
    return { reference: `ch_${payload.id}` };
  }

  async lookup({ key }: Effect): Promise<EffectLookup> {
    return (isDeciding() && this.lookups.get(key)) || { state: 'unknown' };
  }
}

/** After a few lost replies a worker takes its provider for down, and pauses for this long. */
const once = { maxTries: 1, backoff: { initial: 10, max: 40 } };

@EffectHandler('charge', { payment: true, authority: 'payments', window: '24h', ...once })
export class Charge extends Provider {}

@EffectHandler('payout', { authority: 'bank', window: 0, ...once })
export class Payout extends Provider {}

/** Its first three `settled` calls fail, which is all that it gets. */
@EffectHandler('booking', { authority: 'hotel', window: 0, ...once })
export class Booking extends Provider {
  readonly calls: string[] = [];

  settled({ key }: Effect) {
    if (this.calls.push(key) <= 3) throw new Error('A bug.');
  }
}

const ledger = {
  id: ({ body }) => body.id,
  describe: ({ body }) => body.title,
  reference: ({ order }) => order,
};

@Controller()
export class DeskController {
  gate?: Gate;

  constructor(
    private readonly effects: EffectOutbox,
    private readonly idempotency: IdempotencyService,
  ) {}

  @Post('orders')
  @Idempotent('orders.create', { ledger, afterWindow: 'hold' })
  async order(@Body() body) {
    if (body.refuse) throw new NotFoundException();
    if (body.effect) await this.effects.enqueue(body.effect, body);
    return { order: `order-${body.id}`, note: body.note };
  }

  @Post('refunds')
  @Idempotent('refunds.create', { ledger: { external: { authority: 'payments', window: '1h' } } })
  async refund() {
    this.idempotency.current()!.downstreamKey('refund');
    await this.gate?.pass();
    throw new Error('The reply was lost.');
  }
}

export const staffOnly = {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    request.staff = /staff=([^;]+)/.exec(request.headers.cookie ?? '')?.[1];
    return request.staff !== undefined;
  },
};

export const CONSOLE = {
  path: 'console',
  guards: [staffOnly],
  authorize: ({ staff }, action) =>
    staff !== 'customer' && (staff !== 'trainee' || action === 'read'),
  actor: ({ staff }) => staff,
  businessIdLabel: 'Order number',
};

function decode(markup: string): string {
  return markup.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
}

/** An app with a console, ways to leave work in it, and a member of staff without a browser. */
export function useDesk(target: AppTarget, options: AppOptions = {}, prefix = '') {
  const app = useApp(target, {
    controllers: [DeskController],
    providers: [Booking, Charge, Payout],
    idempotency: { console: CONSOLE, dispatch: { interval: 200 } },
    ...options,
  });
  beforeAll(() => markDecisions(app));
  const home = `${prefix}/console`;

  const open = async (url: string, cookie = '') => {
    const reply = await app.get(url, { headers: { cookie: `${cookie}; staff=sam` } });
    const all = (pattern: RegExp) => [...reply.text.matchAll(pattern)].map(([, it]) => decode(it));
    const words = reply.text.replace(/<head>.*<\/head>|<[^>]*>/gs, ' ').replace(/\s+/g, ' ');
    return {
      reply,
      words: decode(words),
      rows: all(/<td data-label="What">\s*<a href="([^"]*)"/g),
      ids: all(/<td data-label="What">.*?Order number ([^<·]*?)(?: ·|<)/gs),
      next: all(/rel="next" href="([^"]*)"/g)[0],
      actions: [...new Set(all(/name="action" value="(\w+)"/g))],
      /** Submits the form that has this button, as a browser would. */
      press(action: string, typed: object = {}, headers: object = {}) {
        const form = reply.text.split('<form').find((it) => it.includes(`value="${action}"`))!;
        const hidden = [...form.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)];
        const fields = { ...Object.fromEntries(hidden.map((it) => it.slice(1))), ...typed, action };
        return app.post(/action="([^"]*)"/.exec(form)![1], {
          body: Object.entries(fields)
            .map(([name, value]) => `${name}=${value}\r\n`)
            .join(''),
          headers: {
            cookie: 'staff=sam',
            origin: app.url,
            'content-type': 'text/plain',
            ...headers,
          },
        });
      },
    };
  };
  const search = (filters: Record<string, string>) =>
    open(`${home}?${new URLSearchParams(filters)}`);
  const urlOf = async (key: string) => (await search({ q: key })).rows[0];
  const selector = (key: string) => ({ account: 'alice', operation: 'orders.create', key });
  const status = (key: string) => app.nest.get(OperationLedger).find(selector(key));
  const order = (key: string, json: object = {}, call: object = {}) =>
    app.post(`${prefix}/orders`, { key, json: { id: key, ...json }, ...call });

  return {
    app,
    open,
    search,
    urlOf,
    status,
    order,
    /** The page to which a form's answer redirects, with its notice. */
    follow: ({ headers }: Reply) => open(headers.location!, String(headers['set-cookie'])),
    page: async (key: string) => open(await urlOf(key)),
    decisions: async (key: string) =>
      (await app.nest.get(OperationLedger).decisions(selector(key))).filter(({ by }) => by),

    async hold(key: string, json: object = {}, account = 'alice') {
      await order(key, json, { account });
      await expireKey(app.nest, { ...selector(key), account });
      expect((await order(key, json, { account })).status).toBe(423);
    },

    /** Gives the effect's key, once its only try has ended. */
    async stick(key: string, effect = 'charge', fate = 'lost', json: object = {}) {
      await order(key, { effect, fate, ...json });
      const id = (await status(key)).effects![1].key!;
      await until(
        async () =>
          (await app.dataSource.getRepository('IdempotencyEffect').findOneByOrFail({ id }))
            .dueAt === null,
      );
      return id;
    },
  };
}
