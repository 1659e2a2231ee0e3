import { Controller, type ExecutionContext, Module, Post } from '@nestjs/common';
import { APP_GUARD, RouterModule } from '@nestjs/core';
import { IdempotencyService, Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { randomUUID } from 'node:crypto';
import { describeEach, targets, useApp } from '../../support/index.js';
import { emptyOrdersBeforeEach, Order, Orders, withOrders } from '../http/orders.js';

const late = { afterWindow: 'reconcile' } as const;

@Controller('parent')
class Payable {
  constructor(protected readonly orders: Orders) {}

  @Post()
  @Idempotent('pay', late)
  pay() {
    return this.orders.place();
  }
}

@Controller('fines')
class Fines extends Payable {}

@Controller({ path: 'tenants', host: ':tenant.example.test' })
class Tenants extends Payable {
  @Post('invoices')
  @Idempotent('invoices', { ledger: { id: ({ body }) => body.invoice, reference: (sku) => sku } })
  invoice() {
    return this.orders.place();
  }
}

@Controller('cards/:id')
class Cards {
  constructor(private readonly orders: Orders) {}

  @Post(['freeze', 'unfreeze'])
  @Idempotent('pay', late)
  toggle() {
    return this.orders.place();
  }

  @Post(['own', 'also-own'])
  @Idempotent('own', { origin: ({ headers }) => ({ region: headers['x-region'] }) })
  own() {
    return this.orders.place();
  }

  @Post('charge')
  @Idempotent('charge', { header: 'X-Merchant-Ref' })
  charge() {
    return this.orders.place();
  }
}

@Controller()
class Mounted extends Payable {}

function mountedAt(path: string) {
  @Module({ controllers: [Mounted], providers: [Orders] })
  class Region {}
  // Nest 10 tells two modules apart by their names.
  Object.defineProperty(Region, 'name', { value: path });
  return { path, module: Region };
}

class User {
  hidden?: { shop: { id: number } };

  /** Like an entity's, it throws if the relation is missing. */
  get shopId() {
    return this.hidden!.shop.id;
  }
}

const userFromHeader = {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    const claims = JSON.parse(request.headers['x-claims'] ?? '{}');
    request.user = Object.assign(new User(), request.user, claims);
    return true;
  },
};

interface Place {
  path?: string;
  headers?: Record<string, string>;
  user?: object;
}

const at = (host: string, path?: string): Place => ({ path, headers: { host } });
const header = (name: string, value: string): Place => ({ headers: { [name]: value } });
const user = (fields: object): Place => ({ user: fields });
const twoOf = (name: string) => [`header ${name}`, header(name, 'a'), header(name, 'b')] as const;

const ELSEWHERE: (readonly [differs: string, own: Place, other: Place])[] = [
  ['host', at('a.example.test'), at('b.example.test')],
  ['host', at('a.example.test', '/tenants'), at('b.example.test', '/tenants')],
  ['path', { path: '/cards/1/unfreeze' }, { path: '/cards/1/freeze' }],
  ['path', { path: '/parent' }, { path: '/fines' }],
  ['path', { path: '/north' }, { path: '/south' }],
  ['header x-dry-run', header('x-dry-run', 'true'), {}],
  ['header x-dry-run', {}, header('x-dry-run', 'true')],
  ...[
    'x-tenant-id',
    'tenantid',
    'x_org_id',
    'openai-organization',
    'stripe-account',
    'x-subaccount-id',
    'x-workspace',
    'x-on-behalf-of',
    'x-shopify-shop-domain',
    'x-forwarded-host',
    'x-jwt-claim-tenant-id',
    'x-session-org',
    'x-tenant-context',
    'x-user-id',
  ].map(twoOf),
  ['user.tenantId', user({ tenantId: 'a' }), user({ tenantId: 'b' })],
  ['user.org_id', user({ org_id: 1 }), user({ org_id: 2 })],
  ['user.organization', user({ organization: { id: 1 } }), user({ organization: { id: 2 } })],
  ['user.claims.tid', user({ claims: { tid: 'a' } }), user({ claims: { tid: 'b' } })],
  ['user.session.orgId', user({ session: { orgId: 1 } }), user({ session: { orgId: 2 } })],
  ['user.tenant.tenantId', user({ tenant: { tenantId: 1 } }), user({ tenant: { tenantId: 2 } })],
  ['user.org.orgId', ...[1, 2].map((orgId) => user({ org: { orgId, name: 'Acme' } }))] as [
    string,
    Place,
    Place,
  ],
  ['user.token.tenantId', user({ token: { tenantId: 1 } }), user({ token: { tenantId: 2 } })],
  ['user.tenantId', user({ tenantId: { value: 'a' } }), user({ tenantId: { value: 'b' } })],
  ['user.shopId', user({ hidden: { shop: { id: 1 } } }), user({ hidden: { shop: { id: 2 } } })],
];

