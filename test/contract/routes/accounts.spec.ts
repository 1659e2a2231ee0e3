import {
  Controller,
  type ExecutionContext,
  type MiddlewareConsumer,
  Module,
  type NestModule,
  Post,
  UnauthorizedException,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { type Call, describeEach, useApp } from '../../support/index.js';
import { emptyOrdersBeforeEach, httpTargets, Order, Orders } from '../http/orders.js';

@Controller()
class Shop {
  constructor(private readonly orders: Orders) {}

  @Post('orders')
  order() {
    return this.orders.place();
  }

  @Post('named')
  @Idempotent('named')
  named() {
    return this.orders.place();
  }

  @Post('narrow')
  @Idempotent({ fingerprint: ({ body }) => body.email })
  narrow() {
    return this.orders.place();
  }

  @Post('login')
  @Idempotent()
  async login() {
    await this.orders.place();
    throw new UnauthorizedException();
  }
}

const userFromHeader = {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    if (!request.headers['x-claims']) return true;
    request.user = JSON.parse(request.headers['x-claims'], (name, value) =>
      name === '_id' ? { toHexString: () => value } : value,
    );
    return true;
  },
};

@Module({})
class SignIn implements NestModule {
  configure(consumer: MiddlewareConsumer) {
    const signIn = (request, _response, next) => {
      const id = request.headers['x-signed-in'];
      if (id) request.user = { id };
      next();
    };
    consumer.apply(signIn).forRoutes(Shop);
  }
}

const as = (user: object) => ({ headers: { 'x-claims': JSON.stringify(user) } });

