import { Body, Controller, Post } from '@nestjs/common';
import { EffectOutbox, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { CONSOLE } from '../../contract/console/desk.js';
import { untilAtRest } from '../../contract/effects/checkout.js';
import { handlerFor } from '../../contract/effects/handlers.js';
import { type Fault, useProvider } from '../../contract/effects/provider.js';
import { type Target, useApp } from '../../support/index.js';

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
  const app = useApp(target, {
    controllers: [PaymentsController],
    providers: [handlerFor(provider, 'plain', { name: 'charge', maxTries: 1 })],
    idempotency: { console: { ...CONSOLE, actor } },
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
      await untilAtRest(app, effects![1].key!);
    }
    return status;
  }

  return {
    app,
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
