import {
  databases,
  describeEach,
  serverDatabases,
  startProxy,
  until,
  useDatabase,
} from '../../support/index.js';
import {
  begin,
  expectProblem,
  refuse,
  startPayments,
  tally,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

describeEach(databases, 'a transaction that waits for a write queued behind it', (database) => {
  const app = usePayments({ database });

  it('fails once the attempt has timed out, so that the handler ends', async () => {
    let failure;
    fixtureOf(app).once(() => {
      const earlier = fixtureOf(app).payments.save({ amount: 1 });
      return app.dataSource.transaction(() => earlier).catch((error) => (failure = error));
    });

    expectProblem(await app.post('/brief', { key: 'k' }), 503, 'idempotency_timeout');
    await until(() => failure !== undefined, 5000);
    expect(failure.message).toContain('whose writes are undone');
    expect(await tally(app)).toEqual({ runs: 1, payments: 0, records: 0 });
  });
});

describeEach(serverDatabases, 'a connection that fails before any commit is sent', (name) => {
  const database = useDatabase(name);
  const call = { key: 'k', json: {} };
  let proxy, app;
  beforeEach(async () => {
    proxy = await startProxy(database);
    app = await startPayments({ database: proxy }, { typeorm: { dropSchema: true } });
  });
  afterEach(async () => {
    await app.close();
    await proxy.close();
  });

  it('is known to have rolled back', async () => {
    const attempt = await begin(app, '/pay', call, refuse(402));
    void proxy.cut(/ROLLBACK/);
    void proxy.cut(/INSERT INTO \S*idempotency_record/);

    expectProblem(await attempt.finish(), 500, 'idempotency_rolled_back');
    expect(await tally(app)).toEqual({ runs: 1, payments: 0, records: 0 });
  });

  it('fails a statement that could not be stopped, so that the handler ends', async () => {
    let failure;
    void proxy.cut(/pg_terminate_backend|KILL /);
    fixtureOf(app).once(() =>
      app.dataSource
        .query(name === 'postgres' ? 'SELECT pg_sleep(2)' : 'SELECT SLEEP(2)')
        .catch((error) => (failure = error)),
    );

    expectProblem(await app.post('/brief', call), 503, 'idempotency_timeout');
    await until(() => failure !== undefined, 5000);
    await app.expectNothingHeld();
    expect(await tally(app)).toEqual({ runs: 1, payments: 0, records: 0 });
  });
});
