import {
  All,
  Body,
  Catch,
  ConflictException,
  Controller,
  Get,
  Module,
  Patch,
  Post,
  Put,
  Scope,
  UnauthorizedException,
  UseFilters,
  Version,
  VERSION_NEUTRAL,
  VersioningType,
} from '@nestjs/common';
import { HttpAdapterHost, RouterModule } from '@nestjs/core';
import { Idempotent, SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { type Call, describeEach, startApp, type TestApp, useApp } from '../../support/index.js';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  httpTargets,
  Order,
  Orders,
  withOrders,
} from '../http/orders.js';

const LONG = 'long/'.repeat(25);

@Catch()
class CatchAll {
  constructor(private readonly adapter: HttpAdapterHost) {}

  catch(error, host) {
    this.adapter.httpAdapter.reply(host.switchToHttp().getResponse(), 'oops', error.status ?? 500);
  }
}

@Controller()
class Base {
  constructor(protected readonly orders: Orders) {}

  @Post()
  create(@Body() body) {
    if (body?.refuse) throw new ConflictException();
    return this.orders.place();
  }
}

@Controller('orders')
@UseFilters(CatchAll)
class OrdersController extends Base {
  @Patch(':id/pay')
  @Version(['2', '3'])
  pay() {
    return this.orders.place();
  }

  @Post([`${LONG}a`, 'alias'])
  long() {
    return this.orders.place();
  }

  @Post(`${LONG}b`)
  longer() {}

  @Put()
  put() {
    return this.orders.place();
  }

  @Get()
  list() {
    return 'none';
  }

  @All('proxy')
  proxy() {}

  @Post('refresh')
  @SkipIdempotency()
  refresh() {
    return this.orders.place();
  }

  @Post('login')
  async login() {
    await this.orders.place();
    throw new UnauthorizedException();
  }
}

@Controller('skipped')
@SkipIdempotency()
class SkippedController extends Base {
  @Post('named')
  @Idempotent('named')
  named() {
    return this.orders.place();
  }
}

@Controller('legacy')
@SkipIdempotency()
class LegacyController extends OrdersController {}

@Controller({ path: 'scoped', scope: Scope.REQUEST })
class ScopedController extends Base {}

@Controller('payments')
@Idempotent({ ledger: true })
class PaymentsController extends Base {
  @Post('own')
  @Idempotent({ window: '1h' })
  own() {}
}

@Controller({ path: 'bücher', host: ':tenant.example.test', version: VERSION_NEUTRAL })
class BooksController extends Base {}

@Module({ controllers: [BooksController], providers: [Orders] })
class AdminModule {}

const shop = {
  ...withOrders,
  controllers: [
    OrdersController,
    SkippedController,
    LegacyController,
    ScopedController,
    PaymentsController,
  ],
  imports: [AdminModule, RouterModule.register([{ path: 'admin', module: AdminModule }])],
};
const routes = { path: 'i', guards: [] };
const operationsOf = async (app: TestApp, path = '/i/contract') =>
  (await app.get(path)).json.operations;

async function runsOf(app: TestApp, method: string, path: string, call: Call = {}) {
  const [before, key] = [await app.count(Order), randomUUID()];
  await app.request(method, path, { key, ...call });
  await app.request(method, path, { key, ...call });
  return (await app.count(Order)) - before;
}

