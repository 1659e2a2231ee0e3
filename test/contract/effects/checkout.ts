import { Body, Controller, HttpException, Inject, Post } from '@nestjs/common';
import { EffectOutbox, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import type { TestApp } from '../../support/app.js';
import { until } from '../../support/gates.js';

export const CARD = '4000-secret-card';
export const HOUR = 3_600_000;

@Controller()
export class CheckoutController {
  /** Not part of the request, so that a retry of it can succeed. */
  failWith?: number;
  keys: string[] = [];

  constructor(
    @Inject(EffectOutbox) private readonly effects: EffectOutbox,
    @Inject(DataSource) private readonly dataSource: DataSource,
  ) {}

  @Post('checkout')
  @Idempotent('checkout', { ledger: { id: (request) => request.body.order, retention: '48h' } })
  async checkOut(@Body() { order, effects }) {
    this.keys = [];
    for (const { name, ...payload } of effects) {
      const { key } = await this.effects.enqueue(name, { order, card: CARD, ...payload });
      this.keys.push(key);
    }
    if (this.failWith) throw new HttpException('Failed.', this.failWith);
    return { keys: this.keys };
  }

  @Post('webhook')
  @Idempotent('webhook')
  async webhook(@Body() { key, reference }) {
    await this.dataSource.transaction(() => this.effects.confirm(key, { reference }));
  }
}

export function requestFor(order: string, ...effects: (string | object)[]) {
  const named = effects.map((name) => (typeof name === 'string' ? { name } : name));
  return { key: order, json: { order, effects: named } };
}

/** Places an order under a key of the same name, and gives the key of its first effect. */
export async function checkOut(app: TestApp, order: string, ...effects: (string | object)[]) {
  const reply = await app.post('/checkout', requestFor(order, ...effects));
  expect(reply.status).toBe(201);
  return reply.json.keys[0] as string;
}

export function statusOf(app: TestApp, key: string, operation = 'checkout') {
  return app.nest.get(OperationLedger).find({ account: 'alice', operation, key });
}

export function untilState(app: TestApp, order: string, state: string) {
  return until(async () => expect(await statusOf(app, order)).toMatchObject({ state }));
}

export async function rowOf(app: TestApp, key: string) {
  const row = await app.dataSource
    .createQueryBuilder('IdempotencyEffect', 'effect')
    .addSelect('effect.payload')
    .where('effect.id = :key', { key })
    .getOneOrFail();
  return row;
}

/** Until nothing will happen to the effect within a minute, and gives its row. */
export function untilAtRest(app: TestApp, key: string) {
  return until(async () => {
    const row = await rowOf(app, key);
    const isFarOff = row.dueAt === null || Number(row.dueAt) > Date.now() + 60_000;
    return row.token === null && isFarOff && row;
  }) as ReturnType<typeof rowOf>;
}

/** Moves rows' times into the past, as if `time` had gone by. */
async function shift(
  app: TestApp,
  entity: string,
  columns: string[],
  time: number,
  ids?: string[],
) {
  const { driver } = app.dataSource;
  const earlier = columns.map((column) => [column, () => `${driver.escape(column)} - ${time}`]);
  const update = app.dataSource.createQueryBuilder().update(entity);
  if (ids) update.whereInIds(ids);
  await update.set(Object.fromEntries(earlier)).execute();
}

export function ageEffects(app: TestApp, time: number, ...keys: string[]) {
  const columns = ['createdAt', 'firstSentAt', 'lastSentAt', 'dueAt', 'settledCallDueAt'];
  return shift(app, 'IdempotencyEffect', columns, time, keys);
}

export function ageEntries(app: TestApp, time: number) {
  return shift(app, 'IdempotencyEntry', ['acceptedAt', 'retainUntil', 'sweepAt'], time);
}
