import { Controller, Param, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type ClientHttp2Session, connect, constants } from 'node:http2';
import { defer } from 'rxjs';
import { describeEach, Gate, until, useApp } from '../../support/index.js';
import { emptyOrdersBeforeEach, httpTargets, Order, Orders, withOrders } from './orders.js';

let gate: Gate;

@Controller()
class OrdersController {
  constructor(private readonly orders: Orders) {}

  @Post('ambient/:returns')
  @Idempotent()
  ambient(@Param('returns') returns: string) {
    const place = () => gate.pass().then(() => this.orders.place());
    return returns === 'observable' ? defer(place) : place();
  }

  @Post('plain/:returns')
  @Idempotent({ ambient: false })
  plain(@Param('returns') returns: string) {
    return this.ambient(returns);
  }
}

const onFastify = httpTargets.filter(({ platform }) => platform === 'fastify');

describeEach(onFastify, 'a client that cancels its HTTP/2 stream', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [OrdersController],
    fastify: { http2: true },
  });
  let session: ClientHttp2Session;
  emptyOrdersBeforeEach(app);
  beforeEach(() => {
    gate = new Gate();
    session = connect(app.url);
  });
  afterEach(() => session.destroy());

  it.each(['/ambient/promise', '/ambient/observable', '/plain/promise', '/plain/observable'])(
    'does not make %s run twice',
    async (path) => {
      const headers = { 'idempotency-key': randomUUID(), 'x-account': 'alice' };
      const send = () => session.request({ ':method': 'POST', ':path': path, ...headers }).end();
      const retry = async () => (await once(send().resume(), 'response'))[0];
      const first = send();
      await gate.reached;
      first.close(constants.NGHTTP2_CANCEL);

      expect((await retry())[':status']).toBe(409);
      gate.open();
      await until(async () => (await retry())[':status'] !== 409);
      expect(path.endsWith('promise') ? [201] : [201, 410]).toContain((await retry())[':status']);
      expect([gate.arrivals, await app.count(Order)]).toEqual([1, 1]);
    },
  );
});
