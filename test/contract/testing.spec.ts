import { Body, Controller, Post } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { InjectRepository } from '@nestjs/typeorm';
import { IdempotencyRecord, Idempotent } from 'nestjs-typeorm-idempotency';
import { assertIdempotent, expireKey, sweep } from 'nestjs-typeorm-idempotency/testing';
import { Column, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import { databases, describeEach, platforms, sqljsOnly, useApp } from '../support/index.js';

@Entity()
class Order {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') sku: string;
}

@Controller()
class OrdersController {
  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  @Post('orders')
  @Idempotent('orders.create')
  create(@Body('sku') sku: string) {
    return this.orders.save({ sku });
  }

  @Post('partners')
  @Idempotent('partners.create', { header: 'X-Request-Id', keyPattern: /order:\d+/ })
  forPartner() {
    return this.orders.save({ sku: 'partner' });
  }

  @Post('bare')
  bare(@Body('sku') sku: string) {
    return this.orders.save({ sku });
  }

  @Post('upsert')
  async upsert() {
    return (await this.orders.findOneBy({ sku: 'same' })) ?? this.orders.save({ sku: 'same' });
  }
}

const options = { entities: [Order], controllers: [OrdersController] };
const json = { sku: 'book' };

describeEach(databases, 'expireKey and sweep', (database) => {
  const app = useApp({ database }, options);
  const scoped = (key: string) => ({ account: 'alice', operation: 'orders.create', key });

  it('frees the one key that was expired', async () => {
    await app.post('/orders', { key: 'old', json });
    await app.post('/orders', { key: 'live', json });
    await expireKey(app.nest, scoped('old'));

    expect((await app.post('/orders', { key: 'old', json })).replayed).toBe(false);
    expect((await app.post('/orders', { key: 'live', json })).replayed).toBe(true);
    expect(await app.count(Order)).toBe(3);
  });

  it('sweeps only what has expired', async () => {
    await app.post('/orders', { key: 'swept', json });
    await app.post('/orders', { key: 'kept', json });
    await expireKey(app.nest, scoped('swept'));
    const before = await app.count(IdempotencyRecord);
    await sweep(app.nest);

    expect(await app.count(IdempotencyRecord)).toBe(before - 1);
  });

  it('refuses to expire a key that has no record', async () => {
    await expect(expireKey(app.nest, scoped('typo'))).rejects.toThrow(/no record .* "typo"/);
  });
});

describeEach(sqljsOnly, 'sweep', () => {
  it('says so when the app lacks the module', async () => {
    const module = await Test.createTestingModule({}).compile();
    await expect(sweep(module)).rejects.toThrow('Import IdempotencyModule.forRoot');
  });
});

describeEach(platforms, 'assertIdempotent', (platform) => {
  const app = useApp({ database: databases[0], platform }, options);
  const check = (path: string, overrides = {}) =>
    assertIdempotent(app.nest, {
      path,
      headers: { 'x-account': 'alice' },
      body: json,
      count: () => app.count(Order),
      ...overrides,
    });

  it('passes a protected route, which acts once', async () => {
    await check('/orders');
    expect(await app.count(Order)).toBe(1);
  });

  it("sends a form, and the given key in the route's own header", async () => {
    const body = new FormData();
    body.append('file', new Blob(['a']));
    // Fastify refuses a form unless the app has a parser for it.
    await check('/partners', { key: 'order:1', ...(platform === 'express' && { body }) });

    expect(await app.count(Order, { sku: 'partner' })).toBe(1);
    const other = { headers: { 'x-request-id': 'order:1' }, json: {} };
    expect((await app.post('/partners', other)).status).toBe(422);
  });

  it.each([
    ['a route that acts again', '/bare', {}, 'acted again'],
    ['a route that only looks idempotent', '/upsert', {}, 'Is it @Idempotent?'],
    ['a request that is refused', '/orders', { headers: {} }, 'idempotency_account_required'],
    ['a count that never moves', '/orders', { count: () => 0 }, 'is still 0'],
  ])('fails %s', async (_, path, overrides, message) => {
    await expect(check(path, overrides)).rejects.toThrow(message);
  });
});
