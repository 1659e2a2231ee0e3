import {
  BadGatewayException,
  Body,
  Catch,
  ConflictException,
  Controller,
  Inject,
  Injectable,
  Param,
  Post,
  RequestTimeoutException,
  Scope,
  UseFilters,
  UseInterceptors,
  Version,
  VersioningType,
} from '@nestjs/common';
import { APP_FILTER, APP_INTERCEPTOR, REQUEST } from '@nestjs/core';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { AsyncResource } from 'node:async_hooks';
import { catchError, from, map, mergeMap, of, race, retry, throwError } from 'rxjs';
import { deferred, describeEach, Gate, useApp } from '../../support/index.js';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  httpTargets,
  Order,
  Orders,
  withOrders,
} from './orders.js';

let gate: Gate;
let tries: number;
let straggler: ReturnType<typeof deferred<unknown>>;

const around = (operator) => ({ intercept: (_context, next) => next.handle().pipe(operator) });
const envelope = (name: string) => around(map((value) => ({ [name]: value })));
const mapError = (error: Error) => around(catchError(() => throwError(() => error)));
/** Stands for `timeout()`, with a gate for its clock. */
const giveUp = (instead) =>
  around((handler) => race(handler, from(gate.reached).pipe(mergeMap(instead))));
const elsewhere = new AsyncResource('elsewhere');

@Catch()
class CatchAll {
  catch(error, host) {
    const response = host.switchToHttp().getResponse();
    response.status(error.getStatus?.() ?? 500).send({ oops: error.message });
  }
}

@Controller()
@UseInterceptors(envelope('controller'))
class EnhancedController {
  constructor(private readonly orders: Orders) {}

  @Post('enveloped')
  @UseInterceptors(envelope('above'))
  @Idempotent('enveloped')
  @UseInterceptors(envelope('below'))
  enveloped() {
    return this.orders.place();
  }

  @Post('refused')
  @UseFilters(CatchAll)
  @Idempotent('refused')
  @UseFilters(new CatchAll())
  async refused() {
    throw new ConflictException(await this.orders.place());
  }

  @Post('to-409')
  @Idempotent('to-409')
  @UseInterceptors(mapError(new ConflictException('mapped')))
  async to409() {
    throw new Error(await this.orders.place());
  }

  @Post('to-502')
  @Idempotent('to-502')
  @UseInterceptors(mapError(new BadGatewayException()))
  to502() {
    return this.refused();
  }

  @Post('to-success')
  @Idempotent('to-success')
  @UseInterceptors(around(catchError(() => of('sorry'))))
  toSuccess() {
    return this.to409();
  }

  @Post('retried')
  @Idempotent('retried')
  @UseInterceptors(around(retry(2)))
  retried() {
    if (++tries < 3) throw new Error('Not yet');
    return this.orders.place();
  }

  @Post('timed-out')
  @Idempotent('timed-out')
  @UseInterceptors(giveUp(() => throwError(() => new RequestTimeoutException())))
  async timedOut() {
    await this.orders.place();
    await gate.pass();
    straggler.resolve(await this.orders.place().catch((error) => error));
  }

  @Post('fallback')
  @Idempotent('fallback')
  @UseInterceptors(giveUp(() => of('queued')))
  fallback() {
    return this.timedOut();
  }

  @Post('stamped')
  @Idempotent('stamped')
  @UseInterceptors({
    intercept(context, next) {
      context.switchToHttp().getRequest().body.stamp = Math.random();
      return next.handle();
    },
  })
  async stamped(@Body() body) {
    await this.orders.place();
    return body;
  }

  @Post('lost/:end')
  @Idempotent('lost')
  @UseInterceptors({
    intercept: (_context, next) => elsewhere.runInAsyncScope(() => next.handle()),
  })
  lost(@Param('end') end: string) {
    return end === 'well' ? this.orders.place() : this.to409();
  }

  @Post('versioned')
  @Version('2')
  @Idempotent('versioned')
  versioned() {
    return this.orders.place();
  }
}

abstract class BaseController {
  @Inject(Orders) protected readonly orders: Orders;

  @Post()
  @Idempotent('inherited')
  create() {
    return this.orders.place();
  }
}

@Controller('inherited')
class InheritingController extends BaseController {}

