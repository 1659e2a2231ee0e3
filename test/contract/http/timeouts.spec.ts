import {
  Catch,
  Controller,
  Post,
  RequestTimeoutException,
  UseFilters,
  UseInterceptors,
} from '@nestjs/common';
import { IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { catchError, from, lastValueFrom, of, throwError, timeout } from 'rxjs';
import { describeEach, Gate, useApp } from '../../support/index.js';
import {
  emptyOrdersBeforeEach,
  httpTargets,
  Order,
  Orders,
  retryPast409,
  withOrders,
} from './orders.js';
import { shortenTimers } from './short-timers.js';

let gate: Gate;
let key: string;
let runs: number;
let work: () => unknown;

const around = (intercept) => ({ intercept: (_context, next) => intercept(next.handle()) });
const timedOut = () => throwError(() => new RequestTimeoutException());
/** Nest's recipe, for the first run only. Its time is up when the handler reaches the gate. */
const timeOut = (instead) =>
  around((handler) =>
    runs > 0 ? handler : handler.pipe(timeout({ first: 1, with: instead, scheduler: atGate })),
  );
const atGate = {
  now: Date.now,
  schedule(action) {
    const subscription = from(gate.reached).subscribe(() => action.call(subscription));
    return subscription;
  },
};
const race = (instead) =>
  around((handler) => from(Promise.race([lastValueFrom(handler), gate.reached.then(instead)])));

const slowInterceptor = {
  async intercept(_context, next) {
    await gate.pass();
    return of(await lastValueFrom(next.handle()));
  },
};

@Catch()
class AllIsWell {
  catch(_error, host) {
    host.switchToHttp().getResponse().status(201).send({ saved: true });
  }
}

function controllerFor(prefix: string, ambient: boolean) {
  const run = async () => {
    runs++;
    await work();
    return { run: runs };
  };
  @Controller(prefix)
  @Idempotent({ ambient })
  class SlowController {
    @Post('default')
    default() {
      return run();
    }

    @Post('own-timeout')
    @Idempotent({ ambient, timeout: 61_000 })
    ownTimeout() {
      return run();
    }

    @Post('slow-interceptor')
    @Idempotent({ ambient, timeout: 61_000 })
    @UseInterceptors(slowInterceptor)
    slowInterceptor() {
      return run();
    }

    @Post('timeout')
    @UseInterceptors(timeOut(timedOut))
    timeout() {
      return run();
    }

    @Post('fallback')
    @UseInterceptors(timeOut(() => of({ saved: true })))
    fallback() {
      return run();
    }

    @Post('race')
    @UseInterceptors(race(() => ({ saved: true })))
    race() {
      return run();
    }

    @Post('interceptor')
    @UseInterceptors(around((handler) => handler.pipe(catchError(() => of({ saved: true })))))
    interceptor() {
      return run();
    }

    @Post('filter')
    @UseFilters(new AllIsWell())
    filter() {
      return run();
    }
  }
  return SlowController;
}

describeEach(httpTargets, 'a handler', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [controllerFor('ambient', true), controllerFor('plain', false)],
  });
  emptyOrdersBeforeEach(app);
  beforeEach(() => {
    gate = new Gate();
    key = randomUUID();
    runs = 0;
  });
  afterEach(async () => {
    gate.open();
    jest.restoreAllMocks();
    await app.expectNothingHeld();
  });

  const send = (path: string) => app.post(path, { key });
  const place = () => app.nest.get(Orders).place();
  const placeInAttempt = () =>
    app.nest.get(IdempotencyService).current()!.manager.insert(Order, { sku: 'own' });
  const fail = () => Promise.reject(new Error('A bug'));

  describe('that calls a provider before its first write', () => {
    let calls: number;
    const provider = createServer((_, response) => response.end(String(++calls)));
    beforeAll(() => once(provider.listen(0, '127.0.0.1'), 'listening'));
    afterAll(() => void provider.close().closeAllConnections());
    const charge = () =>
      fetch(`http://127.0.0.1:${provider.address().port}`, { method: 'POST' }).then((r) =>
        r.text(),
      );

    it.each([
      ['timeout', 'before'],
      ['timeout', 'after'],
      ['own-timeout', 'before'],
      ['own-timeout', 'after'],
    ])('is not run again after /%s, if the call came %s it', async (route, when) => {
      const [path, timers] = [`/ambient/${route}`, shortenTimers(61_000)];
      calls = 0;
      work = async () => {
        if (when === 'before') await charge();
        await gate.pass();
        if (when === 'after') await charge();
        await place();
      };
      const first = send(path);
      await gate.reached;
      if (route === 'own-timeout') await timers.pass();
      await first;
      gate.open();
      const retry = await retryPast409(app, path, { key });

      expect([retry.status >= 400, runs, calls, await app.count(Order)]).toEqual([true, 1, 1, 0]);
    });
  });

  describe.each(['ambient', 'plain'])('on an %s route', (mode) => {
    it.each(['interceptor', 'filter', 'fallback', 'race'])(
      'gives no success by /%s for writes that were undone',
      async (path) => {
        const isThrown = path === 'interceptor' || path === 'filter';
        work = () => placeInAttempt().then(isThrown ? fail : () => gate.pass());
        const { status, json } = await send(`/${mode}/${path}`);
        gate.open();

        expect([status, json.code]).toEqual([500, 'idempotency_rolled_back']);
        expect(await app.count(Order)).toBe(0);
      },
    );

    it.each(['interceptor', 'filter'])(
      'keeps the success of /%s if nothing was written',
      async (path) => {
        work = fail;

        expect((await send(`/${mode}/${path}`)).json).toEqual({ saved: true });
      },
    );

    it("keeps its key after Nest's timeout, until it has settled", async () => {
      work = () => gate.pass();

      expect((await send(`/${mode}/timeout`)).status).toBe(408);
      expect([(await send(`/${mode}/timeout`)).status, runs]).toEqual([409, 1]);
      gate.open();
      expect((await retryPast409(app, `/${mode}/timeout`, { key })).json).toEqual({ run: 2 });
    });

    it("keeps its key after the module's timeout, for 10 minutes at most", async () => {
      const path = `/${mode}/own-timeout`;
      const ownTimeout = shortenTimers(61_000);
      work = () => gate.pass();
      const first = send(path);
      await gate.reached;
      const expiry = ownTimeout.pass();
      jest.restoreAllMocks();
      const tenMinutes = shortenTimers(10 * 60_000);
      await expiry;

      expect((await first).json.code).toBe('idempotency_timeout');
      expect([(await send(path)).status, runs]).toEqual([409, 1]);
      work = place;
      await tenMinutes.pass();
      expect((await retryPast409(app, path, { key })).json).toEqual({ run: 2 });
    });

    it('does not start once its attempt has timed out in an interceptor', async () => {
      const ownTimeout = shortenTimers(61_000);
      work = place;
      const first = send(`/${mode}/slow-interceptor`);
      await gate.reached;
      await ownTimeout.pass();
      expect((await first).json.code).toBe('idempotency_timeout');
      gate.open();

      expect((await send(`/${mode}/slow-interceptor`)).json).toEqual({ run: 1 });
      expect([runs, await app.count(Order)]).toEqual([1, 1]);
    });

    it('has no timeout while it waits for a provider, before its first write', async () => {
      const minute = shortenTimers(60_000);
      work = () => gate.pass().then(place);
      const first = send(`/${mode}/default`);
      await gate.reached;

      expect(minute.count()).toBe(0);
      expect((await send(`/${mode}/default`)).status).toBe(409);
      gate.open();
      expect([(await first).status, runs, await app.count(Order)]).toEqual([201, 1, 1]);
    });

    it('times out a minute after its first write, and no retry runs beside it', async () => {
      const minute = shortenTimers(60_000);
      work = () => placeInAttempt().then(() => gate.pass());
      const first = send(`/${mode}/default`);
      await gate.reached;
      await minute.pass();

      expect((await first).json.code).toBe('idempotency_timeout');
      expect([(await send(`/${mode}/default`)).status, runs]).toEqual([409, 1]);
      expect(await app.count(Order)).toBe(0);
    });
  });

  describe('whose writes commit by themselves', () => {
    it.each(['interceptor', 'filter'])('keeps them, and the success of /%s', async (path) => {
      work = () => place().then(fail);
      const [first, retry] = [await send(`/plain/${path}`), await send(`/plain/${path}`)];

      expect([first.json, retry.json, retry.replayed]).toEqual([{ saved: true }, first.json, true]);
      expect([runs, await app.count(Order)]).toEqual([1, 1]);
    });

    it.each([
      ['timeout', 408],
      ['fallback', 201],
      ['race', 201],
    ])('writes on after /%s has answered, and does not run again', async (path, status) => {
      work = () => gate.pass().then(place);

      expect((await send(`/plain/${path}`)).status).toBe(status);
      expect((await send(`/plain/${path}`)).status).toBe(409);
      gate.open();
      const retry = await retryPast409(app, `/plain/${path}`, { key });
      expect([retry.status, retry.replayed, runs]).toEqual([status, true, 1]);
      expect(await app.count(Order)).toBe(1);
    });
  });
});
