import { ApolloDriver } from '@nestjs/apollo';
import { Controller, Inject, Post } from '@nestjs/common';
import { GraphQLModule, Mutation, Query, Resolver } from '@nestjs/graphql';
import { EventPattern, MessagePattern, Server } from '@nestjs/microservices';
import { Idempotent, SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { lastValueFrom } from 'rxjs';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  Order,
  Orders,
  withOrders,
} from '../../contract/http/orders.js';
import { until, useApp } from '../../support/index.js';

const keyed = { account: () => 'shop', key: () => 'k' };

function payable(name: string) {
  @Resolver({ isAbstract: true })
  abstract class Payable {
    @Inject(Orders) orders: Orders;

    @Query(() => String, { name })
    find() {}

    @Mutation(() => String, { name })
    @Idempotent('pay')
    async pay() {
      await this.orders.place();
      return name;
    }
  }
  return Payable;
}

function billable(name: string) {
  class Billable {
    @Inject(Orders) orders: Orders;

    @MessagePattern(name)
    @Idempotent('bill', keyed)
    async bill() {
      await this.orders.place();
      return name;
    }
  }
  return Billable;
}

@Resolver()
class InvoicesResolver extends payable('invoice') {}

@Resolver()
class FinesResolver extends payable('fine') {}

@Controller()
class InvoicesController extends billable('invoice') {}

@Controller()
@Idempotent()
class FinesController extends billable('fine') {
  @Post('waive')
  @MessagePattern('waive')
  waive() {
    return this.orders.place();
  }

  @MessagePattern('total')
  @SkipIdempotency()
  total() {}
}

@Controller()
class OtherMethodController {
  @MessagePattern('other')
  @Idempotent('bill', keyed)
  bill() {}
}

class Notifier {
  @Inject(Orders) orders: Orders;

  @EventPattern('paid')
  @Idempotent('notify', keyed)
  notify() {
    return this.orders.place();
  }
}

@Controller()
class EmailNotifier extends Notifier {}

@Controller()
class SmsNotifier extends Notifier {}

class Direct extends Server {
  listen = (done: () => void) => done();
  close = () => undefined;
  on = () => undefined;
  unwrap = () => undefined;

  async send(pattern: string) {
    const reply = await this.getHandlerByPattern(pattern)({}, {});
    return lastValueFrom(this.transformToObservable(reply)).catch(({ code }) => code);
  }
}

describe('a handler that is not a route', () => {
  const strategy = new Direct();
  const app = useApp(
    { database: 'sqljs' },
    {
      ...withOrders,
      controllers: [
        InvoicesController,
        FinesController,
        OtherMethodController,
        EmailNotifier,
        SmsNotifier,
      ],
      providers: [Orders, InvoicesResolver, FinesResolver],
      imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true })],
      configure: (nest) =>
        nest.connectMicroservice({ strategy }, { inheritAppConfig: true }).listen(),
    },
  );
  const mutate = async (name: string) => {
    const { json } = await app.post('/graphql', { key: 'k', json: { query: `mutation{${name}}` } });
    return json.data?.[name] ?? json.errors[0].extensions.code;
  };
  const logged = (pattern: RegExp) =>
    app.logs.map(({ text }) => text).filter((text) => pattern.test(text));
  emptyOrdersBeforeEach(app);

  it("keeps one subclass's answer to a mutation from another", async () => {
    const answers = [await mutate('invoice'), await mutate('fine'), await mutate('invoice')];

    expect(answers).toEqual(['invoice', 'idempotency_key_reused', 'invoice']);
    expect(await app.count(Order)).toBe(1);
  });

  it("keeps one subclass's answer to a message from another, and from another method", async () => {
    const answers = [];
    for (const name of ['invoice', 'fine', 'invoice', 'other'])
      answers.push(await strategy.send(name));

    expect(answers).toEqual([
      'invoice',
      'idempotency_key_reused',
      'invoice',
      'idempotency_key_reused',
    ]);
    expect(await app.count(Order)).toBe(1);
  });

  it('logs an event that one subclass did not handle, because another had its key', async () => {
    await strategy.send('paid');

    await until(() => expect(logged(/"notify" got idempotency_key_reused/)).toHaveLength(1));
    expect(await app.count(Order)).toBe(1);
  });

  it("is left as it was by its class's decorator, which says so at boot", async () => {
    await strategy.send('waive');
    await expectReplay(app, '/waive', {}, 2);

    expect(logged(/not protected/)).toEqual([expect.stringContaining('FinesController.waive')]);
  });
});
