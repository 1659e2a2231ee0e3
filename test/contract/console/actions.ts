import { Body, Controller, Inject, Post } from '@nestjs/common';
import {
  EffectOutbox,
  IdempotencyService,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { randomBytes } from 'node:crypto';
import { Gate, until, useApp } from '../../support/index.js';
import { rowOf, untilAtRest } from '../effects/checkout.js';
import { handlerFor, sendCharge } from '../effects/handlers.js';
import { type Fault, useProvider } from '../effects/provider.js';
import { CONSOLE } from './desk.js';
import { answeringStaff, markDecisions, workerLookups } from './lookups.js';

export const reason = 'Ticket 12';

const id = (request) => request.body.order;
const external = { authority: 'inline-payments', window: '1h' } as const;

/** A shop with a console and a provider, and staff who can post any form, whether it is offered or not. */
export function useSupport(database: Parameters<typeof useApp>[0]['database']) {
  const provider = useProvider();
  /** What `settled` has been told about each order. */
  const outcomes: Record<string, string[]> = {};

  @Controller()
  class Payments {
    gate?: Gate;

    constructor(
      @Inject(EffectOutbox) private readonly effects: EffectOutbox,
      @Inject(IdempotencyService) private readonly idempotency: IdempotencyService,
    ) {}

    @Post('pay')
    @Idempotent('pay', { ledger: { id, freeOnRefusal: true }, afterWindow: 'hold' })
    async pay(@Body() { order, via = 'plain', delay, ships, backup, sequence }) {
      await this.gate?.pass();
      if (via) await this.effects.enqueue(via, { order, ships }, { delay, sequence });
      if (backup) await this.effects.enqueue(backup, { order: `${order} backup` });
    }

    @Post('inline')
    @Idempotent('inline', { ledger: { id, external } })
    async inline(@Body() { order }) {
      const key = this.idempotency.current()!.downstreamKey('charge');
      await sendCharge(`${provider.url}/plain`, key, { order });
    }
  }

  class Charge extends handlerFor(provider, 'plain', { maxTries: 1, payment: true }) {
    @Inject(EffectOutbox) private readonly effects!: EffectOutbox;

    async settled({ payload: { order, ships } }, { state, reference }) {
      if (ships && state === 'confirmed')
        await this.effects.enqueue('parcel', { order: `${order} parcel` });
      (outcomes[order] ??= []).push([state, reference].join(' ').trim());
    }
  }

  const options = {
    controllers: [Payments],
    providers: [
      Charge,
      handlerFor(provider, 'deduplicating', { maxTries: 1 }),
      handlerFor(provider, 'deduplicating', { name: 'parcel', label: 'Shipment', maxTries: 1 }),
      handlerFor(provider, 'plain', { name: 'charge', payment: true, maxTries: 1 }),
      handlerFor(provider, 'plain', { name: 'slow', payment: true, maxTries: 1, timeout: 300 }),
      handlerFor(provider, 'plain', {
        name: 'patient',
        payment: true,
        backoff: { initial: '1h', max: '1h' },
      }),
      handlerFor(provider, 'plain', { name: 'blind', maxTries: 1, lookup: false }),
    ].map(answeringStaff),
    idempotency: { console: CONSOLE, dispatch: { interval: 200 } },
  };
  const app = useApp({ database }, options);
  beforeAll(() => markDecisions(app));
  afterEach(() => {
    provider.onLookup = () => true;
    workerLookups.areAnswered = false;
  });

  const ledger = () => app.nest.get(OperationLedger);
  const rows = (entity: string, where: object) =>
    app.dataSource.getRepository(entity).findBy(where);
  const wordsOf = (page: string) =>
    page
      .replace(/<head>.*<\/head>|<[^>]*>/gs, ' ')
      .replace(/\s+/g, ' ')
      .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

  /** Gives the status, with 200 for a redirect, and the words of the page that follows. */
  async function post(url: string, fields: object, by = 'sam') {
    const body = Object.entries(fields)
      .map(([name, value]) => `${name}=${value}\r\n`)
      .join('');
    const headers = { cookie: `staff=${by}`, origin: app.url, 'content-type': 'text/plain' };
    const reply = await app.post(url, { body, headers });
    if (reply.status !== 303) return { status: reply.status, words: wordsOf(reply.text) };
    const cookie = `${headers.cookie}; ${String(reply.headers['set-cookie']).split(';')[0]}`;
    const page = await app.get(reply.headers.location!, { headers: { cookie } });
    return { status: 200, words: wordsOf(page.text) };
  }

  async function listed(options = {}) {
    const { operations, next } = await ledger().list(options);
    return next ? [...operations, ...(await listed({ ...options, after: next }))] : operations;
  }

  /** The page of an order's first try, or of a later one, as it is now. */
  async function open(order: string, position = 0) {
    const tries = await rows('IdempotencyEntry', { businessId: order });
    const entry = tries.sort((a, b) => a.acceptedAt - b.acceptedAt)[position];
    const effects = await rows('IdempotencyEffect', { entryId: entry.id });
    effects.sort((a, b) => a.position - b.position);
    const url = `/console/operations/${entry.id}`;
    const { text } = await app.get(url, { headers: { cookie: 'staff=sam' } });
    const shown = text.split('</form>').find((it) => it.includes(`action="${url}"`)) ?? '';
    const seen = [...shown.matchAll(/name="(revision)" value="([^"]*)"/g)];
    const form = {
      ...Object.fromEntries(seen.map((it) => it.slice(1))),
      effect: effects[0]?.id,
      reason,
    };
    return {
      entry,
      words: wordsOf(text),
      actions: [...text.matchAll(/name="action"\s+value="(\w+)"/g)].map(([, action]) => action),
      isListed: (await listed()).some(({ businessId }) => businessId === order),
      press: (action: string, typed = {}, by?: string) =>
        post(url, { ...form, action, ...typed }, by),
    };
  }

  const pay = (order: string, json = {}, key = order, intent?: string, path = '/pay') =>
    app.post(path, {
      key,
      json: { order, ...json },
      headers: intent ? { 'idempotency-intent': intent } : {},
    });
  const selector = (key: string) => ({ account: 'alice', operation: 'pay', key });
  const keyOf = async (key: string) => (await ledger().find(selector(key))).effects![1].key!;
  const press = async (order: string, action: string, typed = {}, by?: string) =>
    (await open(order)).press(action, typed, by);
  const atRest = (key: string) =>
    until(async () => (await untilAtRest(app, key)).settledCallTries === null);

  return {
    app,
    provider,
    outcomes,
    ledger,
    rows,
    post,
    listed,
    pressAll: (action: string, status: string, typed = {}) =>
      post('/console', { action, status, shownAt: Date.now(), ...typed }),
    open,
    press,
    pay,
    atRest,
    charges: (order: string) => provider.charges(order).length,
    effect: (key: string) => rowOf(app, key),
    lookupsFail: () => void (provider.onLookup = () => false),
    history: async (key: string) =>
      (await ledger().decisions(selector(key))).map(({ kind, by }) => [kind, by].join(' ').trim()),

    /** Pays, and gives the charge's key once nothing more happens to it. */
    async paid(order: string, fault?: Fault, json = {}, key = order) {
      provider.script(order, fault);
      expect((await pay(order, json, key)).status).toBe(201);
      const effect = await keyOf(key);
      await atRest(effect);
      return effect;
    },

    /** Sends the payment again after its window. */
    async hold(order: string, json = {}) {
      await expireKey(app.nest, selector(order));
      expect((await pay(order, json)).status).toBe(423);
    },

    async authorize(order: string, typed = {}, position = 0) {
      const intent = randomBytes(24).toString('hex');
      const page = await open(order, position);
      const { status } = await page.press('authorize', { intent, confirmed: 'yes', ...typed });
      expect(status).toBe(200);
      return intent;
    },

    /** Starts a payment, and gives the function that lets it go on. */
    async stall(...payment: Parameters<typeof pay>) {
      const payments = app.nest.get(Payments);
      const gate = (payments.gate = new Gate());
      const reply = pay(...payment);
      await gate.reached;
      payments.gate = undefined;
      return () => (gate.open(), reply);
    },
  };
}

/** Matches an answer of the console by its status and some of its words. */
export function told(status: number, words: string | RegExp) {
  const matcher =
    typeof words === 'string' ? expect.stringContaining(words) : expect.stringMatching(words);
  return { status, words: matcher };
}
