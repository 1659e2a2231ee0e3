import { BadRequestException, Body, Controller, Post, Put } from '@nestjs/common';
import { IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import { describeEach, Gate, startApp, targets, useApp } from '../../support/index.js';

let gate: Gate | undefined;

@Controller()
class OrdersController {
  constructor(private readonly idempotency: IdempotencyService) {}

  @Post('orders')
  @Idempotent('orders.create')
  async create() {
    await gate?.pass();
  }

  @Post('notes')
  note() {}

  @Post('relays')
  relay() {
    throw new BadRequestException({ upstream: { code: 'idempotency_key_reused' } });
  }

  @Post('slow')
  @Idempotent('slow', { timeout: 1 })
  slow() {
    return gate?.pass();
  }

  @Put('jobs')
  job(@Body() input: object) {
    return this.idempotency.run({ account: 'alice', operation: 'job', key: 'k', input }, () => 1);
  }
}

function formatProblem({ code, status }, { headers }) {
  if (headers.fault === 'throws') throw new Error('No request id');
  if (headers.fault === 'rejects') return Promise.reject(new Error('No request id'));
  if (headers.fault === 'gives nothing') return undefined as never;
  return {
    code: status,
    error: headers.terse ? 'Refused' : { code, requestId: headers['x-request-id'] },
  };
}

describeEach(targets, 'formatProblem', (target) => {
  const app = useApp(target, {
    controllers: [OrdersController],
    idempotency: { everyRoute: true, formatProblem },
  });
  const headers = { 'x-request-id': 'r1' };
  const envelope = (status: number, code: string) => ({
    code: status,
    error: { code, requestId: 'r1' },
  });
  afterEach(() => {
    gate?.open();
    gate = undefined;
  });

  it.each(['/orders', '/notes'])('formats a bad key and a reused one at %s', async (path) => {
    const invalid = await app.post(path, { key: '?', headers });
    await app.post(path, { key: 'k1', json: { n: 1 } });
    const reused = await app.post(path, { key: 'k1', json: { n: 2 }, headers });

    expect([invalid.status, invalid.json]).toEqual([400, envelope(400, 'invalid_idempotency_key')]);
    expect([reused.status, reused.json]).toEqual([422, envelope(422, 'idempotency_key_reused')]);
    expect(reused.headers).toMatchObject({
      'content-type': 'application/json; charset=utf-8',
      'idempotency-problem': 'idempotency_key_reused',
    });
  });

  it('keeps Retry-After', async () => {
    gate = new Gate();
    const first = app.post('/orders', { key: 'k2' });
    await gate.reached;
    const duplicate = await app.post('/orders', { key: 'k2', headers });
    gate.open();
    await first;

    expect(duplicate.json).toEqual(envelope(409, 'idempotency_key_in_progress'));
    expect(duplicate.headers['retry-after']).toBe('1');
  });

  it('formats a problem that comes once the handler has started', async () => {
    gate = new Gate();

    expect((await app.post('/slow', { headers })).json).toEqual(
      envelope(503, 'idempotency_timeout'),
    );
  });

  it('formats the problem of a run() in an undecorated route', async () => {
    await app.request('PUT', '/jobs', { json: { n: 1 } });
    const reused = await app.request('PUT', '/jobs', { json: { n: 2 }, headers });

    expect(reused.json).toEqual(envelope(422, 'idempotency_key_reused'));
  });

  it.each(['throws', 'rejects', 'gives nothing'])('sends the default if it %s', async (fault) => {
    app.logs.length = 0;
    const reply = await app.post('/orders', { key: '?', headers: { fault } });

    expect(reply.headers['content-type']).toMatch(/^application\/problem\+json/);
    expect(reply.json).toMatchObject({ status: 400, code: 'invalid_idempotency_key' });
    expect(app.logs).toEqual([
      { level: 'error', text: expect.stringContaining('"formatProblem" failed') },
    ]);
  });

  it('is understood by the client, though only the header has the code', async () => {
    await app.post('/orders', { key: 'terse', json: { n: 1 } });
    const headers = () => ({ 'x-account': 'alice', terse: 'yes' });
    const api = createIdempotentClient({ baseUrl: app.url, window: '24h', headers });
    const instruction = api.prepare({
      operation: 'orders.create',
      key: 'terse',
      path: '/orders',
      body: { n: 2 },
    });

    expect(await api.deliver(instruction)).toMatchObject({ reason: 'key_reused' });
  });

  it('lets a page on another origin read that header, beside those of the app', async () => {
    const withCors = await startApp(target, {
      controllers: [OrdersController],
      idempotency: { formatProblem },
      configure: (nest) => nest.enableCors({ exposedHeaders: ['Retry-After'] }),
    });
    const reply = await withCors
      .post('/orders', { key: 'x'.repeat(300), headers: { origin: 'https://shop.test' } })
      .finally(() => withCors.close());

    expect(reply.headers['access-control-expose-headers']).toBe('Retry-After, Idempotency-Problem');
  });

  it("does not make the client take another service's problem for the module's", async () => {
    const headers = () => ({ 'x-account': 'alice' });
    const api = createIdempotentClient({ baseUrl: app.url, window: '24h', headers });
    const instruction = api.prepare({ operation: 'POST /relays', key: 'k3', path: '/relays' });

    expect(await api.deliver(instruction)).toMatchObject({ reason: 'refused' });
  });

  it('must be a function', async () => {
    const starting = startApp(target, { idempotency: { formatProblem: {} as never } });

    await expect(starting).rejects.toThrow('"formatProblem" of IdempotencyModule');
  });
});
