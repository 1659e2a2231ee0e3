import { Body, Controller, Post, Req, Res, UseGuards } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request as httpRequest } from 'node:http';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { deferred, describeEach, Gate, useApp } from '../../support/index.js';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  httpTargets,
  Order,
  Orders,
  retryPast409,
  withOrders,
} from './orders.js';

const STREAM = { 'content-type': 'application/octet-stream' };
const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

let gate: Gate;
let reading: Promise<Buffer>;
let arrived = deferred<PassThrough>();

@Controller()
class BodiesController {
  constructor(private readonly orders: Orders) {}

  @Post('parsed')
  @Idempotent('parsed')
  async parsed(@Body() body) {
    return { sku: await this.orders.place(), body };
  }

  @Post('stream')
  @Idempotent('stream', { maxUploadBytes: 1_000_000 })
  async stream(@Req() request) {
    await this.orders.place();
    await gate.pass();
    return sha256(await buffer(request.raw ?? request));
  }

  @Post('accepted')
  @Idempotent('accepted', { ambient: false })
  accepted(@Req() request, @Res({ passthrough: true }) response) {
    const copy = (request.raw ?? request).pipe(new PassThrough());
    reading = once(response.raw ?? response, 'close').then(() => buffer(copy));
  }

  @Post('text-kept')
  @UseGuards({
    canActivate(context) {
      const request = context.switchToHttp().getRequest();
      request.rawBody = request.rawBody.toString();
      return true;
    },
  })
  @Idempotent('text-kept')
  textKept() {}

  @Post('selected')
  @Idempotent('selected', { fingerprint: (request) => request.query })
  selected() {
    return this.orders.place();
  }
}

