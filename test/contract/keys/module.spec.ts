import { Catch, Controller, Injectable, Post, Sse } from '@nestjs/common';
import { APP_FILTER, HttpAdapterHost } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { IdempotencyModule, Idempotent } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { describeEach, platforms, startApp } from '../../support/index.js';
import {
  expectProblem,
  expectReplay,
  Payment,
  refuse,
  startPayments,
  tally,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

// Nothing here depends on the database.
const database = 'sqljs';

@Catch()
class CatchAll {
  constructor(private readonly host: HttpAdapterHost) {}

  catch(error, host) {
    const response = host.switchToHttp().getResponse();
    this.host.httpAdapter.reply(response, { oops: error.message }, error.getStatus());
  }
}

describeEach(platforms, 'forRootAsync, beside a catch-all filter', (platform) => {
  const docsUrl = 'https://docs.example/problems';
  const module = IdempotencyModule.forRootAsync({
    useFactory: () =>
      Promise.resolve({
        dataSource: 'billing',
        docsUrl,
        required: true,
        account: (request) => Promise.resolve(request.headers['x-tenant'] ?? request.user.id),
      }),
  });
  const app = usePayments(
    { database, platform },
    {
      typeorm: { name: 'billing' },
      idempotency: false,
      imports: [module],
      providers: [{ provide: APP_FILTER, useClass: CatchAll }],
    },
  );

  it("uses the factory's data source and account", async () => {
    const call = { key: 'k', account: null, headers: { 'x-tenant': 'acme' } };
    const first = await app.post('/pay', call);

    expectReplay(await app.post('/pay', call), first);
    await app.post('/pay', { key: 'k' });
    expect(await tally(app)).toEqual({ runs: 2, payments: 2, records: 2 });
  });

  it('sends its own errors as problems that link to `docsUrl`', async () => {
    await app.post('/pay', { key: 'k' });
    fixtureOf(app).once(() => 'x'.repeat(101));
    await app.post('/small', { key: 'k' });
    const problems = {
      idempotency_key_required: await app.post('/pay'),
      idempotency_key_reused: await app.post('/pay?other', { key: 'k' }),
      idempotency_response_erased: await app.post('/small', { key: 'k' }),
    };

    for (const [code, { json, headers, status }] of Object.entries(problems)) {
      expect(json).toMatchObject({ type: `${docsUrl}#${code}`, code, status });
      expect(headers['content-type']).toMatch(/^application\/problem\+json/);
    }
  });

  it("leaves the app's errors in the app's format", async () => {
    fixtureOf(app).once(refuse(402));
    const first = await app.post('/pay', { key: 'k' });

    expect(Object.keys(first.json)).toEqual(['oops']);
    expectReplay(await app.post('/pay', { key: 'k' }), first);
  });
});

describe('the default account', () => {
  const app = usePayments(
    { database },
    {
      configure: (nest) =>
        nest.use((request, _response, next) => {
          request.user = JSON.parse(request.headers['x-user']);
          next();
        }),
    },
  );
  const as = (user: object) =>
    app.post('/pay', { key: 'k', account: null, headers: { 'x-user': JSON.stringify(user) } });

  it("is the user's id, else its sub", async () => {
    const first = await as({ id: 0, sub: 'other' });

    expectReplay(await as({ sub: '0' }), first);
    expectProblem(await as({ name: 'alice' }), 400, 'idempotency_account_required');
    expect(JSON.stringify(app.logs)).toMatch(/request.user has none of/);
  });

  it('is never an object, which would read the same for everyone', async () => {
    expect((await as({ id: { value: 1 } })).status).toBe(500);
    expect(fixtureOf(app).runs).toBe(0);
  });
});

describe('a mistake stops the boot', () => {
  const boot = (options) => startApp({ database }, options).then((app) => app.close());

  function route(name: string, options: object = {}, Method = Post) {
    @Controller()
    class Orders {
      @Method()
      @Idempotent(name, options)
      create() {
        return 'made';
      }
    }
    return Orders;
  }

  it.each([
    [{ window: 'soon' }, /"window" of Orders.create is 'soon'.*such as '30s'/],
    [{ window: '60' }, /"window" of Orders.create is '60'/],
    [{ window: '' }, /"window" of Orders.create is ''/],
    [{ window: 0 }, /"window" of Orders.create is 0/],
    [{ timeout: '30d' }, /"timeout" of Orders.create is '30d'/],
    [{ maxResponseBytes: '4mb' }, /"maxResponseBytes" of Orders.create.*whole number/],
    [{ isolation: 'SNAPSHOT' }, /"isolation" of Orders.create.*Give one of/],
    [{ required: 'false' }, /"required" of Orders.create is 'false'.*true, false/],
    [{ record: [500] }, /"record" of Orders.create.*Give a function/],
    [{ keepWrites: true }, /"keepWrites" of Orders.create.*Give a function/],
    [{ fingerprint: ['sku'] }, /"fingerprint" of Orders.create.*Give a function/],
    [{ header: 'Request Id' }, /"header" of Orders.create.*Give a header's name/],
    [{ keyPattern: '^.+$' }, /"keyPattern" of Orders.create.*regular expression/],
    [{ wait: true }, /"wait" of Orders.create is true/],
    [{ account: 'anonymous', fingerprint: () => 1 }, /Orders.create has a "fingerprint"/],
    [{ key: 'event-id' }, /"key" of Orders.create.*Give a function/],
    [{ ledger: { id: 'orderId' } }, /"ledger.id" of Orders.create.*Give a function/],
  ])('the route option %j', (options, message) =>
    expect(boot({ controllers: [route('orders', options)] })).rejects.toThrow(message),
  );

  it.each([
    [{ window: NaN }, /"window" of IdempotencyModule is NaN/],
    [{ connectionTimeout: -1 }, /"connectionTimeout" of IdempotencyModule/],
    [{ sweepInterval: 'often' }, /"sweepInterval" of IdempotencyModule/],
    [{ account: 'user.id' }, /"account" of IdempotencyModule.*Give a function/],
    [{ manualAck: 'false' }, /"manualAck" of IdempotencyModule is 'false'/],
    [{ maxWaiting: 0 }, /"maxWaiting" of IdempotencyModule/],
    [{ dataSource: 'billing' }, /no data source named "billing"/],
    [{ encryption: { keys: [] } }, /"encryption.keys".*openssl rand/],
    [{ encryption: { keys: [undefined] } }, /"encryption.keys".*openssl rand/],
    [{ encryption: { keys: [12345] } }, /"encryption.keys".*openssl rand/],
    [{ encryption: { keys: ['hunter2'] } }, /^(?!.*hunter2)"encryption.keys".*32 bytes/],
  ])('the module option %j', (idempotency, message) =>
    expect(boot({ idempotency })).rejects.toThrow(message),
  );

  it.each(['', ' ', undefined])('the operation name %j', (name) =>
    expect(boot({ controllers: [route(name)] })).rejects.toThrow(
      /The operation of Orders.create is .*Give a name/,
    ),
  );

  it('a missing entity', () =>
    expect(startPayments({ database }, { typeorm: { entities: [Payment] } })).rejects.toThrow(
      /PaymentsController.pay is @Idempotent.*Add \.\.\.idempotencyEntities/,
    ));

  it('an import without forRoot', () =>
    expect(boot({ imports: [IdempotencyModule] })).rejects.toThrow(/imported without forRoot/));

  it('a stream of events', () =>
    expect(boot({ controllers: [route('orders', {}, Sse)] })).rejects.toThrow(
      /Orders.create is @Idempotent and @Sse/,
    ));

  it('one operation with two windows', () =>
    expect(
      boot({ controllers: [route('orders'), route('orders', { window: '1h' })] }),
    ).rejects.toThrow(/two contracts/));

  it.each([{ header: 'Token' }, { account: 'anonymous' }])(
    'one operation with and without %j',
    (options) =>
      expect(boot({ controllers: [route('orders'), route('orders', options)] })).rejects.toThrow(
        /two contracts/,
      ),
  );

  it('a method that no request reaches', async () => {
    @Injectable()
    class Billing {
      @Idempotent('charge')
      charge() {
        return 'charged';
      }
    }
    await expect(boot({ providers: [Billing] })).rejects.toThrow(/Billing.charge.*run\(\)/);
  });

  it('an unsupported driver', async () => {
    const dataSource = await new DataSource({ type: 'sqljs' }).initialize();
    // No other driver starts without its server, and the name is all that is looked at.
    Object.assign(dataSource.options, { type: 'mssql' });
    const module = Test.createTestingModule({
      imports: [IdempotencyModule.forRoot({ dataSource })],
    });

    await expect(module.compile()).rejects.toThrow(/"mssql" driver.*Use postgres, mysql/);
    await dataSource.destroy();
  });
});