@Injectable({ scope: Scope.REQUEST })
class Caller {
  constructor(@Inject(REQUEST) readonly request) {}
}

@Controller('scoped')
class ScopedController {
  constructor(
    private readonly orders: Orders,
    private readonly caller: Caller,
  ) {}

  @Post()
  @Idempotent('scoped')
  async create() {
    return `${this.caller.request.user.id} ${await this.orders.place()}`;
  }
}

@Injectable({ scope: Scope.REQUEST })
class ScopedEnvelope {
  intercept = envelope('scoped').intercept;
}

describeEach(httpTargets, "the app's own enhancers", (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [EnhancedController, InheritingController, ScopedController],
    providers: [
      Orders,
      Caller,
      { provide: APP_INTERCEPTOR, useValue: envelope('provided') },
      { provide: APP_INTERCEPTOR, useClass: ScopedEnvelope },
      { provide: APP_FILTER, useClass: CatchAll },
    ],
    configure: (nest) =>
      nest
        .setGlobalPrefix('api')
        .enableVersioning({ type: VersioningType.URI })
        .useGlobalInterceptors(envelope('global'))
        .useGlobalFilters(new CatchAll()),
  });
  emptyOrdersBeforeEach(app);
  afterEach(() => app.expectNothingHeld());

  it('applies each envelope once, however it is registered', async () => {
    const { text } = await expectReplay(app, '/api/enveloped');

    const envelopes = text.match(/\w+(?=":)/g)!.sort();
    expect(envelopes).toEqual(['above', 'below', 'controller', 'global', 'provided', 'scoped']);
  });

  it("replays an error in the catch-all's format, and keeps problems in their own", async () => {
    const first = await expectReplay(app, '/api/refused', { key: 'k' }, 0);
    const reused = await app.post('/api/refused', { key: 'k', json: { other: true } });
    const invalid = await app.post('/api/refused', { key: 'no spaces' });

    expect([first.status, Object.keys(first.json)]).toEqual([409, ['oops']]);
    expect(reused.headers['content-type']).toBe('application/problem+json');
    expect(reused.json.code).toBe('idempotency_key_reused');
    expect(invalid.json.code).toBe('invalid_idempotency_key');
  });

  it('records an error that an interceptor maps to a 409', async () => {
    expect((await expectReplay(app, '/api/to-409', {}, 0)).json).toEqual({ oops: 'mapped' });
  });

  it.each([
    ['to-502', 502],
    ['to-success', 500],
  ])('keeps no write and frees the key on /%s', async (path, status) => {
    await app.post(`/api/${path}`, { key: 'k' });
    const again = await app.post(`/api/${path}`, { key: 'k' });

    expect([again.status, again.replayed]).toEqual([status, false]);
    expect(await app.count(Order)).toBe(0);
  });

  it('records the last try of an interceptor that retries', async () => {
    tries = 0;

    expect((await expectReplay(app, '/api/retried')).status).toBe(201);
    expect(tries).toBe(3);
  });

  it.each([
    ['timed-out', 408],
    ['fallback', 500],
  ])('keeps nothing of a handler that /%s gave up on', async (path, status) => {
    gate = new Gate();
    straggler = deferred();
    const reply = await app.post(`/api/${path}`, { key: 'k' });
    gate.open();

    expect(reply.status).toBe(status);
    expect(String(await straggler.promise)).toMatch(/writes are undone/);
    expect(await app.count(Order)).toBe(0);
  });

  it('takes the fingerprint before an interceptor changes the body', async () => {
    expect((await expectReplay(app, '/api/stamped', { json: { a: 1 } })).text).toContain('stamp');
  });

  it('keeps the handler in its transaction when an interceptor loses the context', async () => {
    expect((await app.post('/api/lost/badly', { key: 'k' })).status).toBe(500);
    expect(await app.count(Order)).toBe(0);
    expect((await expectReplay(app, '/api/lost/well')).status).toBe(201);
  });

  it.each([
    ['v2/versioned', 'é-'],
    ['inherited', 'é-'],
    ['scoped', 'alice é-'],
  ])('replays /api/%s', async (path, text) => {
    expect((await expectReplay(app, `/api/${path}`)).text).toContain(text);
  });
});
