import { Controller, Module, Post } from '@nestjs/common';
import { RouterModule } from '@nestjs/core';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { randomUUID } from 'node:crypto';
import { describeEach, targets, useApp } from '../../support/index.js';
import { emptyOrdersBeforeEach, Order, Orders, withOrders } from '../http/orders.js';

const options = { afterWindow: 'reconcile' } as const;

@Controller('parent')
class Payable {
  constructor(protected readonly orders: Orders) {}

  @Post()
  @Idempotent('pay', options)
  pay() {
    return this.orders.place();
  }
}

@Controller('invoices')
class Invoices extends Payable {}

@Controller('fines')
class Fines extends Payable {}

@Controller({ path: 'tenants', host: ':tenant.example.test' })
class Tenants extends Payable {}

@Controller({ path: 'listed', host: ['a.example.test', 'b.example.test'] })
class ListedTenants extends Payable {}

@Controller({ path: 'matched', host: /^\w+\.example\.test/ })
class MatchedTenants {
  constructor(private readonly orders: Orders) {}

  @Post()
  @Idempotent('pay', options)
  pay() {
    return this.orders.place();
  }
}

@Controller('second-method')
class SecondMethod extends Payable {
  @Post()
  @Idempotent('pay', options)
  override pay() {
    return this.orders.place();
  }
}

function payableAt(path: string) {
  @Controller()
  class Mixin {
    constructor(private readonly orders: Orders) {}

    @Post()
    @Idempotent('pay', options)
    pay() {
      return this.orders.place();
    }
  }
  @Controller(path)
  class Heir extends Mixin {}
  return Heir;
}

@Controller()
class Mounted extends Payable {
  @Post('refund')
  @Idempotent()
  refund() {}
}

function mountedAt(path: string) {
  @Module({ controllers: [Mounted], providers: [Orders] })
  class Region {}
  // Nest 10 tells two modules apart by their names.
  Object.defineProperty(Region, 'name', { value: path });
  return { path, module: Region };
}

describeEach(targets, 'one key at two places', (target) => {
  const regions = [mountedAt('south'), mountedAt('north')];
  const app = useApp(target, {
    ...withOrders,
    controllers: [
      Payable,
      Invoices,
      Fines,
      Tenants,
      ListedTenants,
      MatchedTenants,
      SecondMethod,
      payableAt('cars'),
      payableAt('vans'),
    ],
    imports: [...regions.map(({ module }) => module), RouterModule.register(regions)],
    idempotency: target.platform === 'fastify' ? { encryption: { keys: ['k'.repeat(32)] } } : {},
  });
  const send = (place: string, key: string) => {
    const [tenant, path] = place.split('/');
    return app.post(`/${path}`, { key, headers: { host: `${tenant || 'a'}.example.test` } });
  };
  emptyOrdersBeforeEach(app);

  it.each([
    ['a/tenants', 'b/tenants'],
    ['a/listed', 'b/listed'],
    ['a/matched', 'b/matched'],
    ['/invoices', '/fines'],
    ['/parent', '/fines'],
    ['/fines', '/parent'],
    ['/cars', '/vans'],
    ['/north', '/south'],
  ])('gives the answer of %s to nobody at %s, in the window or after it', async (own, other) => {
    const key = randomUUID();
    const first = await send(own, key);
    const [early, retry] = [await send(other, key), await send(own, key)];
    await expireKey(app.nest, { account: 'alice', operation: 'pay', key });
    const [late, lateRetry] = [await send(other, key), await send(own, key)];

    expect([early.status, late.status]).toEqual([422, 422]);
    expect([early.json.code, late.json.code]).toEqual(Array(2).fill('idempotency_key_reused'));
    expect([retry.text, lateRetry.json.state]).toEqual([first.text, 'completed']);
    expect(await app.count(Order)).toBe(1);
  });

  it.each([
    ['a/tenants', 'A/tenants'],
    ['a/matched', 'A/matched'],
    ['/invoices', '/second-method'],
    ['/second-method', 'a/tenants'],
    ['/invoices', '/cars'],
  ])('replays the answer of %s at %s', async (own, other) => {
    const key = randomUUID();
    const [first, retry] = [await send(own, key), await send(other, key)];

    expect([retry.status, retry.text, await app.count(Order)]).toEqual([201, first.text, 1]);
  });

  it('names a route under two prefixes whatever the order of their modules', async () => {
    await app.post('/south/refund', { key: 'k' });

    const key = { account: 'alice', operation: 'POST /north/refund', key: 'k' };
    await expect(expireKey(app.nest, key)).resolves.toBeUndefined();
  });
});
