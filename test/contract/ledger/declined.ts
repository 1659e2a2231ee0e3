import { Body, Controller, HttpException, Inject, Post } from '@nestjs/common';
import { EffectOutbox, Idempotent } from 'nestjs-typeorm-idempotency';
import { Gate, type TestApp, until } from '../../support/index.js';
import { gist, ledgerOf } from './shipments-fixture.js';

const id = (request) => request.body.order;

@Controller()
export class PaymentsController {
  /** Stops the next attempt before it commits. */
  gate?: Gate;

  constructor(@Inject(EffectOutbox) private readonly effects: EffectOutbox) {}

  @Post('freeing')
  @Idempotent('freeing', { ledger: { id, freeOnRefusal: true } })
  freeing(@Body() body) {
    return this.pay(body);
  }

  @Post('strict')
  @Idempotent('strict', { ledger: { id } })
  strict(@Body() body) {
    return this.pay(body);
  }

  private async pay({ order, effects = ['deduplicating'], fail }) {
    const { gate } = this;
    this.gate = undefined;
    await gate?.pass();
    if (fail) throw new HttpException('Refused.', fail);
    for (const name of effects) await this.effects.enqueue(name, { order });
  }
}

export async function pay(app: TestApp, key: string, json: object, operation = 'freeing') {
  return gist(await app.post(`/${operation}`, { key, json }));
}

export function untilEffects(app: TestApp, key: string, states: string[], operation = 'freeing') {
  return until(async () => {
    const { effects = [] } = await ledgerOf(app).find({ account: 'alice', operation, key });
    expect(effects.slice(1).map(({ state }) => state)).toEqual(states);
  });
}

/** Starts a payment, and gives the function that lets it commit. */
export async function stall(app: TestApp, key: string, json: object) {
  const gate = (app.nest.get(PaymentsController).gate = new Gate());
  const reply = pay(app, key, json);
  await gate.reached;
  return () => (gate.open(), reply);
}
