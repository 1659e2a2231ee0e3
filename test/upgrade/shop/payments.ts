import { Body, Controller, HttpException, Post } from '@nestjs/common';
import { EffectOutbox, IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { CENTURY, Sales } from './sales.js';

export interface Payment {
  order: string;
  effect?: string;
  fate?: 'lost' | 'unsent' | 'declined' | 'untold';
  ship?: boolean;
  delay?: string;
}

export type Ending = 'paid' | 'declined' | 'lost';

export const SIGNED = { by: 'Zoë', reason: "Asked the customer's bank" };

/** The routes of the ledger. An operation's name is its route's path. */
export function paymentRoutes(format: number) {
  const ledger = {
    id: ({ body }) => body.order,
    reference: ({ id }) => id,
    retention: CENTURY,
    ...(format >= 2 && { describe: ({ body }) => `Zoë bought ${body.order}` }),
  };

  @Controller()
  class Payments {
    constructor(
      private readonly sales: Sales,
      private readonly effects: EffectOutbox,
    ) {}

    @Post('payments')
    @Idempotent('payments', { window: 1, afterWindow: 'reconcile', ledger })
    pay(@Body() payment) {
      return this.take(payment);
    }

    @Post('reviewed')
    @Idempotent('reviewed', { window: 1, afterWindow: 'hold', ledger })
    review(@Body() payment) {
      return this.take(payment);
    }

    @Post('rentals')
    @Idempotent('rentals', {
      window: 1,
      afterWindow: 'reconcile',
      ledger: { ...ledger, retention: { afterRelease: CENTURY } },
    })
    rent(@Body() payment) {
      return this.take(payment);
    }

    @Post('cards')
    @Idempotent('cards', { ledger: { ...ledger, ...(format >= 2 && { freeOnRefusal: true }) } })
    payByCard(@Body() payment) {
      return this.take(payment);
    }

    private async take(payment: Payment) {
      const { effect, delay } = payment;
      if (effect) await this.effects.enqueue(effect, payment, { delay });
      return this.sales.make();
    }
  }
  return Payments;
}

/** Calls a provider inside an attempt. Gives the downstream keys, which are none if it did not run. */
export async function callProvider(
  idempotency: IdempotencyService,
  {
    order,
    key = order,
    names,
    ending,
  }: { order: string; key?: string; names: string[]; ending: Ending },
) {
  const external = { authority: 'payments', window: CENTURY };
  const job = {
    account: 'alice',
    operation: 'calls',
    key,
    ledger: { id: () => order, external, retention: CENTURY },
    record: (status: number) => status === 402,
  };
  const keys: string[] = [];
  const work = () => {
    const attempt = idempotency.current()!;
    keys.push(...names.map((name) => attempt.downstreamKey(name)));
    if (ending === 'declined') attempt.providerRefused(names[0]);
    if (ending !== 'paid') throw new HttpException('Not paid.', ending === 'lost' ? 500 : 402);
  };
  await idempotency.run(job, work).catch((error) => {
    if (!(error instanceof HttpException)) throw error;
  });
  return keys;
}
