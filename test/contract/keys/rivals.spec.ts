import {
  describeEach,
  expireLeases,
  Gate,
  serverDatabases,
  until,
  useDatabase,
} from '../../support/index.js';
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

const LEVELS = ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const;
const call = { key: 'k', json: { amount: 5 } };

describeEach(serverDatabases, 'two instances', (name) => {
  const database = useDatabase(name);

  describe.each(LEVELS)('at %s', (isolation) => {
    const a = usePayments({ database }, { idempotency: { isolation } });
    const b = usePayments({ database, platform: 'fastify' }, { idempotency: { isolation } });
    afterEach(() => a.expectNothingHeld());

    it('run each key once, and fail none for its neighbours', async () => {
      const keys = Array.from({ length: 12 }, (_, index) => `k${index}`);
      for (const round of [1, 2]) {
        const replies = await Promise.all(
          keys.flatMap((key) => [a, b, a, b].map((app) => app.post('/pay', { key }))),
        );

        const fresh = replies.filter(({ status, replayed }) => status !== 409 && !replayed);
        expect(fresh.map(({ status }) => status)).toEqual(keys.map(() => 201));
        expect(fixtureOf(a).runs + fixtureOf(b).runs).toBe(12 * round);
        expect(await tally(a)).toMatchObject({ payments: 12 * round, records: 12 });
        await changeRecords(a, { expiresAt: 1 });
      }
    });

    it("see each other's lease, and each other's recorded refusal", async () => {
      const attempt = await begin(a, '/pay', call, refuse(402));
      const duplicate = await b.post('/pay', call);
      const first = await attempt.finish();

      expectProblem(duplicate, 409, 'idempotency_key_in_progress');
      expectReplay(await b.post('/pay', call), first);
      expect(await tally(b)).toEqual({ runs: 0, payments: 0, records: 1 });
    });

    it('commit both of two attempts that read what the other writes, unless serializable', async () => {
      const gate = new Gate();
      const replies = [a, b].map((app, index) => {
        const { payments } = fixtureOf(app);
        fixtureOf(app).once(async () => {
          await gate.pass();
          return { seen: await payments.count() };
        });
        return app.post('/pay', { key: `k${index}` });
      });
      await until(() => gate.arrivals === 2);
      gate.open();

      const statuses = (await Promise.all(replies)).map(({ status }) => status).sort();
      expect(statuses).toEqual(isolation === 'SERIALIZABLE' ? [201, 500] : [201, 201]);
      const kept = statuses.filter((status) => status === 201).length;
      expect(await tally(a)).toMatchObject({ payments: kept, records: kept });
    });

    describe('when a lease has expired', () => {
      async function beginAndLoseLease() {
        const { finish } = await begin(a, '/pay', call);
        await expireLeases(database);
        return finish;
      }

      it('the primary key rolls the second back, which replays the first', async () => {
        const finish = await beginAndLoseLease();
        const winner = await b.post('/pay', call);

        expectReplay(await finish(), winner);
        expect(fixtureOf(b).runs).toBe(1);
        expect(await tally(a)).toEqual({ runs: 1, payments: 1, records: 1 });
      });

      it('an expired record is replaced by only one of them', async () => {
        await a.post('/pay', call);
        await changeRecords(a, { expiresAt: 1 });
        const finish = await beginAndLoseLease();
        const winner = await b.post('/pay', { ...call, json: { amount: 6 } });

        expectProblem(await finish(), 422, 'idempotency_key_reused');
        expect(winner.status).toBe(201);
        expect(await tally(a)).toEqual({ runs: 2, payments: 2, records: 1 });
      });
    });
  });
});