describeEach(httpTargets, 'everyRoute with `ambient: true`', (target) => {
  const guards = [{ canActivate: () => true }];
  const app = useApp(target, {
    ...shop,
    idempotency: {
      everyRoute: true,
      ambient: true,
      docsUrl: 'https://docs.example',
      routes,
      console: { path: 'desk', guards, authorize: () => true, actor: () => 'staff' },
    },
    configure: (nest) =>
      nest
        .setGlobalPrefix('api')
        .enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
  });
  emptyOrdersBeforeEach(app);

  it('names each POST and PATCH route by the path that callers use', async () => {
    expect(Object.keys(await operationsOf(app, '/api/i/contract')).sort()).toEqual([
      'PATCH /api/v2/orders/:id/pay',
      'POST /api/v1/orders',
      'POST /api/v1/orders/login',
      `POST /api/v1/orders/${LONG}`.slice(0, 83) + '~a0a991184b3fe8a1',
      `POST /api/v1/orders/${LONG}`.slice(0, 83) + '~d6c2a725f5579397',
      'POST /api/v1/payments',
      'POST /api/v1/payments/own',
      'POST /api/v1/scoped',
      'POST :tenant.example.test/api/admin/b%C3%BCcher',
      'named',
    ]);
  });

  it('logs one line, with the route that it cannot protect', () => {
    expect(app.logs.map(({ text }) => text).filter((text) => text.includes('protected'))).toEqual([
      expect.stringMatching(
        /^10 routes are protected.*ALL \/api\/v1\/orders\/proxy \(OrdersController/,
      ),
    ]);
  });

  it.each([
    ['POST', '/orders', 1],
    ['POST', '/orders/alias', 1],
    ['POST', '/payments', 1],
    ['POST', '/scoped', 1],
    ['POST', '/skipped/named', 1],
    ['PUT', '/orders', 2],
    ['POST', '/orders/refresh', 2],
    ['POST', '/skipped', 2],
    ['POST', '/legacy/alias', 2],
  ])('has a repeated %s %s write %i times', async (method, path, runs) => {
    expect(await runsOf(app, method, `/api/v1${path}`)).toBe(runs);
  });

  it('protects a PATCH, and finds the status of every name', async () => {
    await app.request('PATCH', '/api/v3/orders/7/pay', { key: 'k' });
    await app.request('PATCH', '/api/v2/orders/7/pay', { key: 'k' });
    await app.post('/api/v1/orders/alias', { key: 'k' });
    const completed = [];
    for (const name of Object.keys(await operationsOf(app, '/api/i/contract'))) {
      const { json } = await app.get(`/api/i/operations/${encodeURIComponent(name)}/k`);
      if (json.state !== 'not_found') completed.push([name.length, json.state]);
    }

    expect(completed).toEqual([28, 100].map((length) => [length, 'completed']));
    expect(await app.count(Order)).toBe(2);
  });

  it("records the handler's refusal, and sends problems past a catch-all filter", async () => {
    const first = await expectReplay(app, '/api/v1/orders', { json: { refuse: true } }, 0);
    const problem = await app.post('/api/v1/orders', { key: 'no key' });

    expect([first.status, first.text]).toEqual([409, 'oops']);
    expect(problem.json.type).toBe('https://docs.example#invalid_idempotency_key');
  });

  it('runs a request with no account outside any transaction', async () => {
    expect(await runsOf(app, 'POST', '/api/v1/orders', { account: null })).toBe(1);
    expect(
      await runsOf(app, 'POST', '/api/v1/orders/login', { account: null, key: undefined }),
    ).toBe(2);
    expect(await runsOf(app, 'POST', '/api/v1/orders/login')).toBe(0);
  });

  it.each(['/payments', '/payments/own'])("honours a guest's key on %s", async (path) => {
    const send = () => app.post(`/api/v1${path}`, { key: 'k'.repeat(22), account: null });

    expect([(await send()).status, (await send()).replayed]).toEqual([201, true]);
  });

  it("lets a method's decorator replace all of its class's options", async () => {
    expect(await operationsOf(app, '/api/i/contract')).toMatchObject({
      'POST /api/v1/payments': { afterWindow: 'reject' },
      'POST /api/v1/payments/own': { afterWindow: 'execute', window: { duration: 3_600_000 } },
    });
  });
});

describe('the same controllers without everyRoute, versioned by a header', () => {
  const app = useApp(
    { database: 'sqljs' },
    {
      ...shop,
      idempotency: { routes },
      configure: (nest) =>
        nest.enableVersioning({ type: VersioningType.HEADER, header: 'v', defaultVersion: '1' }),
    },
  );

  it('are protected only where they are decorated', async () => {
    const call = { headers: { v: '1' } };

    expect(Object.keys(await operationsOf(app)).sort()).toEqual([
      'POST /payments v1',
      'POST /payments/own v1',
      'named',
    ]);
    expect(await runsOf(app, 'POST', '/payments', call)).toBe(1);
    expect(await runsOf(app, 'POST', '/orders', call)).toBe(2);
  });
});

describe('a decorator that cannot work', () => {
  const boot = (options) => startApp({ database: 'sqljs' }, options).then((app) => app.close());

  it('stops the boot on a class with a name, or one that is no controller', async () => {
    @Controller()
    @(Idempotent('orders') as ClassDecorator)
    class Named {}
    @Idempotent()
    class Service {}

    await expect(boot({ controllers: [Named] })).rejects.toThrow(/Named.*takes no name/);
    await expect(boot({ providers: [Service] })).rejects.toThrow(/Service.*only on a controller/);
  });

  it('throws beside its opposite', () => {
    @SkipIdempotency()
    class Torn {}

    expect(() => Idempotent()(Torn)).toThrow(/Torn has both/);
  });
});
