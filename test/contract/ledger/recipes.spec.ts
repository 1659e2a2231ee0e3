// The three contracts of docs/ledger.md, with the options that it gives.
import { Body, Controller, Delete, HttpCode, Param, ParseIntPipe, Post } from '@nestjs/common';
import { Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, Gate, useApp } from '../../support/index.js';
import {
  age,
  DAY,
  ShipmentsFixture,
  shipmentsOptions,
  firstSent,
  gist,
  HOUR,
  reset,
  send,
  Shipment,
  statusOf,
} from './shipments-fixture.js';

@Controller()
class RecipesController {
  constructor(
    private readonly fixture: ShipmentsFixture,
    private readonly ledger: OperationLedger,
  ) {}

  @Post('day')
  @Idempotent('day', { window: '24h' })
  day(@Body() body) {
    return this.fixture.ship(body);
  }

  @Post('stripe')
  @Idempotent('stripe', { window: '24h', record: () => true })
  stripe(@Body() body, @Body('amount', ParseIntPipe) amount: number) {
    return this.fixture.ship({ ...body, note: amount });
  }

  @Post('aws')
  @Idempotent('aws', {
    afterWindow: 'reconcile',
    ledger: { reference: (instance) => instance.id, retention: { afterRelease: '30d' } },
  })
  launch(@Body() body) {
    return this.fixture.ship(body);
  }

  @Delete('aws/:id')
  @HttpCode(204)
  @Idempotent('aws.terminate')
  async terminate(@Param('id') id: string) {
    await this.fixture.shipments.delete(id);
    await this.ledger.release({ account: 'alice', operation: 'aws', reference: id });
  }
}

const call = { key: 'k', json: { amount: 5 } };

describeEach(databases, 'a recipe', (database) => {
  const app = useApp({ database }, shipmentsOptions({ controllers: [RecipesController] }));
  const pass = (time: number) => age(app, time).then(() => sweep(app.nest));
  const failNext = () =>
    (app.nest.get(ShipmentsFixture).next = () => Promise.reject(new Error('Broken')));
  beforeEach(() => reset(app));

  it('keeps the 24-hour contract: a 500 is free to retry, and so is an old key', async () => {
    failNext();
    expect([await send(app, 'day', call), await send(app, 'day', call)]).toEqual(['500', '201']);
    await pass(23 * HOUR);
    expect(await send(app, 'day', call)).toBe('201 replayed');
    expect(await app.count(Shipment)).toBe(1);
    await pass(HOUR);

    expect((await statusOf(app, 'day', 'k')).state).toBe('not_found');
    expect(await send(app, 'day', call)).toBe('201');
    expect(await app.count(Shipment)).toBe(2);
  });

  it("keeps Stripe's: every answer once execution began, and none from before", async () => {
    expect(await send(app, 'stripe', { key: 'k', json: { amount: 'five' } })).toBe('400');
    const gate = new Gate();
    app.nest.get(ShipmentsFixture).next = () =>
      gate.pass().then(() => Promise.reject(new Error('Broken')));
    const first = app.post('/stripe', call);
    await gate.reached;
    expect(await send(app, 'stripe', call)).toBe('409 key_in_progress');
    gate.open();

    expect(gist(await first)).toBe('500');
    expect(await send(app, 'stripe', call)).toBe('500 replayed');
    expect(await send(app, 'stripe', { key: 'k', json: { amount: 6 } })).toBe('422 key_reused');
    expect(await statusOf(app, 'stripe', 'k')).toMatchObject({
      state: 'failed',
      responseStatus: 500,
    });
    expect(await app.count(Shipment)).toBe(0);
    await pass(DAY);
    expect(await send(app, 'stripe', call)).toBe('201');
    expect(await app.count(Shipment)).toBe(1);
  });

  it("keeps AWS's: an equivalent answer for the resource's life and a grace", async () => {
    const { id } = (await app.post('/aws', call)).json;
    await pass(1000 * DAY);
    expect(await send(app, 'aws', call)).toBe('201 reconciled');
    await app.request('DELETE', `/aws/${id}`);
    await pass(29 * DAY);

    const late = await app.post('/aws', call);
    expect(gist(late)).toBe('201 reconciled');
    expect(late.json).toMatchObject({ state: 'completed', reference: String(id) });
    expect(await send(app, 'aws', { key: 'k', json: { amount: 6 } })).toBe('422 key_reused');
    await pass(2 * DAY);
    expect((await statusOf(app, 'aws', 'k')).state).toBe('not_found');
    const dated = { ...call, headers: firstSent(Date.parse(late.json.acceptedAt) - 2 * DAY) };
    expect(await send(app, 'aws', dated)).toBe('423 operation_held');
    expect(await app.count(Shipment)).toBe(0);
  });
});