describeEach(httpTargets, 'every way to ask', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [BodiesController],
    nest: { rawBody: true },
    configure(nest) {
      if (target.platform === 'express') {
        nest.use((request, _response, next) => {
          arrived.resolve(request);
          if (request.is('application/x-lost')) request.on('end', next).resume();
          else next();
        });
        nest.useBodyParser('text');
        nest.useBodyParser('raw', { type: 'application/pdf' });
        return;
      }
      const fastify = nest.getHttpAdapter().getInstance();
      fastify.addContentTypeParser(
        'application/pdf',
        { parseAs: 'buffer' },
        (_request, body, done) => done(null, body),
      );
      fastify.addContentTypeParser('application/x-lost', (_request, payload, done) => {
        payload.on('end', () => done(null)).resume();
      });
      fastify.addContentTypeParser('application/octet-stream', (_request, payload, done) => {
        arrived.resolve(payload);
        done(null, payload);
      });
    },
  });
  emptyOrdersBeforeEach(app);
  beforeEach(() => {
    arrived = deferred();
    gate = new Gate();
    gate.open();
  });
  afterEach(() => app.expectNothingHeld());

  const large = randomBytes(700_000);
  it.each([
    [
      'JSON',
      'parsed',
      'application/json',
      '{"a":1,"b":2}',
      '{ "b": 2, "a": 1.0 }',
      '{"a":1,"b":3}',
    ],
    [
      'an integer past 2^53',
      'parsed',
      'application/json',
      '{"id":9007199254740993}',
      '{ "id": 9007199254740993 }',
      '{"id":9007199254740992}',
    ],
    [
      'a form',
      'parsed',
      'application/x-www-form-urlencoded',
      'a=1&b=x+y',
      'b=x%20y&a=1',
      'a=1&b=x',
    ],
    ['text', 'parsed', 'text/plain', 'é', 'é', 'e'],
    ['parsed bytes', 'parsed', 'application/pdf', Buffer.of(255), Buffer.of(255), Buffer.of(254)],
    [
      'a few unread bytes',
      'stream',
      STREAM['content-type'],
      Buffer.of(255),
      Buffer.of(255),
      Buffer.of(254),
    ],
    [
      'many unread bytes',
      'stream',
      STREAM['content-type'],
      large,
      large,
      Buffer.concat([large, Buffer.of(0)]),
    ],
    [
      'bytes that "fingerprint" cannot see',
      'selected',
      STREAM['content-type'],
      large,
      large,
      large.subarray(1),
    ],
  ])('tells %s apart', async (_name, path, type, body, same, other) => {
    const call = { key: randomUUID(), headers: { 'content-type': type } };
    const first = await app.post(`/${path}`, { ...call, body });
    const retry = await app.post(`/${path}`, { ...call, body: same });
    const reused = await app.post(`/${path}`, { ...call, body: other });

    expect([first.status, retry.status, reused.status]).toEqual([201, 201, 422]);
    expect([retry.replayed, retry.text]).toEqual([true, first.text]);
    expect(await app.count(Order)).toBe(1);
  });

  it('reads integers from a raw body that a plugin keeps as text', async () => {
    const send = (body: string) =>
      app.post('/text-kept', { key: 'k', body, headers: { 'content-type': 'application/json' } });

    expect((await send('[9007199254740993]')).status).toBe(201);
    expect((await send('[9007199254740992]')).status).toBe(422);
  });

  it('replays a request without a body', async () => {
    expect((await expectReplay(app, '/parsed')).status).toBe(201);
  });

  it('gives bytes one fingerprint, parsed or not', async () => {
    const call = { key: 'either', body: Buffer.of(1, 2) };
    await app.post('/parsed', { ...call, headers: { 'content-type': 'application/pdf' } });

    // Fastify's parser makes the stream the body, which cannot be sent back; a replay never tries.
    expect((await app.post('/parsed', { ...call, headers: STREAM })).replayed).toBe(true);
  });

  it.each([0, 1, 16_384, 65_537, 1_000_000])(
    'hands the handler all of %i bytes',
    async (length) => {
      const bytes = randomBytes(length);
      for (const body of [bytes, Readable.from([bytes.subarray(0, 9), bytes.subarray(9)])]) {
        const reply = await app.post('/stream', { key: randomUUID(), body, headers: STREAM });
        expect(reply.text).toBe(sha256(bytes));
      }
    },
  );

  it.each([
    ['a key', 'slow'],
    ['no key', undefined],
  ])('opens no transaction while a body with %s comes in', async (_name, key) => {
    const body = new PassThrough();
    const pending = app.post('/stream', { key, body, headers: STREAM });
    body.write(large);
    await arrived.promise;
    await app.post('/parsed');

    expect(gate.arrivals).toBe(0);
    await app.expectNothingHeld();
    body.end();
    expect((await pending).text).toBe(sha256(large));
  });

  it('refuses a body past maxUploadBytes, declared or not', async () => {
    const headers = { ...STREAM, connection: 'keep-alive' };
    const bytes = Buffer.alloc(1_000_001);
    for (const body of [bytes, Readable.from([bytes])]) {
      const pending = app.post('/stream', { key: 'large', body, headers });
      const reply = await pending;
      pending.hangUp();
      expect([reply.status, reply.json.code]).toEqual([413, 'idempotency_upload_too_large']);
    }
    expect(gate.arrivals).toBe(0);
  });

  it('frees the key of a client that hangs up while it sends', async () => {
    const call = { key: randomUUID(), headers: STREAM };
    const body = new PassThrough();
    const pending = app.post('/stream', { ...call, body });
    body.write(large);
    const request = await arrived.promise;
    pending.hangUp();
    await once(request, 'close').catch(() => undefined);

    const retry = await retryPast409(app, '/stream', { ...call, body: large });
    expect([retry.text, retry.replayed]).toEqual([sha256(large), false]);
    expect(await app.count(Order)).toBe(1);
  });

  it('lets a handler read on after it has answered', async () => {
    const headers = { ...STREAM, connection: 'keep-alive' };
    const pending = app.post('/accepted', { key: 'k', body: large, headers });

    expect((await pending).status).toBe(201);
    expect(sha256(await reading)).toBe(sha256(large));
    pending.hangUp();
  });

  it('keeps the connection after a body that the app never read', async () => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    const headers = { ...STREAM, 'idempotency-key': 'kept', 'x-account': 'alice' };
    const seen = [];
    for (let turn = 0; turn < 3; turn++) {
      const request = httpRequest(`${app.url}/selected`, { method: 'POST', agent, headers });
      const [response] = await once(request.end(large), 'response');
      await buffer(response);
      seen.push([response.statusCode, request.reusedSocket]);
    }
    agent.destroy();

    expect(seen).toEqual([
      [201, false],
      [201, true],
      [201, true],
    ]);
  });

  it('does not run a keyed request whose body was read and not kept', async () => {
    const call = { body: 'abc', headers: { 'content-type': 'application/x-lost' } };
    // Express 4's parsers leave an empty object there, which cannot be told from a parsed one.
    const { body } = (await app.post('/parsed', call)).json;
    const reply = await app.post('/parsed', { ...call, key: 'lost' });

    expect(reply.status).toBe(body ? 201 : 500);
    expect(await app.count(Order)).toBe(body ? 2 : 1);
  });
});
