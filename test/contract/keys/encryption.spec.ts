import { IdempotencyRecord } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, useDatabase } from '../../support/index.js';
import {
  changeRecords,
  expectProblem,
  expectReplay,
  startPayments,
  tally,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

const OLD = 'the old secret, of thirty-two bytes or more';
const NEW = new Uint8Array(32).fill(7);
const call = { key: 'k', json: { card: '4242' } };
const under = (...keys) => ({ idempotency: keys.length > 0 ? { encryption: { keys } } : {} });
const recordsOf = (app) => app.dataSource.getRepository(IdempotencyRecord).find();

describeEach(databases, 'an encrypted record', (database) => {
  const app = usePayments({ database }, under(OLD));

  it('replays, and shows neither body nor headers in its row', async () => {
    fixtureOf(app).once(() => ({ iban: 'ES9121000418' }));
    const first = await app.post('/pay', call);
    const [{ response }] = await recordsOf(app);

    expect(Object.keys(response).sort()).toEqual(['key', 'sealed']);
    expect(Buffer.from(response.sealed, 'base64').toString('latin1')).not.toMatch(/ES91|json/);
    expectReplay(await app.post('/pay', call), first);
    expectProblem(await app.post('/pay', { key: 'k' }), 422, 'idempotency_key_reused');
  });

  const flip = (text: string) =>
    text.slice(0, 20) + (text[20] === 'A' ? 'B' : 'A') + text.slice(21);
  it.each([
    [
      'a changed byte',
      ({ response }) => ({ response: { ...response, sealed: flip(response.sealed) } }),
    ],
    ['no ciphertext', ({ response }) => ({ response: { ...response, sealed: '' } })],
    ['another key id', ({ response }) => ({ response: { ...response, key: '00000000' } })],
    ['plain text in its place', () => ({ response: { headers: {}, text: 'forged' } })],
    ['a number in its place', () => ({ response: () => `'7'` })],
    ['another status', () => ({ status: 200 })],
    ['another fingerprint', ({ fingerprint }) => ({ fingerprint: flip(fingerprint) })],
  ])('with %s is a 500, and no second execution', async (_, change) => {
    await app.post('/pay', call);
    await changeRecords(app, change((await recordsOf(app))[0]));

    expectProblem(await app.post('/pay', call), 500, 'idempotency_record_unreadable');
    expect(await tally(app)).toEqual({ runs: 1, payments: 1, records: 1 });
  });

  it("does not open in another account's row", async () => {
    await app.post('/pay', call);
    const [{ response }] = await recordsOf(app);
    await app.post('/pay', { ...call, account: 'bob' });
    await changeRecords(app, { response });

    const bobs = await app.post('/pay', { ...call, account: 'bob' });
    expectProblem(bobs, 500, 'idempotency_record_unreadable');
    expect((await app.post('/pay', call)).replayed).toBe(true);
    expect(fixtureOf(app).runs).toBe(2);
  });
});

// sql.js keeps its rows in one app's memory.
describeEach(
  databases.filter((name) => name !== 'sqljs'),
  'changing secrets',
  (name) => {
    const database = useDatabase(name);
    const apps = {};
    beforeAll(async () => {
      const secrets = { none: [], old: [OLD], both: [NEW, OLD], new: [NEW] };
      for (const [name, keys] of Object.entries(secrets)) {
        apps[name] = await startPayments({ database }, under(...keys));
      }
    });
    afterAll(() => Promise.all(Object.values(apps).map((app) => app.close())));

    it.each([
      ['none', 'old'],
      ['old', 'both'],
      ['both', 'new'],
    ])('what "%s" wrote replays under "%s"', async (writer, reader) => {
      const key = `${writer}-${reader}`;
      const first = await apps[writer].post('/pay', { ...call, key });

      expectReplay(await apps[reader].post('/pay', { ...call, key }), first);
      expectProblem(await apps[reader].post('/pay', { key }), 422, 'idempotency_key_reused');
    });

    it.each([
      ['old', 'new'],
      ['old', 'none'],
      ['both', 'old'],
    ])('what "%s" wrote is a 500 under "%s", and does not run again', async (writer, reader) => {
      const key = `${writer}-${reader}`;
      await apps[writer].post('/pay', { ...call, key });
      const { runs } = fixtureOf(apps[reader]);

      const retry = await apps[reader].post('/pay', { ...call, key });
      expectProblem(retry, 500, 'idempotency_record_unreadable');
      expect(fixtureOf(apps[reader]).runs).toBe(runs);
    });

    it('gives one request another fingerprint under each secret', async () => {
      await apps.none.dataSource.getRepository(IdempotencyRecord).clear();
      for (const key of ['none', 'old', 'new']) await apps[key].post('/pay', { ...call, key });

      const hashes = (await recordsOf(apps.none)).map(({ fingerprint }) => fingerprint.slice(-32));
      expect(new Set(hashes).size).toBe(3);
    });
  },
);
