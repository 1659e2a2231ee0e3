import { Controller, Post, Redirect, Req, Res, StreamableFile, UseGuards } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { defer, map } from 'rxjs';
import { describeEach, Gate, useApp } from '../../support/index.js';
import { OpenReply } from './open-reply.js';
import {
  emptyOrdersBeforeEach,
  httpTargets,
  Order,
  Orders,
  retryPast409,
  withOrders,
} from './orders.js';
import { shortenTimers } from './short-timers.js';
import { streamingController, streamPaths } from './streams.js';

const PART = 'x'.repeat(100_000);
const STREAM = { 'content-type': 'application/octet-stream' };

let gate: Gate;
let key: string;
let charge: () => Promise<unknown>;
let body: () => Promise<AsyncIterable<Buffer>>;

const untilClosed = {
  async canActivate(context) {
    const { socket } = context.switchToHttp().getRequest();
    if (gate.arrivals === 0) await Promise.all([gate.pass(), once(socket, 'close')]);
    return true;
  },
};

function controllerFor(prefix: string, options: object) {
  @Controller(prefix)
  class HangUpController {
    constructor(private readonly orders: Orders) {}

    @Post('promise')
    @Idempotent(options)
    async promise() {
      await gate.pass();
      return { sku: await this.orders.place() };
    }

    @Post('observable')
    @Idempotent(options)
    observable() {
      return defer(() => this.promise());
    }

    @Post('redirect')
    @Redirect('/', 303)
    @Idempotent(options)
    redirect() {
      return this.observable().pipe(map(() => ({ url: '/orders' })));
    }

    @Post('send')
    @Idempotent(options)
    async send(@Res() response) {
      response.send(await this.promise());
    }

    @Post('send-file')
    @Idempotent(options)
    async sendFile(@Res() response) {
      await this.promise();
      if (!response.sendFile) return response.send('file');
      response.sendFile(fileURLToPath(import.meta.url), { dotfiles: 'allow' });
    }

    @Post('upload')
    @Idempotent(options)
    async upload(@Req() request) {
      await this.promise();
      return String((await buffer(request.raw ?? request)).length);
    }

    @Post('guarded')
    @UseGuards(untilClosed)
    @Idempotent(options)
    guarded() {
      return defer(() => this.orders.place());
    }

    @Post('guarded-stream')
    @UseGuards(untilClosed)
    @Idempotent(options)
    async guardedStream() {
      await charge();
      return new StreamableFile(Buffer.from(await this.orders.place()));
    }

    @Post('silent')
    @Idempotent(options)
    async silent(@Res() response) {
      await gate.pass();
      if (gate.arrivals > 1) response.send('at last');
    }
  }
  return [HangUpController, streamingController(prefix, options, () => body())];
}

describeEach(httpTargets, 'a client that hangs up', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [
      ...controllerFor('ambient', { ambient: true }),
      ...controllerFor('plain', { ambient: false }),
    ],
    configure(nest) {
      if (target.platform !== 'fastify') return;
      const fastify = nest.getHttpAdapter().getInstance();
      fastify.addContentTypeParser(STREAM['content-type'], (_request, _body, done) => done(null));
    },
  });
  emptyOrdersBeforeEach(app);
  beforeEach(() => {
    gate = new Gate();
    key = randomUUID();
  });
  afterEach(async () => {
    jest.restoreAllMocks();
    await app.expectNothingHeld();
  });

  async function hangUpThenRetry(path: string, how?: 'close' | 'reset') {
    const reply = new OpenReply(app, path, key);
    await gate.reached;
    await reply.hangUp(app, how);
    gate.open();
    return retryPast409(app, path, { key });
  }

  async function expectOneRun(retry) {
    expect([retry.replayed, gate.arrivals, await app.count(Order)]).toEqual([true, 1, 1]);
  }

  describe.each(['ambient', 'plain'])('on an %s route', (mode) => {
    it.each([
      ['promise', 201],
      ['observable', 201],
      ['redirect', 303],
      ['send', 201],
      ['send-file', 201],
    ])('does not cancel /%s', async (path, status) => {
      const retry = await hangUpThenRetry(`/${mode}/${path}`);

      expect(retry.status).toBe(status);
      await expectOneRun(retry);
    });

    describe.each(streamPaths)('does not cancel a stream, %s,', (path) => {
      it.each([
        ['before it begins', 'close', 0],
        ['half-way', 'close', 5],
        ['with a reset', 'reset', 5],
      ] as const)('%s', async (_when, how, sentBefore) => {
        async function* parts() {
          for (let count = 0; count < 10; count++) {
            if (count > 0 && count === sentBefore) await gate.pass();
            yield Buffer.from(PART);
          }
        }
        body = async () => {
          await app.nest.get(Orders).place();
          if (sentBefore === 0) await gate.pass();
          return parts();
        };
        const retry = await hangUpThenRetry(`/${mode}/${path}`, how);

        expect(retry.text === PART.repeat(10)).toBe(true);
        await expectOneRun(retry);
      });
    });

    it.each([10, 700_000])('leaves the handler an upload of %i bytes to read', async (length) => {
      const call = { key, body: randomBytes(length), headers: STREAM };
      const pending = app.post(`/${mode}/upload`, call);
      await gate.reached;
      pending.hangUp();
      await app.get('/');
      gate.open();
      const retry = await retryPast409(app, `/${mode}/upload`, call);

      expect(retry.text).toBe(String(length));
      await expectOneRun(retry);
    });

    it('does not make an Observable run twice by leaving while a guard runs', async () => {
      const retry = await hangUpThenRetry(`/${mode}/guarded`);

      expect(retry.replayed || retry.status === 410).toBe(true);
      expect(await app.count(Order)).toBe(1);
    });

    it('does not make a stream charge twice by leaving while a guard runs', async () => {
      charge = jest.fn(() => app.post('/provider'));
      const retry = await hangUpThenRetry(`/${mode}/guarded-stream`);

      expect(retry.json.code).toBe('idempotency_interrupted');
      expect(charge).toHaveBeenCalledTimes(1);
    });

    it('frees the key after 10 minutes, if no response comes', async () => {
      const tenMinutes = shortenTimers(10 * 60_000);
      const reply = new OpenReply(app, `/${mode}/silent`, key);
      await gate.reached;
      gate.open();
      await reply.hangUp(app);

      expect((await app.post(`/${mode}/silent`, { key })).status).toBe(409);
      await tenMinutes.pass();
      expect((await retryPast409(app, `/${mode}/silent`, { key })).text).toBe('at last');
    });
  });
});
