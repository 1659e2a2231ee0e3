import { IdempotencyRecord, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { describeEach, targets } from '../../support/index.js';
import {
  begin,
  changeRecords,
  expectProblem,
  expectReplay,
  refuse,
  tally,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

const HOUR = 3_600_000;
const key = 'k';
const json = { amount: 5 };

describeEach(targets, 'a key', (target) => {
  const app = usePayments(target, { nest: { rawBody: true } });
  const send = (body: string, under = key) =>
    app.post('/pay', { key: under, body, headers: { 'content-type': 'application/json' } });
  const once = { runs: 1, payments: 1, records: 1 };
  const never = { runs: 0, payments: 0, records: 0 };

  it.each(['aZ09_-', 'x'.repeat(255)])('replays, bare or quoted (%#)', async (key) => {
    const first = await app.post('/pay', { key, json });

    expect([first.status, first.json.amount]).toEqual([201, 5]);
    expectReplay(await app.post('/pay', { key, json }), first);
    expectReplay(await app.post('/pay', { key: `"${key}"`, json }), first);
    expect(await tally(app)).toEqual(once);
    await app.expectNothingHeld();
  });

  it('is refused if it is malformed, empty or repeated', async () => {
    const keys = ['', '""', 'a b', 'a.b', 'é', '"a', "'a'", 'x'.repeat(256), ['a', 'a'], ['a', '']];
    for (const key of keys) {
      expectProblem(await app.post('/pay', { key, json }), 400, 'invalid_idempotency_key');
    }
    expect(await tally(app)).toEqual(never);
  });

  it('is scoped by account and operation, and case matters', async () => {
    await app.post('/pay', { key, json });
    await app.post('/pay', { key: 'K', json });
    await app.post('/pay', { key, json, account: 'Alice' });
    await app.post('/required', { key, json });

    expect(await tally(app)).toEqual({ runs: 4, payments: 4, records: 4 });
  });

  it('may be left out: the request gets a transaction and leaves no record', async () => {
    await app.post('/pay', { json });
    await app.post('/pay', { json, account: null });
    fixtureOf(app).once(refuse(402));

    expect((await app.post('/pay', { json })).status).toBe(402);
    expect(await tally(app)).toEqual({ runs: 3, payments: 2, records: 0 });
  });

  it('must be sent to a required route, and needs an account', async () => {
    expectProblem(await app.post('/required', { json }), 400, 'idempotency_key_required');
    for (const account of [null, '']) {
      expectProblem(await app.post('/pay', { key, account }), 400, 'idempotency_account_required');
    }
    expect(await tally(app)).toEqual(never);
  });

  it('does not replay past a guard', async () => {
    await app.post('/pay', { key, json });
    const retry = await app.post('/pay', { key, json, headers: { 'x-banned': 'yes' } });

    expect([retry.status, retry.replayed]).toEqual([403, false]);
  });

  it('replays the same JSON in another order, spacing or escaping', async () => {
    const first = await send('{"a":"é/","b":{"c":10,"d":[1,2]}}');

    expectReplay(await send('{ "b": {"d":[1.0, 2], "c":1e1},\n"\\u0061":"\\u00e9\\/" }'), first);
    expect(await tally(app)).toEqual(once);
  });

  it('is reused with another value, route parameter, query or method', async () => {
    const first = await app.post('/tabs/1?a=1&b=2', { key, json });
    const others = [
      await app.post('/tabs/1?a=1&b=2', { key, json: { amount: '5' } }),
      await app.post('/tabs/2?a=1&b=2', { key, json }),
      await app.post('/tabs/1?a=1&b=3', { key, json }),
      await app.request('PUT', '/tabs/1?a=1&b=2', { key, json }),
    ];

    for (const other of others) expectProblem(other, 422, 'idempotency_key_reused');
    expectReplay(await app.post('/tabs/1?b=2&a=1', { key, json }), first);
    expect(await tally(app)).toEqual(once);
  });

  it('tells integers past 2^53 apart where the app keeps the raw body', async () => {
    const first = await send('{"id":9007199254740993}');

    expectProblem(await send('{"id":9007199254740992}'), 422, 'idempotency_key_reused');
    expectReplay(await send('{ "id": 9007199254740993 }'), first);
  });

  it('is fingerprinted before the handler changes the body', async () => {
    const first = await app.post('/pay', { key, json: { scratch: 1 } });

    expectReplay(await app.post('/pay', { key, json: { scratch: 1 } }), first);
    expectProblem(await app.post('/pay', { key, json: {} }), 422, 'idempotency_key_reused');
  });

  it('counts what `fingerprint` selects, and route parameters always', async () => {
    const first = await app.post('/selected/1?currency=eur', { key, json });
    const noisy = { key, json: { ...json, sentAt: 2 } };

    expectReplay(await app.post('/selected/1?currency=eur&try=2', noisy), first);
    for (const path of ['/selected/2?currency=eur', '/selected/1?currency=usd']) {
      expectProblem(await app.post(path, { key, json }), 422, 'idempotency_key_reused');
    }
  });

  it('fails where `fingerprint` gives a promise, which would make all requests equal', async () => {
    expect((await app.post('/promised', { key, json })).status).toBe(500);
    expect(app.logs.at(-1)?.text).toMatch(/cannot hold a promise/);
    expect(await tally(app)).toEqual(never);
  });

  it('takes a body of 200 levels, and none deeper', async () => {
    const nested = (depth: number) => `${'['.repeat(depth)}9007199254740993${']'.repeat(depth)}`;

    for (const depth of [201, 30_000]) {
      expectProblem(await send(nested(depth)), 400, 'idempotency_body_too_deep');
    }
    expect((await send(nested(200))).status).toBe(201);
    expect(await tally(app)).toEqual(once);
  });

  it('is in progress while its attempt runs, whatever the body', async () => {
    const attempt = await begin(app, '/pay', { key, json });
    const duplicates = [await app.post('/pay', { key, json }), await app.post('/pay', { key })];
    const first = await attempt.finish();

    for (const duplicate of duplicates) {
      expectProblem(duplicate, 409, 'idempotency_key_in_progress');
      expect(duplicate.headers['retry-after']).toBe('1');
    }
    expectReplay(await app.post('/pay', { key, json }), first);
    expect(await tally(app)).toEqual(once);
  });

  it('replays to simultaneous retries, none of which gets a 409', async () => {
    const first = await app.post('/pay', { key, json });
    const retries = Array.from({ length: 20 }, () => app.post('/pay', { key, json }));

    for (const retry of await Promise.all(retries)) expectReplay(retry, first);
  });

  it.each([
    ['/pay', 24 * HOUR],
    ['/required', 2 * HOUR],
  ])('lasts on %s for its window from the commit, by the database', async (path, window) => {
    const { now } = Date;
    const attempt = await begin(app, path, { key, json });
    const before = now();
    // sql.js has no clock but the process's.
    if (target.database !== 'sqljs') Date.now = () => now() + 100 * HOUR;
    try {
      expectReplay(
        await attempt.finish().then(() => app.post(path, { key, json })),
        await attempt.reply,
      );
    } finally {
      Date.now = now;
    }

    const [{ expiresAt }] = await app.dataSource.getRepository(IdempotencyRecord).find();
    expect(Number(expiresAt) - window).toBeGreaterThanOrEqual(before - 1);
    expect(Number(expiresAt) - window).toBeLessThanOrEqual(now() + 1);
  });

  it('is free once it has expired, unswept, and runs once more among duplicates', async () => {
    await app.post('/pay', { key, json });
    await changeRecords(app, { expiresAt: Date.now() - 1 });
    const call = { key, json: { amount: 6 } };
    const replies = await Promise.all(Array.from({ length: 10 }, () => app.post('/pay', call)));

    const fresh = replies.filter(({ status, replayed }) => status !== 409 && !replayed);
    expect(fresh.map(({ status }) => status)).toEqual([201]);
    expectReplay(await app.post('/pay', call), fresh[0]);
    expect(await tally(app)).toEqual({ runs: 2, payments: 2, records: 1 });
  });

  it("stays taken when its account's responses are erased", async () => {
    const service = app.nest.get(IdempotencyService);
    await app.post('/pay', { key, json });
    await app.post('/required', { key, json });
    const bobs = await app.post('/pay', { key, json, account: 'bob' });

    expect(await service.eraseResponses('alice')).toMatchObject({ erased: 2 });
    expect(await service.eraseResponses('alice')).toMatchObject({ erased: 0 });
    expectProblem(await app.post('/pay', { key, json }), 410, 'idempotency_response_erased');
    expectProblem(await app.post('/pay', { key }), 422, 'idempotency_key_reused');
    expectReplay(await app.post('/pay', { key, json, account: 'bob' }), bobs);
    expect(await tally(app)).toEqual({ runs: 3, payments: 3, records: 3 });
  });
});
