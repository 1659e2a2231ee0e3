import { ConflictException, Controller, Post } from '@nestjs/common';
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

function wrap(handler) {
  function wrapper(...args) {
    return handler.apply(this, args);
  }
  for (const key of Reflect.getMetadataKeys(handler))
    Reflect.defineMetadata(key, Reflect.getMetadata(key, handler), wrapper);
  return wrapper;
}

/** Does what @opentelemetry/instrumentation-nestjs-core does, so `getHandler()` gives a wrapper. */
function traceHandlers(): void {
  const { create } = RouterExecutionContext.prototype;
  const spy = jest.spyOn(RouterExecutionContext.prototype, 'create');
  spy.mockImplementation(function (instance, handler, ...rest) {
    return create.call(this, instance, wrap(handler), ...rest);
  });
}

describeEach(httpTargets, 'a handler that a tracer wraps', (target) => {
  const apps = [];
  beforeEach(traceHandlers);
  afterEach(async () => {
    jest.restoreAllMocks();
    for (const app of apps.splice(0)) await app.close();
  });
  const start = async (...controllers) => {
    const idempotency = { everyRoute: true };
    const app = await startApp(target, { ...withOrders, controllers, idempotency });
    apps.push(app);
    return app;
  };

  it.each(['plain', 'named'])('is protected as a %s route', async (route) => {
    await expectReplay(await start(OrdersController), `/orders/${route}`);
  });

  it('has its refusal recorded where its own constructor wrapped it', async () => {
    @Controller('wrapped')
    class Wrapped {
      constructor() {
        this.refuse = wrap(Wrapped.prototype.refuse);
      }

      @Post()
      refuse() {
        throw new ConflictException();
      }
    }

    expect((await expectReplay(await start(Wrapped), '/wrapped', {}, 0)).status).toBe(409);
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
