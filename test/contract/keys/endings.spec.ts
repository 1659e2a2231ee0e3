import { Controller, Post, Res } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { describeEach, isServer, targets, until } from '../../support/index.js';
import {
  begin,
  expectProblem,
  expectReplay,
  refuse,
  tally,
  PaymentsFixture,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

@Controller()
class ReceiptsController {
  constructor(private readonly fixture: PaymentsFixture) {}

  @Post('faulty')
  @Idempotent('faulty', { keepWrites: () => JSON.parse('{') })
  faulty() {
    return this.fixture.pay();
  }

  @Post('receipts')
  @Idempotent('receipts')
  async create(@Res() response) {
    const { status = 201, body = 'paid' } = (await this.fixture.pay()) as never;
    response.header('Location', '/receipts/1').header('ETag', '"v1"').header('X-Register', '7');
    response.header('Set-Cookie', 'session=secret').status(status).send(body);
  }
}

const call = { key: 'k', json: { amount: 5 } };
const SLOW_STATEMENT = {
  postgres: 'SELECT pg_sleep(50)',
  mysql: 'SELECT SLEEP(50)',
  mariadb: 'SELECT SLEEP(50)',
};

describeEach(targets, 'an attempt', (target) => {
  const app = usePayments(target, { controllers: [ReceiptsController] });
  afterEach(() => app.expectNothingHeld());

  async function expectUndoneAndFree(path: string) {
    expect(await tally(app)).toMatchObject({ payments: 0, records: 0 });
    const retry = await app.post(path, call);
    expect([retry.status, retry.replayed]).toEqual([201, false]);
    expect(await tally(app)).toMatchObject({ payments: 1, records: 1 });
  }

  async function expectRecorded(path: string, status: number, payments: number) {
    const first = await app.post(path, call);
    expect(first.status).toBe(status);
    expectReplay(await app.post(path, call), first);
    expect(await tally(app)).toEqual({ runs: 1, payments, records: 1 });
  }

  it('frees the key if a guard or a pipe refuses', async () => {
    const banned = await app.post('/tabs/1', { ...call, headers: { 'x-banned': 'yes' } });
    const invalid = await app.post('/tabs/one', call);

    expect([banned.status, invalid.status, fixtureOf(app).runs]).toEqual([403, 400, 0]);
    await expectUndoneAndFree('/tabs/1');
  });

  it('rolls back and frees the key after a 5xx or a refusal that may pass', async () => {
    for (const status of [500, 503, 401, 403, 408, 425, 429]) {
      fixtureOf(app).once(refuse(status));
      expect((await app.post('/pay', call)).json.statusCode).toBe(status);
    }
    fixtureOf(app).once(() => Promise.reject(new TypeError('A bug')));
    expect((await app.post('/pay', call)).status).toBe(500);
    await expectUndoneAndFree('/pay');
  });

  it.each([400, 402, 409, 422])('rolls back and records a thrown %i', async (status) => {
    fixtureOf(app).once(refuse(status));
    await expectRecorded('/pay', status, 0);
  });

  it('records a 4xx thrown for a failed statement', async () => {
    const fixture = fixtureOf(app);
    fixture.once(() => fixture.payments.query('SELECT * FROM missing').catch(refuse(409)));
    await expectRecorded('/pay', 409, 0);
  });

  it('commits and records a 4xx that the handler returns', async () => {
    fixtureOf(app).once(() => ({ status: 402 }));
    await expectRecorded('/receipts', 402, 1);
  });

  it('rolls back a 5xx that the handler returns', async () => {
    fixtureOf(app).once(() => ({ status: 502 }));
    expect((await app.post('/receipts', call)).status).toBe(502);
    await expectUndoneAndFree('/receipts');
  });

  it('records a 500, without its writes, where `record` says so', async () => {
    fixtureOf(app).once(refuse(500));
    await expectRecorded('/stripe', 500, 0);
  });

  it('frees the key after a 404 where `record` says so', async () => {
    fixtureOf(app).once(refuse(404));
    expect((await app.post('/stripe', call)).status).toBe(404);
    await expectUndoneAndFree('/stripe');
  });

  it.each([
    [402, 1],
    [400, 0],
  ])('follows `keepWrites` for a recorded %i', async (status, payments) => {
    fixtureOf(app).once(refuse(status));
    await expectRecorded('/audited', status, payments);
  });

  it('keeps no write of an unrecorded error, whatever `keepWrites` says', async () => {
    fixtureOf(app).once(refuse(500));
    expect((await app.post('/audited', call)).status).toBe(500);
    await expectUndoneAndFree('/audited');
  });

  it('replays the headers that describe the response, and its cookie', async () => {
    const first = await app.post('/receipts', call);
    const { headers } = await app.post('/receipts', call);

    expect(first.headers['set-cookie']).toEqual(['session=secret']);
    expect(headers).toMatchObject({ location: '/receipts/1', etag: '"v1"', 'x-register': '7' });
    expect(headers['set-cookie']).toEqual(['session=secret']);
  });

  it.each([
    ['text with quotes and escapes', () => Buffer.from(`\0\\u0000 ' " \\ ? $1 \x7f`)],
    ['every byte', () => Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))],
    ['4 MiB of zeros, which grow most when escaped', () => Buffer.alloc(4 * 1024 * 1024)],
  ])('records %s', async (_, body) => {
    fixtureOf(app).once(() => ({ body: body() }));
    await expectRecorded('/receipts', 201, 1);
  });

  it('rolls back, and frees the key, if a callback among its options throws', async () => {
    fixtureOf(app).once(refuse(402));
    expectProblem(await app.post('/faulty', call), 500, 'idempotency_rolled_back');
    await expectUndoneAndFree('/faulty');
  });

  it('commits though the client has hung up', async () => {
    const attempt = await begin(app, '/pay', call);
    attempt.reply.hangUp();
    await app.get('/');
    void attempt.finish();

    await until(async () => (await app.post('/pay', call)).replayed);
    expect(await tally(app)).toEqual({ runs: 1, payments: 1, records: 1 });
  });

  it('rolls back at its timeout, and stays so when the handler returns', async () => {
    const attempt = await begin(app, '/brief', call);

    expectProblem(await attempt.reply, 503, 'idempotency_timeout');
    expectProblem(await app.post('/brief', call), 409, 'idempotency_key_in_progress');
    await attempt.finish();
    await app.expectNothingHeld();
    await expectUndoneAndFree('/brief');
  });

  it('rolls back a handler that blocks the process past its timeout', async () => {
    fixtureOf(app).once(
      () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 610),
    );

    expectProblem(await app.post('/brief', call), 503, 'idempotency_timeout');
    await expectUndoneAndFree('/brief');
  });

  if (!isServer(target.database)) return;

  it('stops a statement that is running at the timeout', async () => {
    const fixture = fixtureOf(app);
    fixture.once(() => fixture.payments.query(SLOW_STATEMENT[target.database]));

    expectProblem(await app.post('/brief', call), 503, 'idempotency_timeout');
    await expectUndoneAndFree('/brief');
  });
});
