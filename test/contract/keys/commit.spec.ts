import {
  databases,
  describeEach,
  expireLeases,
  isServer,
  platforms,
  serverTargets,
  startProxy,
  until,
  useDatabase,
} from '../../support/index.js';
import {
  begin,
  expectProblem,
  startPayments,
  tally,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

const call = { key: 'k', json: { amount: 5 } };

// MySQL and MariaDB defer no constraint.
const deferring = databases
  .filter((name) => name === 'postgres' || !isServer(name))
  .flatMap((database) => platforms.map((platform) => ({ database, platform })));

describeEach(deferring, 'a commit that a deferred constraint fails', (target) => {
  const app = usePayments(target);
  beforeAll(() =>
    app.dataSource.query(
      'CREATE TABLE refund (payment int REFERENCES payment (id) DEFERRABLE INITIALLY DEFERRED)',
    ),
  );

  it.each(['k', undefined])('is no success, and keeps nothing (key: %s)', async (key) => {
    fixtureOf(app).once(
      async () => void (await app.dataSource.query('INSERT INTO refund VALUES (-1)')),
    );

    expectProblem(await app.post('/pay', { key }), 500, 'idempotency_rolled_back');
    expect(await tally(app)).toEqual({ runs: 1, payments: 0, records: 0 });
    expect((await app.post('/pay', { key })).status).toBe(201);
    await app.expectNothingHeld();
  });
});

describeEach(serverTargets, 'a dropped connection', ({ database: name, platform }) => {
  const database = useDatabase(name);
  let proxy, app;
  beforeEach(async () => {
    proxy = await startProxy(database);
    app = await startPayments({ database: proxy, platform }, { typeorm: { dropSchema: true } });
  });
  afterEach(async () => {
    await app.close();
    await proxy.close();
  });

  /** The server needs a moment to notice that the connection has gone. */
  const retry = () =>
    until(() => app.post('/pay', call).then((reply) => reply.status === 201 && reply));

  it.each([
    ['before', false],
    ['after', true],
  ])('%s the commit is an unknown outcome, which a retry settles', async (moment, replayed) => {
    const attempt = await begin(app, '/pay', call);
    void proxy.cut(/COMMIT/, moment);

    expectProblem(await attempt.finish(), 500, 'idempotency_outcome_unknown');
    // The commit may still be under way, so the lease is left to expire.
    expect((await app.post('/pay', call)).status).toBe(replayed ? 201 : 409);
    await expireLeases(database);
    expect((await retry()).replayed).toBe(replayed);
    expect(await tally(app)).toMatchObject({ payments: 1, records: 1 });
    await app.expectNothingHeld();
  });

  it('under the handler is no success, and frees the key', async () => {
    const attempt = await begin(app, '/pay', call);
    proxy.cutAll();

    expect((await attempt.finish()).status).toBe(500);
    await expireLeases(database);
    expect((await retry()).replayed).toBe(false);
    expect(await tally(app)).toEqual({ runs: 2, payments: 1, records: 1 });
    await app.expectNothingHeld();
  });

  it('during the claim is replaced, and the request runs', async () => {
    const cut = proxy.cut(/INSERT INTO \S*idempotency_lease/, 'after');

    expect((await app.post('/pay', call)).status).toBe(201);
    await cut;
    expect(await tally(app)).toEqual({ runs: 1, payments: 1, records: 1 });
    await app.expectNothingHeld();
  });
});