const SAME: [Place, Place][] = [
  [at('a.example.test:80'), at('A.Example.Test.:8080')],
  [at('10.0.0.1'), at('10.0.0.2')],
  [{ path: '/cards/a@b/freeze' }, { path: '/cards/a%40%62/freeze' }],
  ...[
    'traceparent',
    'x-request-id',
    'date',
    'authorization',
    'cookie',
    'x-tenant-token',
    'x-org-request-id',
    'sec-fetch-site',
    'x-envoy-attempt-count',
    'x-fapi-customer-ip-address',
    'x-customer-user-agent',
    'x-partner-authorization',
    'x-shop-version',
  ].map((name): [Place, Place] => [header(name, 'a'), header(name, 'b')]),
  [user({ tenantId: 7, iat: 1, accountBalance: 5 }), user({ tenantId: '7', iat: 2 })],
  // The first payment has made the customer.
  [user({ stripeCustomerId: null }), user({ stripeCustomerId: 'cus_1' })],
  [user({ team: { id: 1, seats: 1 }, teams: [1] }), user({ team: { id: 1 }, teams: [1, 2] })],
];

describeEach(targets, 'one key from two origins', (target) => {
  const regions = [mountedAt('south'), mountedAt('north')];
  const app = useApp(target, {
    entities: withOrders.entities,
    providers: [Orders, { provide: APP_GUARD, useValue: userFromHeader }],
    controllers: [Payable, Fines, Tenants, Cards],
    imports: [...regions.map(({ module }) => module), RouterModule.register(regions)],
    idempotency: {
      routes: { path: 'i', guards: [] },
      ...(target.platform === 'fastify' && { encryption: { keys: ['k'.repeat(32)] } }),
    },
  });
  const headersOf = (place: Place) => ({
    ...place.headers,
    'x-claims': JSON.stringify(place.user ?? {}),
  });
  const send = (place: Place, key: string, json?: object) =>
    app.post(place.path ?? '/parent', { key, json, headers: headersOf(place) });
  const statusAt = async (place: Place, key: string, operation = 'pay') =>
    (await app.get(`/i/operations/${operation}/${key}`, { headers: headersOf(place) })).json;
  const refusal = (differs: string) => ({
    status: 422,
    code: 'idempotency_key_reused',
    detail: expect.stringContaining(`differs from it in: ${differs}.`),
  });
  emptyOrdersBeforeEach(app);

  // Which names count does not depend on the database.
  it.each(target.database === 'sqljs' ? ELSEWHERE : ELSEWHERE.slice(0, 6))(
    'refuses another %s (%j, then %j), in the window and after it',
    async (differs, own, other) => {
      const key = randomUUID();
      const first = await send(own, key);
      const [early, retry] = [await send(other, key), await send(own, key)];
      await expireKey(app.nest, { account: 'alice', operation: 'pay', key });
      const [afterWindow, lateRetry] = [await send(other, key), await send(own, key)];

      expect([early.json, afterWindow.json]).toMatchObject([refusal(differs), refusal(differs)]);
      expect(early.json.detail).not.toMatch(/new key/);
      expect([retry.text, lateRetry.json.state]).toEqual([first.text, 'completed']);
      expect(await statusAt(own, key)).toMatchObject({ state: 'completed' });
      if (differs !== 'path') expect(await statusAt(other, key)).toMatchObject(refusal(differs));
      expect(await app.count(Order)).toBe(1);
    },
  );

  it.each(target.database === 'sqljs' ? SAME : SAME.slice(0, 1))(
    'replays %j to %j',
    async (own, other) => {
      const key = randomUUID();
      const [first, retry] = [await send(own, key), await send(other, key)];

      expect([retry.status, retry.text, await app.count(Order)]).toEqual([201, first.text, 1]);
    },
  );

  it("binds a key only to what the app's own function gives, also once it is erased", async () => {
    const key = randomUUID();
    const from = (region: string, path: string, host: string) => ({
      path: `/cards/1/${path}`,
      headers: { 'x-region': region, host },
    });
    const [own, other] = [from('eu', 'own', 'a.test'), from('us', 'own', 'a.test')];
    await send(own, key);

    expect((await send(from('eu', 'also-own', 'b.test'), key)).replayed).toBe(true);
    expect((await send(other, key)).json).toMatchObject(refusal('region'));
    await app.nest.get(IdempotencyService).eraseResponses('alice');
    expect(await statusAt(other, key, 'own')).toMatchObject(refusal('region'));
    expect(await statusAt(own, key, 'own')).toMatchObject({ state: 'completed' });
    expect(await app.count(Order)).toBe(1);
  });

  it("does not count the key's own header, which a status request lacks", async () => {
    await app.post('/cards/1/charge', { headers: { 'x-merchant-ref': 'ref-1' } });

    expect(await statusAt({}, 'ref-1', 'charge')).toMatchObject({ state: 'completed' });
  });

  it('gives each host its own business ids and intents', async () => {
    const [a, b] = ['a', 'b'].map((tenant) => at(`${tenant}.example.test`, '/tenants/invoices'));
    const pay = (place: Place, intent?: string) =>
      send(
        {
          ...place,
          headers: { ...place.headers, ...(intent && { 'idempotency-intent': intent }) },
        },
        randomUUID(),
        { invoice: 1001 },
      );
    const ledger = app.nest.get(OperationLedger);
    const invoice = { account: 'alice', operation: 'invoices', businessId: 1001 };
    const [ofA, ofB] = [await pay(a), await pay(b)];

    expect([ofA.status, ofB.status]).toEqual([201, 201]);
    expect((await pay(b)).json.code).toBe('idempotency_operation_exists');
    expect((await ledger.find({ ...invoice, hosts: { tenant: 'a' } })).reference).toBe(ofA.text);
    expect((await ledger.find({ ...invoice, hosts: { tenant: 'B' } })).reference).toBe(ofB.text);
    expect((await ledger.find({ ...invoice, hosts: { tenant: 'c' } })).state).toBe('not_found');
    await expect(ledger.find(invoice)).rejects.toThrow(/several hosts.*"hosts"/);

    const signed = { ...invoice, hosts: { tenant: 'a' }, by: 'sam', reason: 'Asked for' };
    const { intent } = await ledger.authorize(signed);
    expect((await pay(b, intent)).json.code).toBe('idempotency_intent_invalid');
    expect((await pay(a, intent)).status).toBe(201);
    expect(await app.count(Order)).toBe(3);
  });

  it('lets a person give each host the same reference, but not two orders of one host', async () => {
    const ledger = app.nest.get(OperationLedger);
    const signed = { by: 'sam', reason: 'Restored' };
    const lost = new Date(Date.now() - 60_000);
    await ledger.declareGap({ ...signed, from: lost, to: new Date(+lost + 30_000) });
    async function foundAt(tenant: string, invoice: number) {
      const key = randomUUID();
      const headers = {
        host: `${tenant}.example.test`,
        'idempotency-first-sent': lost.toUTCString(),
      };
      await send({ path: '/tenants/invoices', headers }, key, { invoice });
      const held = { account: 'alice', operation: 'invoices', key };
      return ledger.resolve({ ...held, ...signed, outcome: 'happened', found: 'R-1' });
    }

    await foundAt('a', 1);
    await foundAt('b', 2);
    await expect(foundAt('b', 3)).rejects.toThrow(/R-1 belongs to another/);
  });
});
