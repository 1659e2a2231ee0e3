// No broker runs here: a transport hands each message over with the context that Nest would give it.
import { Controller } from '@nestjs/common';
import {
  GrpcStreamMethod,
  KafkaContext,
  KafkaParser,
  MessagePattern,
  Server,
} from '@nestjs/microservices';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { lastValueFrom } from 'rxjs';
import { emptyOrdersBeforeEach, Order, Orders, withOrders } from '../../contract/http/orders.js';
import { startApp, useApp } from '../../support/index.js';

@Controller()
class OrdersController {
  constructor(private readonly orders: Orders) {}

  @MessagePattern('place')
  @Idempotent('place', { header: 'Request-Id', keyPattern: /[a-z:]+/, account: () => 'shop' })
  place() {
    return this.orders.place();
  }
}

class Direct extends Server {
  listen = (done: () => void) => done();
  close = () => undefined;
  on = () => undefined;
  unwrap = () => undefined;

  async send(context: unknown) {
    const reply = await this.getHandlerByPattern('place')({}, context);
    return lastValueFrom(this.transformToObservable(reply));
  }
}

const contexts = {
  Kafka(...keys: string[]) {
    const values = keys.map((key) => Buffer.from(key));
    const headers = { 'Request-Id': values.length > 1 ? values : values[0] };
    return new KafkaContext([new KafkaParser().parse({ headers }), 0, 'place'] as never);
  },
  // The two readers that `Metadata` of @grpc/grpc-js has for all of its entries.
  gRPC: (...keys: string[]) => ({
    getMap: () => ({ 'request-id': keys[0] }),
    toJSON: () => (keys.length > 0 ? { 'request-id': keys } : {}),
  }),
};

describe("a message's own headers", () => {
  const strategy = new Direct();
  const app = useApp(
    { database: 'sqljs' },
    {
      ...withOrders,
      controllers: [OrdersController],
      configure: (nest) => nest.connectMicroservice({ strategy }).listen(),
    },
  );
  emptyOrdersBeforeEach(app);

  it.each(Object.entries(contexts))('carry its key on %s', async (name, contextOf) => {
    const key = `order:${name.toLowerCase()}`;
    const codeFor = (...keys: string[]) =>
      strategy.send(contextOf(...keys)).catch(({ code }) => code);

    expect(await strategy.send(contextOf(key))).toBe(await strategy.send(contextOf(key)));
    expect(await codeFor()).toBe('idempotency_key_required');
    expect(await codeFor(key, 'other')).toBe('invalid_idempotency_key');
    expect(await app.count(Order)).toBe(1);
  });
});

it('refuses to boot with a gRPC stream, whose messages no fingerprint would cover', async () => {
  @Controller()
  class Uploads {
    @Idempotent('upload')
    @GrpcStreamMethod()
    upload() {}
  }

  await expect(startApp({ database: 'sqljs' }, { controllers: [Uploads] })).rejects.toThrow(
    /Uploads.upload is @Idempotent, but receives a stream/,
  );
});
