import { Socket } from 'node:net';
import { IdempotencyRecord } from 'nestjs-typeorm-idempotency';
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

const postgres = databases.filter((database) => database === 'postgres');

describeEach(postgres, 'a claim connection that stops answering', (database) => {
  let claims: Socket;
  function stream() {
    const socket = new Socket();
    socket.once('connect', () => {
      const write = socket.write.bind(socket);
      socket.write = (packet, ...rest) => {
        if (String(packet).includes('pg_try_advisory_lock')) claims = socket;
        return write(packet, ...rest);
      };
    });
    return socket;
  }
  const app = usePayments({ database }, { typeorm: { poolSize: 2, extra: { stream } } });
  afterEach(() => claims.resume());

  it('does not keep the loser of a key waiting', async () => {
    await app.post('/pay', { key: 'k' });
    const { manager } = app.dataSource;
    const [record] = await manager.find(IdempotencyRecord);
    await manager.clear(IdempotencyRecord);
    const attempt = await begin(app, '/pay', { key: 'k' });
    await manager.insert(IdempotencyRecord, { ...record, accountTag: '0' });
    claims.pause();

    expectProblem(await attempt.finish(), 409, 'idempotency_key_in_progress');
    expect(await tally(app)).toEqual({ runs: 2, payments: 1, records: 1 });
  });
});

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
    proxy.cutAll();

    expectProblem(await attempt.finish(), 500, 'idempotency_rolled_back');
    expect(await tally(app)).toEqual({ runs: 1, payments: 0, records: 0 });
  });

  it('fails a statement that could not be stopped, so that the handler ends', async () => {
    let failure;
    void proxy.cut(/pg_cancel_backend|KILL QUERY/);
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
