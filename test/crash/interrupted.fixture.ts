import { Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { Orders, withOrders } from '../contract/http/orders.js';
import { checkpoint, serveFixture } from '../support/index.js';

@Controller()
class OrdersController {
  constructor(private readonly orders: Orders) {}

  @Post('orders')
  @Idempotent('orders', { ambient: false })
  async create() {
    await this.orders.place();
    await checkpoint('written');
  }
}

await serveFixture({
  ...withOrders,
  controllers: [OrdersController],
  idempotency: { routes: { path: 'idempotency', guards: [{ canActivate: () => true }] } },
});
