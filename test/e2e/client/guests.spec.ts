import { Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import { randomUUID } from 'node:crypto';
import { Order, Orders, withOrders } from '../../contract/http/orders.js';
import { databases, Gate, until, useApp } from '../../support/index.js';

const gate = new Gate();

@Controller()
class SignUpController {
  constructor(private readonly orders: Orders) {}

  @Post('sign-up')
  @Idempotent({ timeout: 50 })
  signUp() {
    return gate.pass().then(() => this.orders.place());
  }
}

describe("a guest's instruction", () => {
  const app = useApp(
    { database: databases[0] },
    {
      ...withOrders,
      controllers: [SignUpController],
      idempotency: { routes: { path: 'idempotency', guards: [] } },
    },
  );

  it('is uncertain after a timeout, since its handler has no transaction and writes on', async () => {
    const beforeRetry = new AbortController();
    const api = createIdempotentClient({
      baseUrl: app.url,
      contract: '/idempotency/contract',
      headers: () => (gate.arrivals > 0 && beforeRetry.abort(), {}),
    });
    const instruction = api.prepare({
      operation: 'POST /sign-up',
      key: randomUUID(),
      path: '/sign-up',
    });
    const outcome = await api.deliver(instruction, { signal: beforeRetry.signal });
    gate.open();

    expect([outcome.state, outcome.response?.status]).toEqual(['uncertain', 503]);
    await until(async () => (await app.count(Order)) === 1);
  });
});
