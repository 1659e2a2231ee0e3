import { Controller, Post } from '@nestjs/common';
import { RouterExecutionContext } from '@nestjs/core/router/router-execution-context.js';
import { Idempotent, SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { describeEach, startApp } from '../../support/index.js';
import { expectReplay, httpTargets, Order, Orders, withOrders } from '../http/orders.js';

@Controller('orders')
class OrdersController {
  constructor(private readonly orders: Orders) {}

  @Post('plain')
  plain() {
    return this.orders.place();
  }

  @Post('named')
  @Idempotent('named')
  named() {
    return this.orders.place();
  }
}

/** Does what @opentelemetry/instrumentation-nestjs-core does, so `getHandler()` gives a wrapper. */
function traceHandlers(): () => void {
  const { create } = RouterExecutionContext.prototype;
  const spy = vi.spyOn(RouterExecutionContext.prototype, 'create');
  spy.mockImplementation(function (instance, handler, ...rest) {
    function traced(...args) {
      return handler.apply(this, args);
    }
    for (const key of Reflect.getMetadataKeys(handler))
      Reflect.defineMetadata(key, Reflect.getMetadata(key, handler), traced);
    return create.call(this, instance, traced, ...rest);
  });
  return () => spy.mockRestore();
}

describeEach(httpTargets, 'a handler that a tracer wraps', (target) => {
  beforeEach(traceHandlers);
  const start = (...controllers) => {
    const idempotency = { everyRoute: true };
    return startApp(target, { ...withOrders, controllers, idempotency });
  };

  it.each(['plain', 'named'])('is protected as a %s route', async (route) => {
    await expectReplay(await start(OrdersController), `/orders/${route}`);
  });

  it('stays skipped where an earlier app has protected its parent', async () => {
    await start(OrdersController);
    @Controller('skipped')
    @SkipIdempotency()
    class Skipped extends OrdersController {}
    const app = await start(OrdersController, Skipped);
    await app.post('/skipped/plain', { key: 'k' });
    await app.post('/skipped/plain', { key: 'k' });

    expect(await app.count(Order)).toBe(2);
  });
});