describeEach(httpTargets, 'a key on an unnamed route', (target) => {
  const app = useApp(target, {
    entities: [Order],
    controllers: [Shop],
    imports: [SignIn],
    providers: [Orders, { provide: APP_GUARD, useValue: userFromHeader }],
    idempotency: { everyRoute: true, routes: { path: 'i', guards: [] } },
  });
  const send = (key: string, call: Call = {}, path = '/orders') =>
    app.post(path, { key, account: null, ...call });
  const statusOf = async (key: string, call: Call = {}) =>
    (await app.get(`/i/operations/POST%20%2Forders/${key}`, { account: null, ...call })).json;
  emptyOrdersBeforeEach(app);

  it.each(['id', 'sub', 'userId', 'uid', '_id'])('belongs to the user by its %s', async (field) => {
    const replies = [];
    for (const id of ['1', '1', '2']) replies.push(await send(field, as({ [field]: id })));

    expect(replies.map(({ replayed }) => replayed)).toEqual([false, true, false]);
    expect(await app.count(Order)).toBe(2);
  });

  it("is a guest's if there is no account, so that a sign-up acts once", async () => {
    const key = randomUUID();
    const [first, retry] = [await send(key), await send(key)];

    expect([first.status, retry.replayed, retry.text]).toEqual([201, true, first.text]);
    expect((await statusOf(key)).state).toBe('completed');
    expect(await app.count(Order)).toBe(1);
  });

  it.each([
    ...[
      'authorization',
      'x-api-key',
      'x-rapidapi-key',
      'x-client-secret',
      'x-token',
      'x-session-token',
      'x-session-id',
      'x-id-token',
      'x-jwt',
      'x-api-key-v2',
      'x-functions-key',
    ].map((name) => [
      `header ${name}`,
      ...['a', 'b'].map((value) => ({ headers: { [name]: value } })),
    ]),
    ['header x-api-key', { headers: { 'x-api-key': 'a' } }, {}],
    ['user', as({ email: 'a@example.test' }), as({ email: 'b@example.test' })],
    ['user', as({ user_id: 1, name: 'Ann' }), as({ user_id: 2, name: 'Ann' })],
    ['user', as({ claims: { sub: 'a' } }), as({ claims: { sub: 'b' } })],
    ['user', as({ badge: 1, role: { id: 1 } }), as({ badge: 2, role: { id: 1 } })],
    ...['refresh_token', 'connect.sid', '__Host-session'].map((name) => [
      'cookies',
      ...['a', 'b'].map((value) => ({ headers: { cookie: `theme=dark; ${name}=${value}` } })),
    ]),
  ] as [string, Call, Call][])("is bound to a guest's %s", async (differs, own, other) => {
    const key = randomUUID();
    const [first, retry] = [await send(key, own), await send(key, own)];
    const refusal = { status: 422, detail: expect.stringContaining(`in: ${differs}.`) };

    expect([retry.replayed, retry.text]).toEqual([true, first.text]);
    expect((await send(key, other)).json).toMatchObject(refusal);
    expect(await statusOf(key, other)).toMatchObject(refusal);
    expect((await statusOf(key, own)).state).toBe('completed');
    expect(await app.count(Order)).toBe(1);
  });

  it.each<[Call, Call]>([
    [as({ userID: 1, balance: 5 }), as({ userID: 1, balance: 4 })],
    [{ headers: { cookie: 'sid=a' } }, { headers: { cookie: 'sid=a; access_token=new' } }],
    [as({ badge: 1, iat: 1 }), as({ iat: 2, badge: 1 })],
    ['sid=a; _ga=1; XSRF-TOKEN=1; ai_session=1', '_hjSession_7=2; sid=a; XSRF-TOKEN=2'].map(
      (cookie) => ({ headers: { cookie } }),
    ) as [Call, Call],
  ])('replays to a guest whose retry differs only as real ones do: %j', async (first, retry) => {
    const key = randomUUID();
    await send(key, first);

    expect([(await send(key, retry)).replayed, await app.count(Order)]).toEqual([true, 1]);
  });

  it("stores no cookie's name, which can hold a user's", async () => {
    await send(randomUUID(), { headers: { cookie: 'Cognito.jane.idToken=a' } });
    const records = JSON.stringify(await app.dataSource.query('SELECT * FROM idempotency_record'));

    expect([records.includes('cookie '), records.includes('jane')]).toEqual([true, false]);
  });

  it('is never said not to have run, where the status route may see another caller', async () => {
    const [ofUser, ofGuest] = [randomUUID(), randomUUID()];
    const authorization = 'Bearer ann';
    await send(ofUser, { headers: { authorization, 'x-signed-in': 'ann' } });
    await send(ofGuest);

    expect((await statusOf(ofUser, { headers: { authorization } })).recognizedSince).toBe(
      undefined,
    );
    expect((await statusOf(ofGuest, as({ id: 'bob' }))).code).toBe('idempotency_key_reused');
    for (const call of [{}, as({ id: 'bob' })]) {
      const unknown = await statusOf(randomUUID(), call);
      expect(unknown).toMatchObject({ state: 'not_found', recognizedSince: expect.any(String) });
    }
  });

  it("belongs to the user that Nest's middleware has set", async () => {
    const key = randomUUID();
    const replies = [];
    for (const name of ['ann', 'ann', 'bob']) {
      replies.push(await send(key, { headers: { 'x-signed-in': name } }));
    }

    expect(replies.map(({ replayed }) => replayed)).toEqual([false, true, false]);
    expect(await app.count(Order)).toBe(2);
  });

  it("is refused if it is a guest's and short, and without an account on a named route", async () => {
    expect((await send('order-1')).json).toMatchObject({
      code: 'invalid_idempotency_key',
      detail: expect.stringMatching(/no account.*22 characters/),
    });
    expect((await send(randomUUID(), {}, '/named')).json.code).toBe('idempotency_account_required');
    expect(await app.count(Order)).toBe(0);
  });

  it('gives a guest no transaction, which would undo the count of a failed login', async () => {
    await send(randomUUID(), as({ id: 1 }), '/login');
    expect(await app.count(Order)).toBe(0);

    expect((await send(randomUUID(), {}, '/login')).status).toBe(401);
    expect(await app.count(Order)).toBe(1);
  });

  it("compares a guest's whole request, whatever `fingerprint` selects", async () => {
    const key = randomUUID();
    await send(key, { json: { email: 'a', password: 'right' } }, '/narrow');
    const guess = await send(key, { json: { email: 'a', password: 'wrong' } }, '/narrow');

    expect([guess.json.code, await app.count(Order)]).toEqual(['idempotency_key_reused', 1]);
  });

  it('says in the contract which operations take guests', async () => {
    const { operations } = (await app.get('/i/contract')).json;

    expect(operations['POST /orders'].acceptsGuests).toBe(true);
    expect(operations.named.acceptsGuests).toBeUndefined();
  });
});
