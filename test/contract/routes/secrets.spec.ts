import { Body, Controller, Post, Res } from '@nestjs/common';
import { Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { createHash, randomUUID } from 'node:crypto';
import { databases, describeEach, useApp } from '../../support/index.js';
import { emptyOrdersBeforeEach, Order, Orders, withOrders } from '../http/orders.js';

@Controller()
class Auth {
  constructor(private readonly orders: Orders) {}

  @Post('login')
  @Idempotent('login', { ledger: { id: ({ body }) => body.email } })
  async login(@Body() _body, @Res({ passthrough: true }) response) {
    await this.orders.place();
    response.header('set-cookie', 'session=cookie-of-the-login');
    return { token: 'token-of-the-login' };
  }
}

describeEach(databases, 'a dump, with no secret configured', (database) => {
  const app = useApp({ database }, { ...withOrders, controllers: [Auth] });
  const rowsOf = (entity: string) => app.dataSource.getRepository(entity).find();
  const dump = async () =>
    JSON.stringify(
      await Promise.all(['Record', 'Entry', 'Intent'].map((name) => rowsOf(`Idempotency${name}`))),
    );
  const logIn = (json: object, key: string = randomUUID(), intent?: string) =>
    app.post('/login', { key, json, headers: intent ? { 'idempotency-intent': intent } : {} });
  const authorize = async (businessId: string, more = {}) => {
    const decision = { account: 'alice', operation: 'login', businessId, by: 'sam', reason: 'Why' };
    return (await app.nest.get(OperationLedger).authorize({ ...decision, ...more })).intent;
  };
  emptyOrdersBeforeEach(app);

  it('shows no token or cookie, and no plain hash of the body', async () => {
    const [key, json] = [randomUUID(), { email: 'a', password: 'hunter2' }];
    const [first, retry] = [await logIn(json, key), await logIn(json, key)];
    await authorize('a', { request: { body: json } });
    const digest = createHash('sha256').update(`"POST"\n{}\n{}\n${JSON.stringify(json)}\n[]`);

    expect([retry.replayed, retry.text]).toEqual([true, first.text]);
    expect(retry.headers['set-cookie']).toEqual(['session=cookie-of-the-login']);
    expect(await dump()).not.toMatch(/of-the-login|hunter2/);
    expect(await dump()).not.toContain(digest.digest('base64url').slice(0, 20));
    expect(await app.count(Order)).toBe(1);
  });

  it('shows nothing by which to tell that two requests had one body', async () => {
    const json = { email: 'b', password: 'hunter2' };
    await logIn(json);
    await logIn(json, undefined, await authorize('b'));
    const hashes = [
      ...(await rowsOf('IdempotencyRecord')).map(({ fingerprint }) => fingerprint),
      ...(await rowsOf('IdempotencyEntry')).map(({ commitment }) => commitment.split(':')[3]),
    ];

    expect(await app.count(Order)).toBe(2);
    expect(new Set(hashes).size).toBe(hashes.length);
  });

  it('lets an intent check every parameter but the passwords, which it could give away', async () => {
    await logIn({ email: 'c', amount: 5, card: { cvc: '123' }, newPassword: 'one' });
    const intent = await authorize('c');
    const again = { email: 'c', amount: 5, card: { cvc: '456' }, newPassword: 'two' };

    expect((await logIn({ ...again, amount: 6 }, undefined, intent)).json.code).toBe(
      'idempotency_intent_invalid',
    );
    expect((await logIn(again, undefined, intent)).status).toBe(201);
    expect(await app.count(Order)).toBe(2);
  });

  it("opens no response that was moved to another key's row, or replaced by clear text", async () => {
    const [one, two] = [randomUUID(), randomUUID()];
    const records = app.dataSource.getRepository('IdempotencyRecord');
    await records.clear();
    await logIn({ email: 'd' }, one);
    await logIn({ email: 'e' }, two);
    const [first, second] = await records.find();
    await records.update(second.id, { response: first.response });
    await records.update(first.id, { response: { headers: {}, text: 'forged' } });

    const retries = [await logIn({ email: 'd' }, one), await logIn({ email: 'e' }, two)];
    expect(retries.map(({ json }) => json.code)).toEqual(
      Array(2).fill('idempotency_record_unreadable'),
    );
    expect(await app.count(Order)).toBe(2);
  });
});
