import { Body, Controller, Post } from '@nestjs/common';
import { EffectOutbox, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { CONSOLE } from '../../contract/console/desk.js';
import { answeringStaff, markDecisions } from '../../contract/console/lookups.js';
import { untilAtRest } from '../../contract/effects/checkout.js';
import { handlerFor } from '../../contract/effects/handlers.js';
import { type Fault, useProvider } from '../../contract/effects/provider.js';
import {
  type Gate,
  isServer,
  platforms,
  startApp,
  type Target,
  type TestApp,
  until,
  useApp,
} from '../../support/index.js';

@Controller()
class PaymentsController {
  constructor(private readonly effects: EffectOutbox) {}

  @Post('payments')
  @Idempotent('pay', {
    ledger: {
      id: ({ body }) => body.order,
      describe: ({ body }) => `Order ${body.order}, Alice, 20.00 EUR`,
      freeOnRefusal: true,
    },
    afterWindow: 'hold',
  })
  async pay(@Body() { order }) {
    await this.effects.enqueue('charge', { order });
  }
}

/** A shop whose provider does not recognize a repeat, so that each wrong send is a second charge. */
export function useShop(target: Target, actor = CONSOLE.actor) {
  const provider = useProvider();
  const finishing: { gate?: Gate } = {};
  class Charge extends handlerFor(provider, 'plain', {
    name: 'charge',
    payment: true,
    maxTries: 1,
  }) {
    async settled() {
      await finishing.gate?.pass();
    }
  }
  const options = {
    controllers: [PaymentsController],
    providers: [answeringStaff(Charge)],
    idempotency: { console: { ...CONSOLE, actor } },
  };
  // A second instance, on the other platform. SQLite has one process, and so only one instance.
  let second: TestApp | undefined;
  afterAll(() => second?.close());
  const app = useApp(target, options);
  beforeAll(async () => {
    const platform = platforms.find((each) => each !== target.platform) ?? target.platform;
    if (isServer(target.database))
      second = await startApp({ database: app.database, platform }, options);
    for (const instance of [app, second]) if (instance) markDecisions(instance);
  });
  const selector = (key: string) => ({ account: 'alice', operation: 'pay', key });

  /** Gives the status, once nothing more happens to the charge. */
  async function pay(
    order: string,
    options: { key?: string; fault?: Fault; intent?: string } = {},
  ) {
    const { key = `pay-${order}`, fault, intent } = options;
    provider.script(order, fault);
    const headers = intent ? { 'idempotency-intent': intent } : {};
    const { status } = await app.post('/payments', { key, json: { order }, headers });
    if (status === 201) {
      const { effects } = await app.nest.get(OperationLedger).find(selector(key));
      const atRest = () => untilAtRest(app, effects![1].key!);
      await until(async () => (await atRest()).settledCallTries === null);
    }
    return status;
  }

  return {
    app,
    secondUrl: () => (second ?? app).url,
    finishing,
    provider,
    pay,
    charges: (order: string) => provider.charges(order).length,

    /** Pays, and sends the payment again after its window. */
    async hold(order: string, fault?: Fault) {
      const key = `pay-${order}`;
      await pay(order, { key, fault });
      await expireKey(app.nest, selector(key));
      expect(await pay(order, { key })).toBe(423);
    },
  };
}
