import {
  describeEach,
  Gate,
  isServer,
  serverDatabases,
  targets,
  until,
  useDatabase,
} from '../../support/index.js';
import {
  begin,
  expectProblem,
  expectReplay,
  tally,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

const POOL = 3;
const typeorm = { poolSize: POOL };

/** Fills every slot that attempts may have. The returned function lets them finish. */
async function occupy(app, slots: number) {
  const attempts = [];
  for (let slot = 0; slot < slots; slot++) {
    attempts.push(await begin(app, '/pay', { key: `busy-${slot}` }));
  }
  return () => Promise.all(attempts.map((attempt) => attempt.finish()));
}

afterEach(() => jest.restoreAllMocks());

describeEach(targets, 'the pool', (target) => {
  const slots = isServer(target.database) ? POOL - 1 : 1;

  describe('under load', () => {
    const app = usePayments(target, { typeorm });

    it('serves ten times its size in distinct keys, and nothing stays held', async () => {
      const keys = Array.from({ length: 10 * POOL }, (_, index) => `k${index}`);
      const replies = await Promise.all(keys.map((key) => app.post('/pay', { key })));

      expect(replies.map(({ status }) => status)).toEqual(keys.map(() => 201));
      expect(new Set(replies.map(({ json }) => json.id)).size).toBe(30);
      expect(await tally(app)).toEqual({ runs: 30, payments: 30, records: 30 });
      await app.expectNothingHeld();
    });
  });

  describe('with `maxWaiting`', () => {
    const app = usePayments(target, { idempotency: { maxRunning: 1, maxWaiting: 1 } });

    it('refuses at once past it, and serves the one that waits', async () => {
      const finish = await occupy(app, 1);
      const rivals = ['a', 'b'].map((key) => app.post('/pay', { key }));
      const refused = await Promise.race(rivals);
      await finish();

      expectProblem(refused, 503, 'idempotency_busy');
      expect((await Promise.all(rivals)).map(({ status }) => status).sort()).toEqual([201, 503]);
      expect(await tally(app)).toEqual({ runs: 2, payments: 2, records: 2 });
    });
  });

  describe('when busy', () => {
    const idempotency = { connectionTimeout: 500 };
    const app = usePayments(target, { typeorm, idempotency });
    afterEach(() => app.expectNothingHeld());

    it('answers a duplicate with 409, and a new key with 503 once it has waited', async () => {
      const finish = await occupy(app, slots);
      const duplicate = await app.post('/pay', { key: 'busy-0' });
      const late = await app.post('/pay', { key: 'late' });
      await finish();

      expectProblem(duplicate, 409, 'idempotency_key_in_progress');
      expectProblem(late, 503, 'idempotency_busy');
      expect(late.headers['retry-after']).toBe('1');
      expect(await tally(app)).toMatchObject({ payments: slots, records: slots });
      expect((await app.post('/pay', { key: 'late' })).status).toBe(201);
    });

    if (!isServer(target.database)) return;

    it('does not count an attempt that has a slot as waiting', async () => {
      const runners = Array.from({ length: POOL }, () => app.dataSource.createQueryRunner());
      await Promise.all(runners.map((runner) => runner.connect()));
      const replies = Promise.all(['a', 'b'].map((key) => app.post('/pay', { key })));
      await app.get('/');
      await Promise.all(runners.map((runner) => runner.release()));

      expect((await replies).map(({ status }) => status)).toEqual([201, 201]);
    });

    it('keeps a connection for routes that are not attempts', async () => {
      const finish = await occupy(app, slots);
      const waiting = app.post('/pay', { key: 'waiting' });
      const plain = await app.post('/plain');
      await Promise.all([finish(), waiting]);

      expect(plain.status).toBe(201);
    });
  });
});

describeEach(serverDatabases, 'an instance whose pool is busy', (name) => {
  const database = useDatabase(name);
  const other = usePayments({ database });
  const app = usePayments({ database }, { typeorm });

  it("answers another instance's duplicates and replays without a slot", async () => {
    const first = await other.post('/pay', { key: 'done' });
    const running = await begin(other, '/pay', { key: 'running' });
    const finish = await occupy(app, POOL - 1);
    const duplicate = await app.post('/pay', { key: 'running' });
    const retry = await app.post('/pay', { key: 'done' });
    const reused = await app.post('/pay', { key: 'done', json: { amount: 6 } });
    await Promise.all([finish(), running.finish()]);

    expectProblem(duplicate, 409, 'idempotency_key_in_progress');
    expectReplay(retry, first);
    expectProblem(reused, 422, 'idempotency_key_reused');
  });

  it('keeps the key of a delivery that waits for a connection', async () => {
    const finish = await occupy(app, POOL - 1);
    const waiting = app.post('/pay', { key: 'k' });
    await until(() => fixtureOf(app).runs === POOL);
    const duplicate = await other.post('/pay', { key: 'k' });
    await finish();

    expectProblem(duplicate, 409, 'idempotency_key_in_progress');
    expect((await waiting).status).toBe(201);
  });

  it('runs no more attempts at once than the pool less one', async () => {
    const gate = new Gate();
    fixtureOf(app).always = () => gate.pass();
    const replies = ['a', 'b', 'c', 'd'].map((key) => app.post('/pay', { key }));
    await until(() => gate.arrivals >= POOL - 1);
    await app.dataSource.query('SELECT 1');
    const { arrivals } = gate;
    gate.open();
    await Promise.all(replies);

    expect(arrivals).toBe(POOL - 1);
  });
});
